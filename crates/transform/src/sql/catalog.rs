//! All that a query can name: the one relation `records`, and functions of values.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, SchemaRef};
use datafusion_common::config::ConfigOptions;
use datafusion_common::{Result, TableReference, plan_err};
use datafusion_expr::logical_plan::builder::LogicalTableSource;
use datafusion_expr::planner::{ContextProvider, ExprPlanner, TypePlanner};
use datafusion_expr::{AggregateUDF, HigherOrderUDF, ScalarUDF, TableSource, TypeSignature, Volatility, WindowUDF};
use datafusion_expr_common::signature::Arity;
use datafusion_functions::core::planner::CoreFunctionPlanner;
use datafusion_functions::datetime::planner::DatetimeFunctionPlanner;
use datafusion_functions::unicode::planner::UnicodeFunctionPlanner;
use datafusion_functions_nested::planner::{FieldAccessPlanner, NestedFunctionPlanner};

use super::function::{Definition, TextFormats};
use super::overrides::{ExactAmounts, ListLengths, MissingValues, NumbersInText, StoredTypes, TextAmongNumbers};
use super::syntax::RECORDS;
use super::{conversions, json_functions, regex_functions, scalar_functions, synonyms, time_functions};

/// These make values of any size from a few bytes, or tell of the engine and not of the record.
const LEFT_OUT: [&str; 7] =
    ["array_repeat", "array_resize", "generate_series", "range", "repeat", "version", "with_metadata"];

/// DataFusion's functions, by each of their names.
static BUILT_IN: LazyLock<HashMap<String, Arc<ScalarUDF>>> = LazyLock::new(|| {
    let mut by_name = HashMap::new();
    let all = datafusion_functions::all_default_functions()
        .into_iter()
        .chain(datafusion_functions_nested::all_default_nested_functions());
    for function in all.filter(|it| !LEFT_OUT.contains(&it.name()) && !it.name().starts_with("arrow_")) {
        for name in function.aliases().iter().map(String::as_str).chain([function.name()]) {
            by_name.insert(name.to_owned(), Arc::clone(&function));
        }
    }
    by_name
});

/// Lists those of our own functions that a query may name.
fn public_functions() -> impl Iterator<Item = Definition> {
    json_functions::ALL.into_iter().chain(regex_functions::ALL).chain(scalar_functions::ALL).chain(time_functions::ALL)
}

fn own_function(name: &str) -> Option<Definition> {
    conversions::ALL.into_iter().chain(public_functions()).find(|function| function.name == name)
}

/// Tells whether the function of this name gives one result for the same arguments, whenever it is called.
pub(super) fn is_immutable(name: &str) -> bool {
    BUILT_IN.get(name).is_none_or(|function| function.signature().volatility == Volatility::Immutable)
}

/// Tells whether the function of this name may take `count` arguments. It gives `None` if there is no such function.
pub(super) fn takes(name: &str, count: usize) -> Option<bool> {
    fn allows(signature: &TypeSignature, count: usize) -> bool {
        match signature {
            TypeSignature::OneOf(signatures) => signatures.iter().any(|signature| allows(signature, count)),
            one => [Arity::Variable, Arity::Fixed(count)].contains(&one.arity()),
        }
    }
    let synonyms: Vec<usize> = synonyms::argument_counts(name).collect();
    match public_functions().find(|function| function.name == name) {
        Some(function) => Some(function.arguments.contains(&count)),
        None if name == "unnest" => Some(count == 1),
        None if name == "sha2" => Some(count == 2),
        None if synonyms.contains(&count) => Some(true),
        None if let Some(function) = BUILT_IN.get(name) => Some(allows(&function.signature().type_signature, count)),
        None => (!synonyms.is_empty()).then_some(false),
    }
}

/// What a query is planned against.
pub(super) struct Catalog {
    pub(super) records: SchemaRef,
    pub(super) formats: TextFormats,
    options: ConfigOptions,
    planners: Vec<Arc<dyn ExprPlanner>>,
}

impl Catalog {
    pub(super) fn new(records: SchemaRef, formats: TextFormats) -> Self {
        let planners: Vec<Arc<dyn ExprPlanner>> = vec![
            Arc::new(MissingValues),
            Arc::new(ListLengths),
            Arc::new(ExactAmounts),
            Arc::new(NumbersInText),
            Arc::new(TextAmongNumbers(formats)),
            Arc::new(CoreFunctionPlanner::default()),
            Arc::new(NestedFunctionPlanner),
            Arc::new(FieldAccessPlanner),
            Arc::new(DatetimeFunctionPlanner),
            Arc::new(UnicodeFunctionPlanner),
        ];
        let mut options = ConfigOptions::default();
        options.execution.time_zone = formats.zone().and_then(|name| name.parse().ok());
        Self { records, formats, options, planners }
    }
}

impl ContextProvider for Catalog {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        if name.table() != RECORDS {
            return plan_err!("there is no relation {name}");
        }
        Ok(Arc::new(LogicalTableSource::new(Arc::clone(&self.records))))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.planners
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        Some(Arc::new(StoredTypes(self.formats)))
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        let name = name.to_ascii_lowercase();
        if let Some(function) = own_function(&name) {
            return Some(function.with(self.formats));
        }
        let function = BUILT_IN.get(&name)?;
        Some(function.inner().with_updated_config(&self.options).map_or_else(|| Arc::clone(function), Arc::new))
    }

    fn get_higher_order_meta(&self, _: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_aggregate_meta(&self, _: &str) -> Option<Arc<AggregateUDF>> {
        None
    }

    fn get_window_meta(&self, _: &str) -> Option<Arc<WindowUDF>> {
        None
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        &self.options
    }

    fn udf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udaf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udwf_names(&self) -> Vec<String> {
        Vec::new()
    }
}
