//! The rules of a `TableSet`. Those of its tables and writers apply to each resource that it makes.

use super::Rule;

/// Returns the rules, in the order in which their faults are reported.
pub fn rules() -> Vec<Rule> {
    vec![
        Rule::new(
            "writer.source.kafka needs a topicPattern with a group named table, as in pg\\.shop\\.(?P<table>.+), and no topics",
            "self.writer.?source.?kafka.?topicPattern.orValue('').matches('[(][?]P?<table>') && \
             !self.writer.?source.?kafka.?topics.hasValue()",
        ),
        Rule::new(
            "table.location needs {table}, so that each table has a folder of its own",
            "self.table.?location.orValue('').contains('{table}')",
        ),
    ]
}
