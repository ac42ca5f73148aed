//! What DataFusion's planner is told to do otherwise, once it knows the types of an expression's operands.

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion_common::{DFSchema, Result};
use datafusion_expr::planner::{
    ExprPlanner, PlannerResult, RawBinaryExpr, RawFieldAccessExpr, RawScalarExpr, TypePlanner,
};
use datafusion_expr::{Expr, ExprSchemable, GetFieldAccess};
use datafusion_functions_nested::expr_fn::array_length;
use datafusion_sql::sqlparser::ast;
use tributary_decode::Notation;

use super::catalog::{converted, own_call};
use super::conversions::{self, AS_NUMBER, NULL_OF, timestamp};
use super::function::TextFormats;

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

/// A field that no record of a shape has had is of no type at all. This makes null of whatever is computed from it,
/// where DataFusion would refuse the query.
#[derive(Debug)]
pub(super) struct MissingValues;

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
pub(super) struct ListLengths;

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
pub(super) struct TextAmongNumbers(pub(super) TextFormats);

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
pub(super) struct StoredTypes(pub(super) TextFormats);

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
