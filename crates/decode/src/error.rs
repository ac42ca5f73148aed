//! The error that makes a message a bad record.

use std::fmt;

/// The result of reading a value.
pub(crate) type DecodeResult<T = ()> = Result<T, DecodeError>;

/// Why a message is not a row. It never quotes the message, since it goes to logs and status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecodeError {
    /// The dotted path of record fields. Lists, maps and unions add nothing to it.
    pub field: Option<String>,
    /// The reason, in words for the user.
    pub why: String,
    /// The record may well be sound, and a setting must say how to read it. So it is not set aside.
    pub(crate) needs_setting: bool,
}

impl DecodeError {
    /// Makes an error that names no field yet.
    #[cold]
    pub fn new(why: impl Into<String>) -> Self {
        Self { field: None, why: why.into(), needs_setting: false }
    }

    #[cold]
    pub(crate) fn needing_a_setting(why: &str) -> Self {
        Self { needs_setting: true, ..Self::new(why) }
    }

    /// Adds what the message `looks_like`, if that is known.
    pub fn of_what(self, looks_like: Option<&str>) -> Self {
        let Some(format_hint) = looks_like else { return self };
        Self { why: format!("{}; it looks like {format_hint}", self.why), ..self }
    }

    /// Puts a record's field in front of the path.
    pub fn under(self, name: &str) -> Self {
        Self { field: Some(self.field.map_or_else(|| name.to_owned(), |inner| format!("{name}.{inner}"))), ..self }
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.field {
            Some(field) => write!(formatter, "field `{field}`: {}", self.why),
            None => formatter.write_str(&self.why),
        }
    }
}

impl std::error::Error for DecodeError {}
