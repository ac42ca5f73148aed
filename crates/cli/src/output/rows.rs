//! Rows as JSON lines.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, Float32Type, Float64Type};
use arrow::error::ArrowError;
use arrow::json::writer::{Encoder, EncoderFactory, EncoderOptions, LineDelimited, NullableEncoder, WriterBuilder};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

pub fn json_lines(batch: &RecordBatch) -> Result<Vec<u8>, ArrowError> {
    let builder = WriterBuilder::new().with_explicit_nulls(true).with_encoder_factory(Arc::new(Lossless));
    let mut writer = builder.build::<_, LineDelimited>(Vec::new());
    writer.write(batch)?;
    writer.finish()?;
    Ok(writer.into_inner())
}

/// Writes bytes as base64, as records bring them, and names the floats that Arrow would write as null.
#[derive(Debug)]
struct Lossless;

impl EncoderFactory for Lossless {
    fn make_default_encoder<'a>(
        &self,
        _: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let encoder = match array.data_type() {
            DataType::Binary => each(|row, out| write_bytes(array.as_binary::<i32>().value(row), out)),
            DataType::LargeBinary => each(|row, out| write_bytes(array.as_binary::<i64>().value(row), out)),
            DataType::FixedSizeBinary(_) => each(|row, out| write_bytes(array.as_fixed_size_binary().value(row), out)),
            DataType::Float32 => each(|row, out| write_float(array.as_primitive::<Float32Type>().value(row), out)),
            DataType::Float64 => each(|row, out| write_float(array.as_primitive::<Float64Type>().value(row), out)),
            _ => return Ok(None),
        };
        Ok(Some(NullableEncoder::new(encoder, array.nulls().cloned())))
    }
}

fn each<'a>(write: impl FnMut(usize, &mut Vec<u8>) + 'a) -> Box<dyn Encoder + 'a> {
    struct Each<F>(F);
    impl<F: FnMut(usize, &mut Vec<u8>)> Encoder for Each<F> {
        fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
            self.0(row, out);
        }
    }
    Box::new(Each(write))
}

// Writing to a `Vec` cannot fail.
fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    let _ = write!(out, "\"{}\"", BASE64_STANDARD.encode(bytes));
}

fn write_float(value: impl Into<f64> + Copy + std::fmt::Debug, out: &mut Vec<u8>) {
    let _ = match value.into() {
        f64::INFINITY => write!(out, "\"Infinity\""),
        f64::NEG_INFINITY => write!(out, "\"-Infinity\""),
        other if other.is_nan() => write!(out, "\"NaN\""),
        _ => write!(out, "{value:?}"),
    };
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, BinaryArray, Decimal128Array, Float32Array, StructArray};

    use super::*;

    #[test]
    fn loses_nothing_of_a_value() {
        let decimals = Decimal128Array::from(vec![Some(-12_345_678_901_234_567_890_120), None]);
        let bytes: ArrayRef = Arc::new(BinaryArray::from(vec![Some(&b"\x00\xff"[..]), None]));
        let columns: [(_, ArrayRef); 3] = [
            ("d", Arc::new(decimals.with_precision_and_scale(38, 2).unwrap())),
            ("f", Arc::new(Float32Array::from(vec![0.1, f32::NAN]))),
            ("s", Arc::new(StructArray::try_from(vec![("b", bytes)]).unwrap())),
        ];
        let lines = json_lines(&RecordBatch::try_from_iter(columns).unwrap()).unwrap();
        let expected =
            [r#"{"d":-123456789012345678901.20,"f":0.1,"s":{"b":"AP8="}}"#, r#"{"d":null,"f":"NaN","s":{"b":null}}"#];
        assert_eq!(String::from_utf8(lines).unwrap().lines().collect::<Vec<_>>(), expected);
    }
}
