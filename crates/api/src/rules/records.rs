//! The rules of a `StreamWriter`'s format, transform, bad records and credentials.

use super::{Rule, all_differ};
use crate::{BadRecordPolicy, FormatType, Operator, SaslMechanism, StreamWriterSpec, Transform};

/// A CEL condition on each item of a list of the transform, as `it`.
macro_rules! each {
    ($list:literal, $($condition:expr),+) => {
        concat!("(!self.?transform.?", $list, ".hasValue() || self.transform.", $list, ".all(it, ", $($condition),+, "))")
    };
}

macro_rules! is_path {
    () => {
        "it.path.matches('^(key|(key|value|debezium)([.][^.]+)+|headers[.].+|kafka[.](topic|partition|offset|timestamp))$')"
    };
}

macro_rules! values_fit {
    () => {
        "(it.operator in ['In', 'NotIn']) == (has(it.values) && size(it.values) > 0)"
    };
}

/// Given a credential's parent as an optional, and as a plain path.
macro_rules! has_one_value {
    ($optional:literal, $path:literal) => {
        concat!("(!", $optional, ".hasValue() || has(", $path, ".value) != has(", $path, ".secretKeyRef))")
    };
}

pub const RULES: &[Rule<StreamWriterSpec>] = &[
    Rule {
        message: "format.type Avro and Protobuf need a schemaRegistry",
        cel: "!(self.format.type in ['Avro', 'Protobuf']) || has(self.format.schemaRegistry)",
        holds: |spec| {
            !matches!(spec.format.format_type, FormatType::Avro | FormatType::Protobuf)
                || spec.format.schema_registry.is_some()
        },
    },
    Rule {
        message: "a files source takes no schemaRegistry, and no tombstones",
        cel: "!has(self.source.files) || !has(self.format.schemaRegistry) && !has(self.tombstones)",
        holds: |spec| {
            spec.source.files.is_none() || (spec.format.schema_registry.is_none() && spec.tombstones.is_none())
        },
    },
    Rule {
        message: "format.decimals needs format.type Json",
        cel: "!has(self.format.decimals) || self.format.type == 'Json' || self.format.?envelope.orValue('') == 'Debezium'",
        holds: |spec| {
            spec.format.decimals.is_none() || spec.format.format_type == FormatType::Json || spec.format.is_debezium()
        },
    },
    Rule {
        message: "format.unavailableValuePlaceholder needs format.envelope Debezium",
        cel: "!has(self.format.unavailableValuePlaceholder) || self.format.?envelope.orValue('') == 'Debezium'",
        holds: |spec| spec.format.unavailable_value_placeholder.is_none() || spec.format.is_debezium(),
    },
    Rule {
        message: "format.schemaRegistry.url must start with http:// or, with tls, https://, and hold no password",
        cel: "!has(self.format.schemaRegistry) || self.format.schemaRegistry.url.matches('^https?://[^@]+$') && \
              (!has(self.format.schemaRegistry.tls) || self.format.schemaRegistry.url.startsWith('https'))",
        holds: |spec| {
            spec.format.schema_registry.iter().all(|registry| {
                let plain = registry.url.strip_prefix("http://").filter(|_| registry.tls.is_none());
                plain
                    .or(registry.url.strip_prefix("https://"))
                    .is_some_and(|rest| !rest.is_empty() && !rest.contains('@'))
            })
        },
    },
    Rule {
        message: "format.schemaRegistry takes username and password together",
        cel: "self.format.?schemaRegistry.?username.hasValue() == self.format.?schemaRegistry.?password.hasValue()",
        holds: |spec| spec.format.schema_registry.iter().all(|it| it.username.is_some() == it.password.is_some()),
    },
    Rule {
        message: "tls takes certificate and key together",
        cel: "self.source.?kafka.?tls.?certificate.hasValue() == self.source.?kafka.?tls.?key.hasValue() && \
              self.format.?schemaRegistry.?tls.?certificate.hasValue() == self.format.?schemaRegistry.?tls.?key.hasValue()",
        holds: |spec| spec.tls_settings().all(|tls| tls.certificate.is_some() == tls.key.is_some()),
    },
    Rule {
        message: "sasl takes a region for AwsMskIam, and else a username and a password",
        cel: "!self.source.?kafka.?sasl.hasValue() || (self.source.kafka.sasl.mechanism == 'AwsMskIam' ? \
              has(self.source.kafka.sasl.region) && self.source.kafka.sasl.region.matches('^[a-z0-9-]*$') && \
              !has(self.source.kafka.sasl.username) && !has(self.source.kafka.sasl.password) : \
              !has(self.source.kafka.sasl.region) && \
              has(self.source.kafka.sasl.username) && has(self.source.kafka.sasl.password))",
        holds: |spec| {
            spec.sasl().is_none_or(|sasl| {
                let is_msk = sasl.mechanism == SaslMechanism::AwsMskIam;
                let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
                [sasl.region.is_some(), sasl.username.is_none(), sasl.password.is_none()] == [is_msk; 3]
                    && sasl.region.iter().all(|region| region.bytes().all(is_plain))
            })
        },
    },
    Rule {
        message: "a credential takes exactly one of value and secretKeyRef",
        cel: concat!(
            has_one_value!("self.source.?kafka.?tls.?ca", "self.source.kafka.tls.ca"),
            " && ",
            has_one_value!("self.source.?kafka.?tls.?certificate", "self.source.kafka.tls.certificate"),
            " && ",
            has_one_value!("self.source.?kafka.?sasl.?username", "self.source.kafka.sasl.username"),
            " && ",
            has_one_value!("self.format.?schemaRegistry.?username", "self.format.schemaRegistry.username"),
            " && ",
            has_one_value!("self.format.?schemaRegistry.?tls.?ca", "self.format.schemaRegistry.tls.ca"),
            " && ",
            has_one_value!(
                "self.format.?schemaRegistry.?tls.?certificate",
                "self.format.schemaRegistry.tls.certificate"
            )
        ),
        holds: |spec| spec.credentials().all(|it| it.value.is_some() != it.secret_key_ref.is_some()),
    },
    Rule {
        message: "a path is value.FIELD, key, key.FIELD, headers.NAME, debezium.FIELD, or kafka. with topic, partition, \
                  offset or timestamp",
        cel: concat!(
            each!("filter", is_path!()),
            " && ",
            each!("deleteWhen", is_path!()),
            " && ",
            each!("set", "!has(it.path) || ", is_path!())
        ),
        holds: |spec| transform(spec, |it| it.paths().all(is_path)),
    },
    Rule {
        message: "a path into debezium needs format.envelope Debezium",
        cel: concat!(
            "self.format.?envelope.orValue('') == 'Debezium' || ",
            each!("filter", "!it.path.startsWith('debezium')"),
            " && ",
            each!("deleteWhen", "!it.path.startsWith('debezium')"),
            " && ",
            each!("set", "!has(it.path) || !it.path.startsWith('debezium')")
        ),
        holds: |spec| {
            spec.format.is_debezium() || transform(spec, |it| it.paths().all(|path| !path.starts_with("debezium")))
        },
    },
    Rule {
        message: "a condition takes values with In and NotIn, and only then",
        cel: concat!(each!("filter", values_fit!()), " && ", each!("deleteWhen", values_fit!())),
        holds: |spec| {
            let lists = |operator| matches!(operator, Operator::In | Operator::NotIn);
            transform(spec, |all| all.conditions().all(|it| lists(it.operator) != it.values.is_empty()))
        },
    },
    Rule {
        message: "transform.set takes each field once, with exactly one of value and path",
        cel: each!(
            "set",
            "has(it.value) != has(it.path) && self.transform.set.exists_one(other, other.field == it.field)"
        ),
        holds: |spec| {
            transform(spec, |all| {
                all.set.iter().all(|it| it.value.is_some() != it.path.is_some())
                    && all_differ(all.set.iter().map(|it| &it.field))
            })
        },
    },
    Rule {
        message: "badRecords.policy DeadLetter needs a location",
        cel: "self.?badRecords.?policy.orValue('') != 'DeadLetter' || has(self.badRecords.location)",
        holds: |spec| {
            spec.bad_records.iter().all(|it| it.policy != Some(BadRecordPolicy::DeadLetter) || it.location.is_some())
        },
    },
];

fn transform(spec: &StreamWriterSpec, holds: impl FnOnce(&Transform) -> bool) -> bool {
    spec.transform.as_ref().is_none_or(holds)
}

fn is_path(path: &str) -> bool {
    match path.split_once('.') {
        None => path == "key",
        Some(("key" | "value" | "debezium", fields)) => !fields.split('.').any(str::is_empty),
        Some(("headers", name)) => !name.is_empty(),
        Some((root, part)) => root == "kafka" && ["topic", "partition", "offset", "timestamp"].contains(&part),
    }
}
