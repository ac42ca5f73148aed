//! The reasons for which a message does not become a row at once.

use std::sync::Arc;

use tributary_base::{Problem, Reason};
use tributary_hudi::ordering::OrderingValue;
use tributary_ledger::Definition;

use crate::error::DecodeError;

/// Why a message has not become a row.
#[derive(Clone)]
pub enum Halt {
    /// The record is bad, and may be set aside.
    Bad(DecodeError),
    /// It will become one, once the table has this definition.
    Evolve(Arc<Definition>),
    /// It is a truncation with this ordering value. It passes once the older rows of its source are deleted.
    Truncate(OrderingValue),
    /// The writer must wait for someone to solve this problem.
    Stall(Problem),
    /// It is left for the next step, since the messages before it have decoded to enough.
    Later,
}

impl Halt {
    /// Puts a record's field in front of the path of a bad value.
    pub(crate) fn under(self, name: &str) -> Self {
        match self {
            Self::Bad(error) => Self::Bad(error.under(name)),
            Self::Stall(problem) if problem.reason == Reason::BadRecord => {
                Self::Stall(Reason::BadRecord.because(format_args!("field `{name}`: {}", problem.message)))
            }
            other => other,
        }
    }
}

impl From<DecodeError> for Halt {
    fn from(error: DecodeError) -> Self {
        if error.needs_setting { Self::Stall(Reason::BadRecord.because(error)) } else { Self::Bad(error) }
    }
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Stall(problem)
    }
}
