//! The kinds of message, by what they bring of a row.

/// What kind of message a row is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A plain record, or a change event with its new row.
    Row,
    /// A change event without a new row.
    KeyOnlyEvent,
    /// A null value that deletes its key.
    Tombstone,
    /// It changes no row.
    Nothing,
    /// Not even a condition can be tested on it.
    Unreadable,
}

impl Form {
    /// Tells whether it is a delete that brings no values but its key.
    pub fn is_key_only(self) -> bool {
        matches!(self, Self::KeyOnlyEvent | Self::Tombstone)
    }
}
