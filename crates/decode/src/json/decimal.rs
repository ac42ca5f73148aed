//! Reads the decimals that Kafka Connect writes in JSON, whose unscaled value is in base64.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tributary_hudi::schema::Type;

use super::syntax::{entries, unquote};
use crate::columns::column::Column;
use crate::columns::number::{self, NOT_A_NUMBER, spell_decimal};
use crate::columns::scalar::BASE64;
use crate::columns::typed;
use crate::error::DecodeError;
use crate::settings::formats::Decimals;

/// Adds a decimal of a message without a schema: a string, or an object with its scale and its unscaled value.
pub(crate) fn read(column: &mut Column, json: &str) -> Result<(), DecodeError> {
    let scale = match column.field.ty {
        Type::Decimal { scale, .. } if json.starts_with('"') => scale,
        _ => {
            let (unscaled, scale) = variable_decimal(json)?;
            return typed::text(column, &spell_decimal(&unscaled, scale)?);
        }
    };
    let text = unquote(json)?;
    // Kafka Connect always pads its base64.
    let unscaled = BASE64_STANDARD.decode(&*text).ok();
    let may_be_digits = column.decimals == Decimals::Either && number::scaled(&text, 0) != Err(NOT_A_NUMBER);
    match (unscaled, may_be_digits) {
        (Some(_), true) => Err(DecodeError::needing_a_setting(
            "it reads both as digits and as base64: set format.decimals to Text if the connector's \
             decimal.handling.mode is string, or to Bytes if that is precise",
        )),
        (Some(unscaled), false) => typed::text(column, &spell_decimal(&unscaled, scale.into())?),
        (None, true) => typed::text(column, &text),
        (None, false) => Err(DecodeError::new("it is not base64: for decimals in digits, set format.decimals to Text")),
    }
}

pub(crate) fn variable_decimal(json: &str) -> Result<(Vec<u8>, i32), DecodeError> {
    let entries = entries(json)?;
    let parts = entries.get("value").zip(entries.get("scale").and_then(|scale| scale.get().parse().ok()));
    let (value, scale) = parts.ok_or_else(|| DecodeError::new("expected a decimal's scale and value"))?;
    Ok((base64(value.get())?, scale))
}

pub(crate) fn base64(json: &str) -> Result<Vec<u8>, DecodeError> {
    match BASE64.decode(&*unquote(json)?) {
        Ok(bytes) if json.starts_with('"') => Ok(bytes),
        _ => Err(DecodeError::new("it is not base64")),
    }
}
