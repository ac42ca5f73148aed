//! Random schemas and columns, for the tests of the encoders.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use fastrand::Rng;
use serde_json::{Value, json};

fn any_type(random: &mut Rng, depth: usize) -> Value {
    let ty = match random.usize(..if depth < 3 { 14 } else { 10 }) {
        kind @ ..7 => ["boolean", "int", "long", "float", "double", "string", "bytes"][kind].into(),
        7 => json!({"type": "int", "logicalType": "date"}),
        8 => json!({"type": "long", "logicalType": "timestamp-micros"}),
        9 => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": ([4, 18, 38][random.usize(..3)]), "scale": 2})
        }
        10 => json!({"type": "array", "items": any_type(random, depth + 1)}),
        11 => json!({"type": "map", "values": any_type(random, depth + 1)}),
        _ => any_record(random, depth + 1),
    };
    if random.bool() { json!(["null", ty]) } else { ty }
}

pub(crate) fn any_record(random: &mut Rng, depth: usize) -> Value {
    let fields: Value =
        (0..random.usize(1..4)).map(|it| json!({"name": format!("f{it}"), "type": any_type(random, depth)})).collect();
    json!({"type": "record", "name": format!("r{}", random.u64(..)), "fields": fields})
}

pub(crate) fn any_array(random: &mut Rng, field: &Field, rows: usize) -> ArrayRef {
    // From constant to unique, and sometimes one after the other.
    let kinds = [0, 0].map(|_| [1, 3, 900, i64::MAX][random.usize(..4)]);
    let numbers: Vec<i64> = (0..rows).map(|row| random.i64(0..kinds[2 * row / rows]) - 1).collect();
    let share = if field.is_nullable() { [0.0, 0.3, 1.0][random.usize(..3)] } else { 0.0 };
    let nulls = (share > 0.0).then(|| (0..rows).map(|_| random.f32() >= share).collect::<NullBuffer>());
    let offsets = OffsetBuffer::<i32>::from_lengths((0..rows).map(|_| random.usize(..3)));
    let elements = offsets[rows] as usize;
    let float =
        |it: &i64| [f64::NAN, -0.0, 0.0, f64::INFINITY].get(*it as usize % 64).copied().unwrap_or(*it as f64 - 50.0);
    let text =
        |it: &i64| format!("{}{it}", ["", "é", "\u{10ffff}", "k"][*it as usize % 4].repeat(*it as usize % 3 * 35));
    let ty = field.data_type();
    let values: ArrayRef = match ty {
        DataType::Struct(fields) => {
            let columns = fields.iter().map(|field| any_array(random, field, rows)).collect();
            return Arc::new(StructArray::new(fields.clone(), columns, nulls));
        }
        DataType::List(it) => {
            return Arc::new(ListArray::new(it.clone(), offsets, any_array(random, it, elements), nulls));
        }
        DataType::Map(it, _) => {
            let entries = any_array(random, it, elements).as_struct().clone();
            return Arc::new(MapArray::new(it.clone(), offsets, entries, nulls, false));
        }
        DataType::Boolean => Arc::new(numbers.iter().map(|it| Some(it % 2 == 0)).collect::<BooleanArray>()),
        DataType::Int32 | DataType::Date32 => Arc::new(numbers.iter().map(|it| *it as i32).collect::<Int32Array>()),
        DataType::Float32 | DataType::Float64 => Arc::new(numbers.iter().map(float).collect::<Float64Array>()),
        DataType::Utf8 | DataType::Binary => Arc::new(StringArray::from_iter_values(numbers.iter().map(text))),
        DataType::Decimal128(precision, _) => {
            let unscaled =
                numbers.iter().map(|it| i128::from(*it) * i128::from(it % 7 - 3) % 10_i128.pow((*precision).into()));
            Arc::new(unscaled.collect::<Decimal128Array>().with_data_type(ty.clone()))
        }
        _ => Arc::new(Int64Array::from(numbers)),
    };
    make_array(cast(&values, ty).unwrap().into_data().into_builder().nulls(nulls).build().unwrap())
}
