//! Tells whether the table can hold the records of a producer's schema, and remembers the answer.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use lru::LruCache;
use tributary_base::{Reason, Result};
use tributary_hudi::schema::Field;
use tributary_hudi::schema::Type;
use tributary_ledger::Definition;

use super::leaves::{for_each_leaf, keep_numbers, prefer_micros};
use super::producer::ProducerSchema;
use super::wire::Wire;
use super::{evolution, source_types};
use crate::changes::columns::columns_of;
use crate::changes::event::Event;
use crate::fields::names::Names;
use crate::fields::names::has_same_letters;
use crate::halt::Halt;
use crate::settings::record::RecordSettings;

const MAX_CACHED: NonZeroUsize = NonZeroUsize::new(256).unwrap();

type Verdict = Result<(), Halt>;

/// Judges producers' schemas for one definition of the table.
pub(crate) struct SchemaCheck {
    definition: Definition,
    settings: RecordSettings,
    is_group: bool,
    verdicts: LruCache<ProducerSchema, Verdict>,
    /// The verdict on the columns that change events add.
    event_verdict: Option<Verdict>,
}

impl SchemaCheck {
    pub(crate) fn new(definition: &Definition, settings: &RecordSettings, is_group: bool) -> Self {
        Self {
            definition: definition.clone(),
            settings: settings.clone(),
            is_group,
            verdicts: LruCache::new(MAX_CACHED),
            event_verdict: None,
        }
    }

    /// Fails unless the table can hold the schema's records. With `has_folder_fields`, they may get a required field
    /// from elsewhere.
    #[inline]
    pub(crate) fn require_held(&mut self, offered: &ProducerSchema, has_folder_fields: bool) -> Verdict {
        // Nearly every message has the schema of the one before it, and then nothing need be hashed.
        if let Some((last, verdict)) = self.verdicts.peek_mru()
            && last == offered
        {
            return verdict.clone();
        }
        if let Some(verdict) = self.verdicts.get(offered) {
            return verdict.clone();
        }
        let verdict = self.judge(offered, has_folder_fields);
        self.verdicts.put(offered.clone(), verdict.clone());
        verdict
    }

    fn judge(&self, offered: &ProducerSchema, has_folder_fields: bool) -> Verdict {
        let known = self.definition.schema.fields();
        if let ProducerSchema::Columnar(wire) = offered
            && (!self.settings.follows_data || self.is_group)
        {
            return Ok(evolution::require_fit(known, wire, &self.settings)?);
        }
        let mut fields = evolution::with_producer_fields(known, offered, &self.settings)?;
        if let ProducerSchema::Wire(wire) = offered {
            source_types::follow(&self.definition, wire, &self.settings, &mut fields)?;
        }
        // A new field would belong to no group, so a group's writer could not fill it.
        if self.is_group {
            fields.truncate(known.len());
        }
        if let ProducerSchema::Columnar(_) = offered {
            let exact = evolution::exact_time_paths(&self.definition, &self.settings);
            prefer_micros(known, &mut fields, |path| exact.iter().any(|exact| has_same_letters(exact, path)));
        }
        if let Err(Halt::Stall(_)) = self.require_no_more_than(&fields) {
            keep_what_values_may_fit(known, &mut fields, offered);
        }
        self.require_no_more_than(&fields)?;
        match offered {
            ProducerSchema::Wire(wire) if !has_folder_fields => Ok(self.require_required_columns(wire)?),
            _ => Ok(()),
        }
    }

    fn require_no_more_than(&self, fields: &[Field]) -> Verdict {
        evolution::require_no_more_than(&self.definition, fields, &self.settings)
    }

    /// A schema without a required column would make every one of its records a bad one.
    fn require_required_columns(&self, wire: &Wire) -> Result<()> {
        let fields = self.definition.schema.fields();
        let mut names = Names::new(fields, &[]);
        let offered = evolution::row_of(wire, &self.settings).fields().iter();
        let filled: BTreeSet<_> = offered.filter_map(|field| names.find_with_aliases(&field.name).column()).collect();
        let mut unfilled = (0..fields.len()).filter(|index| !filled.contains(index)).map(|index| &fields[index]);
        match unfilled.find(|field| !field.nullable && field.default.is_none() && !self.settings.assigns(&field.name)) {
            Some(field) => Err(Reason::SchemaIncompatible.because(format_args!(
                "field `{}` is required in the table, and a record's schema lacks it",
                field.name
            ))),
            None => Ok(()),
        }
    }

    /// Fails until the table has the columns that such a change event adds.
    #[inline]
    pub(crate) fn require_event_columns(&mut self, event: &Event) -> Verdict {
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

/// Where a column cannot be widened, a producer's wider decimal may still have values that fit. So may a file's doubles,
/// which is how pandas writes whole numbers that may be missing.
fn keep_what_values_may_fit(known: &[Field], proposed: &mut [Field], offered: &ProducerSchema) {
    if let ProducerSchema::Columnar(_) = offered {
        return keep_numbers(known, proposed);
    }
    for_each_leaf(known, proposed, &mut |_, known, proposed| {
        if let Some(known) = known
            && (matches!(known, Type::Decimal { .. }) || matches!(proposed, Type::Decimal { .. }))
        {
            *proposed = known.clone();
        }
    });
}
