//! Tells whether the table can hold the records of a producer's schema, and remembers the answer.

use std::collections::BTreeSet;

use tributary_base::{Reason, Result};
use tributary_hudi::schema::Field;
use tributary_ledger::Definition;

use super::debezium::{Event, columns_of};
use super::documents::Offered;
use super::{Halt, RecordSettings, evolution};
use crate::values::names::Names;
use crate::values::wire::Wire;

const MAX_REMEMBERED: usize = 256;

type Verdict = Result<(), Halt>;

pub(super) struct SchemaCheck {
    definition: Definition,
    settings: RecordSettings,
    is_group: bool,
    verdicts: Vec<(Offered, Verdict)>,
    /// On the columns that change events add.
    event_verdict: Option<Verdict>,
}

impl SchemaCheck {
    pub(super) fn new(definition: &Definition, settings: &RecordSettings, is_group: bool) -> Self {
        let (definition, settings) = (definition.clone(), settings.clone());
        Self { definition, settings, is_group, verdicts: Vec::new(), event_verdict: None }
    }

    /// With `has_folder_fields`, the records may get a required field from elsewhere.
    #[inline]
    pub(super) fn require_held(&mut self, offered: &Offered, has_folder_fields: bool) -> Verdict {
        if let Some((_, verdict)) = self.verdicts.iter().rfind(|(known, _)| known.is(offered)) {
            return verdict.clone();
        }
        let verdict = self.judge(offered, has_folder_fields);
        self.verdicts.drain(..self.verdicts.len().saturating_sub(MAX_REMEMBERED));
        self.verdicts.push((offered.clone(), verdict.clone()));
        verdict
    }

    fn judge(&self, offered: &Offered, has_folder_fields: bool) -> Verdict {
        let known = self.definition.schema.fields();
        if let Offered::Columnar(wire) = offered {
            return Ok(evolution::require_fit(known, wire, &self.settings)?);
        }
        let mut fields = evolution::with_offered(known, offered, &self.settings)?;
        // A new field would belong to no group, so a group's writer could not fill it.
        if self.is_group {
            fields.truncate(known.len());
        }
        self.require_no_more_than(&fields)?;
        match offered {
            Offered::Wire(wire) if !has_folder_fields => Ok(self.require_required(wire)?),
            _ => Ok(()),
        }
    }

    fn require_no_more_than(&self, fields: &[Field]) -> Verdict {
        let grown = evolution::grown(&self.definition, fields, &self.settings)?;
        grown.map_or(Ok(()), |grown| Err(Halt::Evolve(grown.into())))
    }

    /// A schema without a required column would make every one of its records a bad one.
    fn require_required(&self, wire: &Wire) -> Result<()> {
        let fields = self.definition.schema.fields();
        let mut names = Names::new(fields, &[]);
        let offered = evolution::row_of(wire, &self.settings).fields().iter();
        let filled: BTreeSet<_> = offered.filter_map(|field| names.find_with_aliases(&field.name).column()).collect();
        let mut unfilled = (0..fields.len()).filter(|place| !filled.contains(place)).map(|place| &fields[place]);
        match unfilled.find(|field| !field.nullable && field.default.is_none() && !self.settings.assigns(&field.name)) {
            Some(field) => Err(Reason::SchemaIncompatible.because(format_args!(
                "field `{}` is required in the table, and a record's schema lacks it",
                field.name
            ))),
            None => Ok(()),
        }
    }

    #[inline]
    pub(super) fn require_event_columns(&mut self, event: &Event) -> Verdict {
        if self.is_group || self.settings.is_schema_fixed {
            return Ok(());
        } else if let Some(verdict) = &self.event_verdict {
            return verdict.clone();
        }
        let fields =
            evolution::adding(self.definition.schema.fields(), columns_of(&event.connector()?), &self.settings);
        self.event_verdict.insert(self.require_no_more_than(&fields)).clone()
    }
}
