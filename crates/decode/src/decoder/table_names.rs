//! Collects the source table that each change event names.

use std::sync::Arc;

use crate::changes::event::Event;
use crate::error::DecodeError;

/// A name is stored and shown, so no more of it than this is kept.
const MAX_NAME_BYTES: usize = 512;

#[derive(Default)]
pub(super) struct TableNames {
    pub(super) by_record: Vec<(usize, Arc<str>)>,
    spelled: String,
}

impl TableNames {
    /// Notes the table of the event that is the step's record number `record`.
    pub(super) fn note(&mut self, event: &Event<'_>, record: usize) -> Result<(), DecodeError> {
        event.spell_table(&mut self.spelled)?;
        let name = match (&self.spelled[..self.spelled.floor_char_boundary(MAX_NAME_BYTES)], self.by_record.last()) {
            ("", _) => return Ok(()),
            (name, Some((_, last))) if **last == *name => Arc::clone(last),
            (name, _) => name.into(),
        };
        self.by_record.push((record, name));
        Ok(())
    }
}
