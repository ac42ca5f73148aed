//! The rules of a `TableSet`. Those of its tables and writers apply to each resource that it makes.

use super::Rule;

/// Returns the rules, in the order in which their faults are reported.
pub fn rules() -> Vec<Rule> {
    vec![
        Rule::new(
            "writer.source.kafka needs a topicPattern with a group named table, as in pg\\.shop\\.(?P<table>.+), and no topics",
            "has(self.writer.source) && has(self.writer.source.kafka) && has(self.writer.source.kafka.topicPattern) && \
             self.writer.source.kafka.topicPattern.matches('[(][?]P?<table>') && !has(self.writer.source.kafka.topics)",
        ),
        Rule::new(
            "table.location needs {table}, so that each table has a folder of its own",
            "has(self.table.location) && self.table.location.contains('{table}')",
        ),
    ]
}
