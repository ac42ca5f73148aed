//! Decides what becomes of the records that did not fit the columns as they are: the table grows, or they are bad.

use std::collections::BTreeMap;

use serde_json::json;
use tributary_hudi::config::TableVersion;
use tributary_hudi::schema::{Field, Type};
use tributary_ledger::Definition;

use super::inference::{Inference, InferenceRules};
use super::leaves::{keep_numbers, prefer_micros};
use super::plain_types::{PlainValue, TextRules};
use super::wire::WireField;
use super::{evolution, proposal};
use crate::halt::Halt;
use crate::json::syntax::object_of;
use crate::plan::column::{ColumnPlan, Origin};
use crate::settings::formats::{DecimalSeparator, Notation};
use crate::settings::record::RecordSettings;
use crate::settings::wanted::Wanted;

/// A record that has a field without a column, or a value that its column refuses.
#[derive(Default)]
pub struct Misfit {
    /// The values whose types must be inferred, as a JSON object.
    pub(crate) untyped: Option<String>,
    /// The types that its envelope states for some of those.
    pub(crate) stated: Vec<(String, Type)>,
    /// The names and values of its file's folders that have no column.
    pub(crate) folder_fields: Vec<(String, String)>,
    /// The columns of a query's result that have types of their own.
    pub(crate) typed: Vec<WireField>,
    /// Whether a column refused one of those, and is to be widened if it can be.
    pub(crate) widens: bool,
}

/// Judges the misfits of one writer, under one definition of its table.
pub struct Growth {
    definition: Definition,
    settings: RecordSettings,
    rules: InferenceRules,
}

impl Growth {
    /// Prepares for the columns in `plans`.
    pub fn new(definition: &Definition, plans: &[ColumnPlan], settings: &RecordSettings) -> Self {
        Self {
            definition: definition.clone(),
            settings: settings.clone(),
            rules: rules_of(definition, plans, settings),
        }
    }

    /// Returns why each of these rows halts, for those that do. The table grows for all of them at once, at the first
    /// that needs it. Any other row keeps the fault that it has, if it has one.
    pub fn judge<'a>(&self, misfits: impl Iterator<Item = (usize, &'a Misfit)>) -> BTreeMap<usize, Halt> {
        let mut inference = Inference::new(self.definition.schema.fields(), &self.rules);
        let mut halts = BTreeMap::new();
        let mut first_growing = None;
        for (row, misfit) in misfits {
            match self.add(&mut inference, misfit) {
                Ok(true) => _ = first_growing.get_or_insert(row),
                Ok(false) => {}
                // Columns are for good, so the records before a stall make none of those that led to it.
                Err(stall @ Halt::Stall(_)) => {
                    halts.insert(first_growing.unwrap_or(row), stall);
                    return halts;
                }
                Err(bad) => _ = halts.insert(row, bad),
            }
        }
        if let Some(row) = first_growing
            && let Err(halt) = evolution::require_no_more_than(&self.definition, inference.fields(), &self.settings)
        {
            halts.insert(row, halt);
        }
        halts
    }

    fn add(&self, inference: &mut Inference<'_>, misfit: &Misfit) -> Result<bool, Halt> {
        let mut has_grown = false;
        if let Some(record) = &misfit.untyped {
            has_grown = inference.add(record, &Wanted::All, &misfit.stated)?;
        }
        for (name, text) in &misfit.folder_fields {
            // A folder's value is text, like a cell. A comma in it is no reason to ask what it means.
            let value = json!(text).to_string();
            let notation = Notation::Cells(Some(DecimalSeparator::Point));
            let rules = TextRules { notation, finds_times: true, has_zone: false, keeps_nanos: false };
            let ty = Some(PlainValue::of(&value, rules)?.ty)
                .filter(|ty| matches!(ty, Type::Date | Type::Long) && !text.contains(','));
            has_grown |= inference.add(
                &object_of([(name, value)]),
                &Wanted::All,
                &[(name.clone(), ty.unwrap_or(Type::String))],
            )?;
        }
        for column in &misfit.typed {
            if let Some(fields) = self.with_typed(inference.fields(), column, misfit.widens) {
                inference.extend_to(fields);
                has_grown = true;
            }
        }
        Ok(has_grown)
    }

    /// Returns `None` if the fields need not change, or cannot. Each value then decides whether it fits.
    fn with_typed(&self, known: &[Field], column: &WireField, widens: bool) -> Option<Vec<Field>> {
        let is_read = |name: &str| !self.rules.unread.iter().any(|unread| unread == name);
        let mut fields = proposal::merge(known, std::slice::from_ref(column), &is_read).ok()?;
        prefer_micros(known, &mut fields, |_| false);
        let changes_declared =
            known.iter().zip(&fields).any(|(old, new)| old != new && self.settings.declares(&old.name));
        if fields != known && (!widens || changes_declared || evolution::widened(&self.definition, &fields).is_err()) {
            keep_numbers(known, &mut fields);
        }
        (fields != known).then_some(fields)
    }
}

pub(crate) fn rules_of(definition: &Definition, plans: &[ColumnPlan], settings: &RecordSettings) -> InferenceRules {
    let config = settings.table_config(definition);
    let unread = plans.iter().filter(|plan| !matches!(plan.origin, Origin::Field));
    let levels = config.partition_by.iter().filter(|level| level.date.is_none());
    let all_columns = || definition.schema.fields().iter().map(|field| field.name.clone()).collect();
    InferenceRules {
        notation: settings.notation,
        timestamps: settings.timestamps.clone(),
        drops: settings.drops(),
        unread: unread.map(|plan| plan.field.name.clone()).collect(),
        // A query adds the columns that it names to any table, but only a table that follows its data has inferred ones.
        declared: if settings.follows_data { settings.declared_columns.clone() } else { all_columns() },
        spelled: config.record_key.iter().chain(levels.map(|level| &level.field)).cloned().collect(),
        ordering: config.ordering_fields.clone(),
        has_local_timestamps: config.version >= TableVersion::V9,
        exact_longs: definition.exact_longs.clone(),
        is_for_query: false,
    }
}
