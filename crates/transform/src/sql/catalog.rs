//! All that a query can name: the one relation `records`, and functions of values.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field, FieldRef, SchemaRef};
use datafusion_common::config::ConfigOptions;
use datafusion_common::{DFSchema, Result, TableReference, plan_err};
use datafusion_expr::logical_plan::builder::LogicalTableSource;
use datafusion_expr::planner::{
    ContextProvider, ExprPlanner, PlannerResult, RawBinaryExpr, RawFieldAccessExpr, RawScalarExpr, TypePlanner,
};
use datafusion_expr::{
    AggregateUDF, Expr, ExprSchemable, GetFieldAccess, HigherOrderUDF, ScalarUDF, TableSource, TypeSignature,
    Volatility, WindowUDF,
};
use datafusion_expr_common::signature::Arity;
use datafusion_functions::core::planner::CoreFunctionPlanner;
use datafusion_functions::datetime::planner::DatetimeFunctionPlanner;
use datafusion_functions::unicode::planner::UnicodeFunctionPlanner;
use datafusion_functions_nested::expr_fn::array_length;
use datafusion_functions_nested::planner::{FieldAccessPlanner, NestedFunctionPlanner};
use datafusion_sql::sqlparser::ast;
use tributary_decode::Notation;

use super::conversions::{self, AS_NUMBER, NULL_OF, timestamp};
use super::function::{Definition, TextFormats};
use super::syntax::RECORDS;
use super::{scalar_functions, synonyms, text_functions};

/// These make values of any size from a few bytes, or tell of the engine and not of the record.
const LEFT_OUT: [&str; 7] =
    ["array_repeat", "array_resize", "generate_series", "range", "repeat", "version", "with_metadata"];
/// Any other function is null as soon as one of its arguments is.
const TAKE_NULLS: [&str; 13] = [
    "array_append",
    "array_concat",
    "array_prepend",
    "coalesce",
    "concat",
    "concat_ws",
    "greatest",
    "least",
    "make_array",
    "named_struct",
    "nullif",
    "nvl",
    "nvl2",
];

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
    text_functions::ALL.into_iter().chain(scalar_functions::ALL)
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

/// Calls one of the conversions.
pub(super) fn converted(name: &str, operand: Expr, formats: TextFormats) -> Expr {
    own_call(name, vec![operand], formats)
}

pub(super) fn own_call(name: &str, arguments: Vec<Expr>, formats: TextFormats) -> Expr {
    own_function(name).map_or_else(Expr::default, |function| function.with(formats).call(arguments))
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

/// A field that no record of a shape has had is of no type at all. This makes null of whatever is computed from it,
/// where DataFusion would refuse the query.
#[derive(Debug)]
struct MissingValues;

impl ExprPlanner for MissingValues {
    fn plan_binary_op(&self, operation: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        use ast::BinaryOperator::{And, Or, Spaceship};
        let are_missing = operation.left.get_type(schema)?.is_null() && operation.right.get_type(schema)?.is_null();
        Ok(if are_missing && !matches!(operation.op, And | Or | Spaceship) {
            PlannerResult::Planned(null_of(vec![operation.left, operation.right]))
        } else {
            PlannerResult::Original(operation)
        })
    }

    fn plan_field_access(
        &self,
        access: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        let is_missing = match (access.expr.get_type(schema)?, &access.field_access) {
            (DataType::Struct(fields), GetFieldAccess::NamedStructField { name }) => {
                fields.find(&name.to_string()).is_none()
            }
            (outer, _) => outer.is_null(),
        };
        Ok(if is_missing {
            PlannerResult::Planned(null_of(vec![access.expr]))
        } else {
            PlannerResult::Original(access)
        })
    }

    fn plan_scalar(&self, call: RawScalarExpr, schema: &DFSchema) -> Result<PlannerResult<RawScalarExpr>> {
        let name = call.func.name();
        let takes_nulls = TAKE_NULLS.contains(&name) || conversions::ALL.iter().any(|it| it.name == name);
        let has_null = call.args.iter().any(|argument| argument.get_type(schema).is_ok_and(|ty| ty.is_null()));
        Ok(if has_null && !takes_nulls {
            PlannerResult::Planned(null_of(call.args))
        } else {
            PlannerResult::Original(call)
        })
    }
}

fn null_of(arguments: Vec<Expr>) -> Expr {
    own_call(NULL_OF, arguments, TextFormats::default())
}

/// Makes `length` count the elements of a list, where DataFusion would count the characters of its text.
#[derive(Debug)]
struct ListLengths;

impl ExprPlanner for ListLengths {
    fn plan_scalar(&self, call: RawScalarExpr, schema: &DFSchema) -> Result<PlannerResult<RawScalarExpr>> {
        Ok(match &call.args[..] {
            [list] if call.func.name() == "character_length" && list.get_type(schema)?.is_list() => {
                PlannerResult::Planned(array_length(list.clone()))
            }
            _ => PlannerResult::Original(call),
        })
    }
}

/// Reads text as a number where a function chooses between it and a number, as in `coalesce(cell, 0)`.
#[derive(Debug)]
struct TextAmongNumbers(TextFormats);

impl ExprPlanner for TextAmongNumbers {
    fn plan_scalar(&self, call: RawScalarExpr, schema: &DFSchema) -> Result<PlannerResult<RawScalarExpr>> {
        let types: Vec<DataType> = call.args.iter().map(|argument| argument.get_type(schema)).collect::<Result<_>>()?;
        let takes_numbers = match call.func.name() {
            "greatest" | "least" if self.0.notation != Notation::Typed => true,
            "coalesce" | "nvl" | "nullif" | "greatest" | "least" => types.iter().any(DataType::is_numeric),
            _ => false,
        };
        if !(takes_numbers && types.iter().any(DataType::is_string)) {
            return Ok(PlannerResult::Original(call));
        }
        let numbers = call.args.into_iter().map(|argument| converted(AS_NUMBER, argument, self.0));
        Ok(PlannerResult::Planned(call.func.call(numbers.collect())))
    }
}

/// Gives the names of types the meaning that they have in a table.
#[derive(Debug)]
struct StoredTypes(TextFormats);

impl TypePlanner for StoredTypes {
    fn plan_type_field(&self, name: &ast::DataType) -> Result<Option<FieldRef>> {
        let ty = match name {
            ast::DataType::Timestamp(..) | ast::DataType::Datetime(_) => self.0.in_zone(timestamp()),
            ast::DataType::JSON => DataType::Utf8,
            _ => return Ok(None),
        };
        Ok(Some(Field::new("", ty, true).into()))
    }
}
