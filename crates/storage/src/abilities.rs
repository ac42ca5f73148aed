//! The ways in which stores differ. Whoever builds a store states them, and nobody else looks at its URL.

/// What a store can do beyond the requests that all stores take. The default describes a store in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Abilities {
    /// How the store lists a folder.
    pub listing: Listing,
    /// Whether Hadoop keeps a checksum file beside each file that it writes here.
    pub has_checksum_files: bool,
    /// Whether a multipart upload can be completed on the condition that its object does not exist.
    pub has_conditional_multipart: bool,
}

/// How a store lists a folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Listing {
    /// It lists in the order of the names, and can start after any name.
    #[default]
    Ordered,
    /// It lists in no order, and cannot start after a name. An S3 directory bucket does so.
    Unordered,
    /// It lists in no order, and walks every subfolder, but skips the files before a name unread. A disk does so.
    Walked,
}
