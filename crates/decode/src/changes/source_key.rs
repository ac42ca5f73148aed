//! The primary key of the table that a change event is about.

use tributary_base::Reason;
use tributary_hudi::schema::Field;
use tributary_ledger::Definition;

use super::columns::TOPIC_COLUMN;
use super::envelope::Envelope;
use super::event::Event;
use crate::error::DecodeError;
use crate::fields::names::is_same_name;
use crate::halt::Halt;
use crate::json::syntax::{items_of, unquote};
use crate::node::Node;

/// Returns the columns of the source table's key, of which a table without a key has none. It returns `None` if the
/// event does not tell. `key` is that of the event's message.
pub(crate) fn source_key(
    envelope: Envelope,
    event: &Event<'_>,
    key: Option<Node<'_>>,
) -> Result<Option<Vec<String>>, DecodeError> {
    if let Some(Node::Json(list)) = event.key_names {
        let names = items_of(list)?.into_iter().map(|name| Ok(unquote(name)?.into_owned()));
        return names.collect::<Result<_, _>>().map(Some);
    }
    Ok(match (envelope, key) {
        _ if event.is_of_mongodb() => Some(vec!["_id".to_owned()]),
        (Envelope::Debezium, None) | (Envelope::Canal, _) => Some(Vec::new()),
        (Envelope::Debezium, Some(key)) if key.is_record() => Some(key.field_names()?),
        // Maxwell's key is such as `{"database": "shop", "table": "orders", "pk.id": 1}`.
        (Envelope::Maxwell, Some(key)) if key.is_record() => {
            let names = key.field_names()?;
            Some(names.iter().filter_map(|name| name.strip_prefix("pk.")).map(str::to_owned).collect())
        }
        _ => None,
    })
}

/// Holds the events' own keys to the table's. Under another key, rows would replace each other that the source keeps
/// apart.
pub(crate) struct KeyCheck {
    columns: Vec<Field>,
}

impl KeyCheck {
    pub(crate) fn new(definition: &Definition) -> Self {
        let key = definition.config.record_key.iter().filter(|name| *name != TOPIC_COLUMN);
        Self { columns: key.filter_map(|name| definition.schema.field(name)).cloned().collect() }
    }

    pub(crate) fn require_same(&self, source_key: &[String]) -> Result<(), Halt> {
        let has_column = |name: &String| {
            self.columns.iter().any(|column| is_same_name(&column.name, name) || column.aliases.contains(name))
        };
        if source_key.len() == self.columns.len() && source_key.iter().all(has_column) {
            return Ok(());
        }
        let ours = self.columns.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ");
        let theirs = source_key.join(", ");
        Err(Halt::Stall(Reason::SchemaIncompatible.because(format_args!(
            "the source table's key is now ({theirs}), and this table's key ({ours}) cannot change. If that is still \
             unique, set requireSourceKey to false. Otherwise fill a new table from a new snapshot"
        ))))
    }
}
