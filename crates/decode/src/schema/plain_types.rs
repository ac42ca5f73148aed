//! The type of one plain JSON value or CSV cell, and the type that a column must have to take that value too.

use std::net::Ipv4Addr;

use tributary_hudi::schema::{TimeUnit, Type};
use tributary_hudi::time_text::TimeText;

use super::proposal::MAX_PRECISION;
use crate::columns::literal::{PlainNumber, cell_as_number, is_not_finite};
use crate::columns::number;
use crate::columns::time::Infinity;
use crate::error::DecodeError;
use crate::json::syntax::unquote;
use crate::settings::formats::Notation;

/// A number with more digits than a double holds gets this many after the point, or as many as it has.
const LONG_FRACTION_SCALE: u8 = 18;

/// What a plain value is, if nothing is to be lost.
pub(crate) struct PlainValue {
    pub(crate) ty: Type,
    /// It is true if it came as a string or a cell, so that a column of strings holds it as it was sent.
    pub(crate) is_text: bool,
    /// It is true for a whole number that a double would round.
    pub(crate) is_large: bool,
    /// It is true for text such as `inf` or `NaN`, which only a column of doubles holds as a number.
    is_not_finite: bool,
    /// What its text would be as a value of a column that has such a type already.
    may_also_be: Option<Type>,
}

/// How the text of one field is read.
#[derive(Clone, Copy)]
pub(crate) struct TextRules {
    pub(crate) notation: Notation,
    /// Whether text may be a date or a timestamp.
    pub(crate) finds_times: bool,
    /// Whether the writer knows the zone of text without an offset.
    pub(crate) has_zone: bool,
    /// Whether a fraction that is finer than microseconds makes a timestamp of nanoseconds, and not a string.
    pub(crate) keeps_nanos: bool,
}

impl PlainValue {
    /// `json` is a string, a number or a boolean.
    pub(crate) fn of(json: &str, rules: TextRules) -> Result<Self, DecodeError> {
        if !json.starts_with('"') {
            let too_long = || {
                DecodeError::new(
                    "it is a number with more digits than a decimal holds: declare its column as a double or a string",
                )
            };
            return PlainNumber::parse(json)
                .map_or(Some(Self::new(Type::Boolean)), Self::of_number)
                .ok_or_else(too_long);
        }
        let text = unquote(json)?;
        let (plain, is_cell) = match rules.notation {
            Notation::Typed => (text.as_ref().into(), false),
            Notation::Cells(separator) => match cell_as_number(&text, separator) {
                Err(error) if error.needs_setting => return Err(error),
                plain => (plain.unwrap_or_default(), true),
            },
        };
        let value = if let Some(number) = PlainNumber::parse(&plain)
            && let Some(value) = Self::of_number(number)
        {
            // Where points part the thousands, an IP address may look like a number.
            let is_address = text.parse::<Ipv4Addr>().is_ok();
            // Text of very many digits is an id, more likely than an amount.
            let is_number =
                is_cell && !number.looks_like_a_code() && !is_address && matches!(value.ty, Type::Long | Type::Double);
            if is_number { value } else { Self { may_also_be: Some(value.ty), ty: Type::String, ..value } }
        } else if plain.eq_ignore_ascii_case("true") || plain.eq_ignore_ascii_case("false") {
            if is_cell { Self::new(Type::Boolean) } else { Self::text_or(Type::Boolean) }
        } else if let Some(time) = TimeText::parse(&plain) {
            Self::of_time(time, rules)
        } else if Infinity::of_text(&plain).is_some() {
            Self::text_or(Type::Date)
        } else {
            Self::new(Type::String)
        };
        Ok(Self { is_text: true, is_not_finite: is_not_finite(&plain), ..value })
    }

    fn new(ty: Type) -> Self {
        Self { ty, is_text: false, is_large: false, is_not_finite: false, may_also_be: None }
    }

    fn text_or(ty: Type) -> Self {
        Self { may_also_be: Some(ty), ..Self::new(Type::String) }
    }

