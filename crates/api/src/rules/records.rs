//! The rules of a `StreamWriter`'s format, transform, bad records and credentials.

use super::Rule;

const IS_PATH: &str = "it.path.matches('^(key|(key|value|debezium|event)([.][^.]+)+|headers[.].+|kafka[.](topic|partition|offset|timestamp))$')";

/// Returns the rules, in the order in which their faults are reported.
pub fn rules() -> Vec<Rule> {
    vec![
        Rule::new(
            "format.type Avro and Protobuf need a schemaRegistry",
            "!(self.format.type in ['Avro', 'Protobuf']) || has(self.format.schemaRegistry)",
        ),
        Rule::new(
            "a files source takes no schemaRegistry, and no tombstones",
            "!has(self.source.files) || !has(self.format.schemaRegistry) && !has(self.tombstones)",
        ),
        Rule::new(
            "format.decimals needs format.type Json",
            "!has(self.format.decimals) || self.format.type == 'Json' || self.format.?envelope.orValue('') == 'Debezium'",
        ),
        Rule::new(
            "format.unavailableValuePlaceholder needs format.envelope Debezium",
            "!has(self.format.unavailableValuePlaceholder) || self.format.?envelope.orValue('') == 'Debezium'",
        ),
        Rule::new(
            "format.schemaRegistry.url must start with http:// or, with tls, https://, and hold no password",
            "!has(self.format.schemaRegistry) || self.format.schemaRegistry.url.matches('^https?://[^@]+$') && \
             (!has(self.format.schemaRegistry.tls) || self.format.schemaRegistry.url.startsWith('https'))",
        ),
        Rule::new(
            "format.schemaRegistry takes username and password together",
            "self.format.?schemaRegistry.?username.hasValue() == self.format.?schemaRegistry.?password.hasValue()",
        ),
        Rule::new(
            "tls takes certificate and key together",
            "self.source.?kafka.?tls.?certificate.hasValue() == self.source.?kafka.?tls.?key.hasValue() && \
             self.format.?schemaRegistry.?tls.?certificate.hasValue() == self.format.?schemaRegistry.?tls.?key.hasValue()",
        ),
        Rule::new(
            "sasl takes a region for AwsMskIam, and else a username and a password",
            "!self.source.?kafka.?sasl.hasValue() || (self.source.kafka.sasl.mechanism == 'AwsMskIam' ? \
             has(self.source.kafka.sasl.region) && self.source.kafka.sasl.region.matches('^[a-z0-9-]*$') && \
             !has(self.source.kafka.sasl.username) && !has(self.source.kafka.sasl.password) : \
             !has(self.source.kafka.sasl.region) && \
             has(self.source.kafka.sasl.username) && has(self.source.kafka.sasl.password))",
        ),
        Rule::new("a credential takes exactly one of value and secretKeyRef", each_credential_has_one_value()),
        Rule::new(
            "a path is value.FIELD, key, key.FIELD, headers.NAME, event.FIELD, or kafka. with topic, partition, \
             offset or timestamp",
            each_path(IS_PATH),
        ),
        Rule::new(
            "a path into debezium needs format.envelope Debezium",
            format!(
                "self.format.?envelope.orValue('') == 'Debezium' || {}",
                each_path("!it.path.startsWith('debezium')")
            ),
        ),
        Rule::new(
            "a path into event needs a format.envelope",
            format!("self.format.?envelope.orValue('None') != 'None' || {}", each_path("!it.path.startsWith('event')")),
        ),
        Rule::new(
            "transform.sql takes the place of filter, deleteWhen, set and drop, and cannot be combined with them",
            "!self.?transform.?sql.hasValue() || size(self.transform.?filter.orValue([])) + \
             size(self.transform.?deleteWhen.orValue([])) + size(self.transform.?set.orValue([])) + \
             size(self.transform.?drop.orValue([])) == 0",
        ),
        Rule::new("format.csv needs format.type Csv", "!has(self.format.csv) || self.format.type == 'Csv'"),
        Rule::new(
            "format.csv.decimalSeparator is a point or a comma",
            "self.format.?csv.?decimalSeparator.orValue('.') in ['.', ',']",
        ),
        Rule::new(
            "format.envelope Canal and Maxwell need format.type Json, and Dms needs Json, Csv or Parquet",
            "self.format.?envelope.orValue('None') in ['None', 'Debezium'] || self.format.type == 'Json' || \
             self.format.envelope == 'Dms' && self.format.type in ['Csv', 'Parquet']",
        ),
        Rule::new(
            "truncations Delete and requireSourceKey need a format.envelope",
            "self.format.?envelope.orValue('None') != 'None' || \
             self.?truncations.orValue('') != 'Delete' && !self.?requireSourceKey.orValue(false)",
        ),
        Rule::new(
            "truncations Delete cannot be combined with commit.atomic or a columnGroup",
            "self.?truncations.orValue('') != 'Delete' || !self.?commit.?atomic.orValue(false) && !has(self.columnGroup)",
        ),
        Rule::new(
            "requireSourceKey needs a Kafka source",
            "!self.?requireSourceKey.orValue(false) || has(self.source.kafka)",
        ),
        Rule::new(
            "a condition takes values with In and NotIn, and only then",
            each_condition("(it.operator in ['In', 'NotIn']) == (has(it.values) && size(it.values) > 0)"),
        ),
        Rule::new(
            "transform.set takes each field once, with exactly one of value and path",
            each(
                "set",
                "has(it.value) != has(it.path) && self.transform.set.exists_one(other, other.field == it.field)",
            ),
        ),
        Rule::new(
            "badRecords.policy DeadLetter needs a location",
            "self.?badRecords.?policy.orValue('') != 'DeadLetter' || has(self.badRecords.location)",
        ),
    ]
}

/// Returns CEL that holds if each item of one of the transform's lists, called `it`, meets the condition.
fn each(list: &str, condition: &str) -> String {
    format!("(!self.?transform.?{list}.hasValue() || self.transform.{list}.all(it, {condition}))")
}

/// Returns CEL that holds if each of the transform's conditions meets this one.
fn each_condition(condition: &str) -> String {
    format!("{} && {}", each("filter", condition), each("deleteWhen", condition))
}

/// Returns CEL that holds if each item of the transform that has a path meets the condition.
fn each_path(condition: &str) -> String {
    format!("{} && {}", each_condition(condition), each("set", &format!("!has(it.path) || {condition}")))
}

fn each_credential_has_one_value() -> String {
    // `source` and `format` are required, so only the fields below them are optional.
    let credentials = [
        "self.source.?kafka.?tls.?ca",
        "self.source.?kafka.?tls.?certificate",
        "self.source.?kafka.?sasl.?username",
        "self.format.?schemaRegistry.?username",
        "self.format.?schemaRegistry.?tls.?ca",
        "self.format.?schemaRegistry.?tls.?certificate",
    ];
    let conditions = credentials.map(|optional| {
        let path = optional.replace('?', "");
        format!("(!{optional}.hasValue() || has({path}.value) != has({path}.secretKeyRef))")
    });
    conditions.join(" && ")
}
