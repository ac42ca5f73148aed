//! The fast reader takes nothing that the general one refuses, and makes the same values.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::json;
use tributary_hudi::schema::{Field, TableSchema, Type};

use super::{decimal, logical, record};
use crate::columns::column::Column;
use crate::json::fast::read_record;
use crate::json::reader::{Wrapping, read_text};

const ODDITIES: &str = r#"null true false nul tru -0 -0.0 0 00 01 1. .5 - +1 1e3 1E+2 1e 1.5 1.0 1e400 2147483648
    9223372036854775807 9223372036854775808 -9223372036854775808 999999999999999999 0.000000000000001 9007199254740993
    18446744073709551617 "1" "NaN" "" "a\"b" "\u00e9" "\ud83d\ude00" "\ud83d" "\x" "\u12" "é😀" "A" "2026-03-04" [] [1,] [[1]]
    [null] {} {"a":1,} {"a":1,"a":2} {"long":5} {"string":"s"} {"map":{"k":1}} {"map":1} {"inner":{"n":1}} {"\u006e":1} {1:2}"#;

fn fields() -> Vec<Field> {
    let inner = record("inner", json!({"n": ["null", "int"], "words": ["null", {"type": "array", "items": "string"}]}));
    let types = json!({
        "s": "string", "l": "long", "i": "int", "d": "double", "f": "float", "b": "boolean", "bytes": "bytes",
        "a_name_longer_than_one_word": "long", "a_name_longer_than_one_too": "long", "thirteen_long": "double",
        "e": {"type": "enum", "name": "e", "symbols": ["A"]}, "money": decimal(12, 2), "day": logical("int", "date"),
        "at": logical("long", "timestamp-millis"), "nested": inner, "list": {"type": "array", "items": "inner"},
        "map": {"type": "map", "values": ["null", "double"]},
    });
    let mut schema = record(
        "row",
        types.as_object().unwrap().iter().map(|(name, ty)| (name.clone(), json!(["null", ty]))).collect(),
    );
    let more = [
        json!({"name": "union", "type": ["null", "long", "string"]}),
        json!({"name": "z", "type": "int", "default": 7}),
    ];
    schema["fields"].as_array_mut().unwrap().extend(more);
    TableSchema::parse(&schema.to_string()).unwrap().fields().to_vec()
}

fn any_value(random: &mut Rng, ty: &Type, oddness: f32) -> String {
    let oddities: Vec<&str> = ODDITIES.split_whitespace().collect();
    let digits = |random: &mut Rng| (random.u64(..) >> random.u32(..64)).to_string();
    let many = |random: &mut Rng, one: &dyn Fn(&mut Rng, usize) -> String| {
        (0..random.usize(..4)).map(|index| one(random, index)).collect::<Vec<_>>().join(",")
    };
    match ty {
        _ if random.f32() < oddness => oddities[random.usize(..oddities.len())].into(),
        Type::Record(fields) => {
            let mut entries = Vec::new();
            for field in fields {
                let (space, value) =
                    (["", "", "", " ", "\r\n\t"][random.usize(..5)], any_value(random, &field.ty, oddness));
                let name = match random.u8(..20) {
                    0 => "unknown".to_owned(),
                    1 => field.name.to_uppercase(),
                    _ => field.name.clone(),
                };
                entries.extend((random.u8(..4) > 0).then(|| format!("{space}\"{name}\"{space}:{space}{value}{space}")));
            }
            if random.bool() {
                random.shuffle(&mut entries);
            }
            format!("{{{}}}", entries.join(","))
        }
        Type::List(element) => format!("[{}]", many(random, &|random, _| any_value(random, &element.ty, oddness))),
        Type::Map(value) => format!(
            "{{{}}}",
            many(random, &|random, key| format!("\"k{key}\":{}", any_value(random, &value.ty, oddness)))
        ),
        Type::String => json!(
            (0..random.usize(..24))
                .map(|_| random.choice("abcdefg !#[]é😀\u{7f}\"\n".chars().collect::<Vec<_>>()).unwrap())
                .collect::<String>()
        )
        .to_string(),
        Type::Double | Type::Float => {
            format!("{}{}.{}", ["", "-"][random.usize(..2)], random.u32(..) >> random.u32(..32), digits(random))
        }
        Type::Long => (random.i64(..) >> random.u32(..64)).to_string(),
        Type::Boolean => random.bool().to_string(),
        Type::Bytes => "\"AP8=\"".into(),
        Type::Enum(_) => "\"A\"".into(),
        _ => random.i16(..).to_string(),
    }
}

#[test]
fn both_readers_make_the_same_rows_of_any_message() {
    let root = Field::new("", Type::Record(fields()), false);
    let (mut fast, mut general) = (Column::new(&root), Column::new(&root));
    let (mut taken, mut valid) = (0, 0);
    for seed in 0..20_000 {
        let random = &mut Rng::with_seed(seed);
        let mut message = any_value(random, &root.ty, [0.0, 0.02, 0.1][seed as usize % 3]).into_bytes();
        let at = random.usize(..message.len());
        match random.u8(..12) {
            0 => message.truncate(at),
            1 => _ = message.remove(at),
            2 => message[at] = random.u8(..128),
            3 => message.insert(at, *random.choice(b"\"\\,:{}[]-.e0 ").unwrap()),
            4 => message.push(*random.choice(b" }x").unwrap()),
            _ => {}
        }
        let Ok(text) = str::from_utf8(&message) else { continue };
        let (is_taken, read) = (read_record(&mut fast, text), read_text(&mut general, text, Wrapping::Refused));
        let unknown_fields = [&fast, &general].map(|column| {
            let mut counts = BTreeMap::new();
            column.count_unknown_fields(&mut counts);
            counts.values().sum::<u64>()
        });
        if is_taken {
            assert_eq!(read, Ok(()), "seed {seed}: {text}");
            assert!(*fast.to_array().unwrap() == *general.to_array().unwrap(), "seed {seed}: {text}");
        }
        assert_eq!(unknown_fields[0], if is_taken { unknown_fields[1] } else { 0 }, "seed {seed}: {text}");
        assert_eq!(fast.len(), usize::from(is_taken));
        (taken, valid) = (taken + usize::from(is_taken), valid + usize::from(read.is_ok()));
        [&mut fast, &mut general].into_iter().for_each(|column| column.truncate(0));
    }
    assert!(valid > 8_000 && taken * 100 > valid * 99, "it took {taken} of {valid}");
}