    fn of_number(number: PlainNumber<'_>) -> Option<Self> {
        let decimal = |scale| {
            number::decimal(number.text(), MAX_PRECISION, scale)
                .ok()
                .map(|_| Type::Decimal { precision: MAX_PRECISION, scale })
        };
        let ty = match (number.is_whole(), number.fits_a_double()) {
            (true, _) if number.text().parse::<i64>().is_ok() => Type::Long,
            (true, _) => decimal(0)?,
            (false, true) => Type::Double,
            (false, false) => (LONG_FRACTION_SCALE..=MAX_PRECISION).find_map(decimal)?,
        };
        Some(Self { is_large: !number.fits_a_double(), ..Self::new(ty) })
    }

    fn of_time(time: TimeText, rules: TextRules) -> Self {
        let timestamp = |unit| Type::Timestamp { unit, local: false };
        let Some(clock) = time.clock else {
            return if rules.finds_times { Self::new(Type::Date) } else { Self::text_or(Type::Date) };
        };
        let is_instant = rules.finds_times && (time.offset.is_some() || rules.has_zone) && !clock.is_finer_than_nanos;
        match (is_instant, clock.nanos % 1000 == 0) {
            (true, true) => Self::new(timestamp(TimeUnit::Micros)),
            (true, false) if rules.keeps_nanos => Self::new(timestamp(TimeUnit::Nanos)),
            (false, true) if time.offset.is_none() && !rules.has_zone => {
                Self::text_or(Type::Timestamp { unit: TimeUnit::Micros, local: true })
            }
            _ => Self::text_or(timestamp(TimeUnit::Micros)),
        }
    }

    /// Returns text as a value of an ordering field. No text is sure to be in its true order, not even that of a time,
    /// whose hour may have one digit or two.
    pub(crate) fn in_its_order(self, has_local_timestamps: bool) -> Result<Self, DecodeError> {
        match self.may_also_be.clone() {
            Some(ty @ Type::Timestamp { local: true, .. }) if has_local_timestamps => Ok(Self { ty, ..self }),
            Some(ty @ (Type::Long | Type::Double | Type::Decimal { .. } | Type::Date)) => Ok(Self { ty, ..self }),
            Some(Type::Timestamp { .. }) => Err(DecodeError::needing_a_setting(
                "it orders the table, and is a time without an offset: set format.timestamps.timeZone to its zone, such as UTC",
            )),
            _ => Err(DecodeError::needing_a_setting(
                "it orders the table, and is text that is neither a number nor a time such as 2026-03-04 17:36:25: convert \
                 it in transform.sql, or declare it as a string in schema.avro if the alphabet gives its order",
            )),
        }
    }

    /// Says what it is, for the message of a record that it makes bad.
    pub(crate) fn described(&self) -> String {
        match &self.ty {
            Type::Long if self.is_large => "a long that a double would round".into(),
            ty => format!("a {ty}"),
        }
    }

    /// Returns the type with which a column holds its own values and this one, if there is one. A column of longs may
    /// become one of doubles only if it `may_round`.
    pub(crate) fn joined_with(&self, column: &Type, may_round: bool) -> Option<Type> {
        if *column == Type::String {
            return self.is_text.then_some(Type::String);
        }
        Some(match (column, self.may_also_be.as_ref().unwrap_or(&self.ty)) {
            (Type::Double, _) if self.is_not_finite => Type::Double,
            (Type::Int, Type::Long) if self.is_large => Type::Long,
            (Type::Double, Type::Long) if self.is_large => return None,
            (Type::Int | Type::Long, Type::Double) => return may_round.then_some(Type::Double),
            (Type::Int | Type::Long, wider @ Type::Decimal { .. }) if !self.is_text => wider.clone(),
            (Type::Int | Type::Long | Type::Double, Type::Long)
            | (Type::Double, Type::Double)
            | (Type::Boolean, Type::Boolean)
            | (Type::Date, Type::Date)
            | (Type::Timestamp { .. }, Type::Date | Type::Timestamp { .. }) => column.clone(),
            (Type::Int | Type::Long | Type::Double | Type::Boolean | Type::Date | Type::Timestamp { .. }, _)
            | (Type::Record(_) | Type::List(_) | Type::Map(_), _) => return None,
            // No value is inferred to have such a type, and the column's own reader will judge this one.
            _ => column.clone(),
        })
    }
}
