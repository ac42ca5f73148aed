//! A dead letter holds nothing that the transform drops.

use serde_json::{Value, json};
use tributary_decode::{Header, RecordSettings};

use super::transform::{dropping, people};
use super::{chunk_of, take, take_json};

fn letter_of(message: Value) -> Value {
    let sample = take_json(&people(), dropping(&["Card", "user.email", "tags.pin"]), &[message]).unwrap();
    serde_json::from_slice(sample.bad[0].value.as_ref().unwrap()).unwrap()
}

#[test]
fn a_letter_loses_what_is_dropped_wherever_a_bad_record_has_it() {
    let user = json!({"name": "n", "e-mail": "secret"});
    for (message, redacted) in [
        (
            json!({"id": "x", "CARD": "secret", "user": user, "tags": {"pin": "secret", "PIN": "secret", "card": "kept"}}),
            json!({"id": "x", "user": {"name": "n"}, "tags": {"card": "kept"}}),
        ),
        (json!({"op": "c", "after": {"id": 1, "card": "secret"}}), json!({"op": "c", "after": {"id": 1}})),
        (json!({"user": {"user": user}}), json!({"user": {"user": {"name": "n"}}})),
        (json!({"id": 1, "user": "secret"}), json!({"id": 1})),
        (json!({"data": r#"{"card": "secret"}"#}), json!({"data": null})),
        (json!({"id": "x", "user": [user, 7]}), json!({"id": "x", "user": [{"name": "n"}, 7]})),
    ] {
        assert_eq!(letter_of(message), redacted);
    }
}

#[test]
fn a_letter_keeps_its_bytes_if_it_has_nothing_to_lose_and_its_numbers_in_any_case() {
    let sent = [r#"{ "id": 1.50000000000000000001 }"#, r#"{ "id": 1.50000000000000000001, "card": 4 }"#];
    let sample = take(&people(), dropping(&["card"]), chunk_of([sent[0], sent[1], ""])).unwrap();
    let stored: Vec<_> = sample.bad.iter().map(|letter| letter.value.as_deref().unwrap()).collect();
    assert_eq!(stored, [sent[0].as_bytes(), br#"{"id":1.50000000000000000001}"#, b""]);
}

#[test]
fn a_key_or_a_header_that_shows_a_dropped_value_goes_too() {
    let letter_with = |key: &[u8], header: &str| {
        let mut chunk = chunk_of([r#"{"id": "x", "card": 4111111}"#]);
        let [key, name] = [key, header.as_bytes()].map(|part| {
            chunk.bytes.extend(part);
            chunk.bytes.len() - part.len()..chunk.bytes.len()
        });
        chunk.headers.push(Header { name, value: Some(key.clone()) });
        (chunk.messages[0].key, chunk.messages[0].headers) = (Some(key), 0..1);
        let mut letter = take(&people(), dropping(&["card"]), chunk).unwrap().bad.remove(0);
        (letter.key, letter.headers.remove(0).1)
    };
    for shown in [&b"4111111"[..], b"Struct{card=4111111}", &4_111_111_i64.to_be_bytes()] {
        assert_eq!(letter_with(shown, "any"), (None, None));
    }
    assert_eq!(letter_with(br#"{"card":1}"#, "any"), (Some(b"{}".into()), Some(b"{}".into())));
    assert_eq!(letter_with(b"other", "Card"), (Some(b"other".into()), None));
}

#[test]
fn a_record_that_cannot_be_redacted_stalls_unless_it_may_be_kept_whole() {
    let deep = format!(r#"{{"x":{}"secret"{}}}"#, "[".repeat(100), "]".repeat(100));
    for message in [r#"{"card": "secret", "#, r#""secret""#, "card=secret", &deep] {
        let problem = take(&people(), dropping(&["card"]), chunk_of([message])).err().unwrap();
        assert!(
            problem.message.contains("badRecords.keepOriginal") && !problem.message.contains("secret"),
            "{problem}"
        );
        for settings in [RecordSettings { keeps_original: true, ..dropping(&["card"]) }, RecordSettings::default()] {
            let sample = take(&people(), settings, chunk_of([message])).unwrap();
            assert_eq!(sample.bad[0].value.as_deref(), Some(message.as_bytes()));
        }
    }
}
