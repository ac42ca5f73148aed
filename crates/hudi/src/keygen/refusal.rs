//! How a key generator refuses a row, or a table's settings.

use std::collections::HashSet;
use std::fmt::Display;

use crate::{Error, Result};

/// A row that has no valid key or partition path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefusedRow {
    /// The row's index in its batch.
    pub row: usize,
    /// The field that is at fault.
    pub field: String,
    /// What is wrong with it.
    pub why: String,
}

/// How many rows of a batch are still good. Each step looks only at those, so the earliest refusal wins.
pub(super) struct GoodRows {
    pub(super) count: usize,
    pub(super) refused: Option<RefusedRow>,
}

impl GoodRows {
    /// Refuses a row, and so leaves only the rows before it.
    pub(super) fn refuse(&mut self, row: usize, field: &str, why: impl Display) {
        self.count = row;
        self.refused = Some(RefusedRow { row, field: field.to_owned(), why: why.to_string() });
    }
}

/// Refuses a field in its `role`, such as `partition`. `problem` continues the sentence that the field's name begins.
pub(super) fn setting_error(role: &str, field: &str, problem: impl Display) -> Error {
    Error::invalid(format!("{role} field `{field}` {problem}"))
}

pub(super) fn check_distinct<'a>(role: &str, names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        if !seen.insert(name) {
            return Err(setting_error(role, name, "is listed twice"));
        }
    }
    Ok(())
}
