//! What DataFusion's planner is told to do otherwise, once it knows the types of an expression's operands.

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{DFSchema, Result, ScalarValue, plan_err};
use datafusion_expr::planner::{
    ExprPlanner, PlannerResult, RawBinaryExpr, RawFieldAccessExpr, RawScalarExpr, TypePlanner,
};
use datafusion_expr::{Expr, ExprSchemable, GetFieldAccess, cast, lit};
use datafusion_functions_nested::expr_fn::array_length;
use datafusion_sql::sqlparser::ast;
use tributary_decode::Notation;

use super::conversions::{self, AS_DIVIDEND, AS_NUMBER, AS_TEXT, NULL_OF, converted, timestamp};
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
        use ast::BinaryOperator::{And, Or, Spaceship, StringConcat};
        let (left, right) = (operation.left.get_type(schema)?, operation.right.get_type(schema)?);
        let gives_null = match operation.op {
            And | Or | Spaceship => false,
            StringConcat if !left.is_list() && !right.is_list() => left.is_null() || right.is_null(),
            _ => left.is_null() && right.is_null(),
        };
        Ok(if gives_null {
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
            (DataType::List(_), GetFieldAccess::NamedStructField { name }) => {
                return plan_err!(
                    "it reads the field {name} of a list: unnest the list, or take one element, as in items[1]"
                );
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
    NULL_OF.with(TextFormats::default()).call(arguments)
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

/// Spells a number that is joined to text as a cast does, so that JSON's `20` and `20.0` give the same text.
#[derive(Debug)]
pub(super) struct NumbersInText;

impl ExprPlanner for NumbersInText {
    fn plan_binary_op(&self, mut operation: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        let has_list = operation.left.get_type(schema)?.is_list() || operation.right.get_type(schema)?.is_list();
        if operation.op == ast::BinaryOperator::StringConcat && !has_list {
            for operand in [&mut operation.left, &mut operation.right] {
                *operand = as_text_if_number(operand.clone(), schema)?;
            }
        }
        Ok(PlannerResult::Original(operation))
    }

    fn plan_scalar(&self, mut call: RawScalarExpr, schema: &DFSchema) -> Result<PlannerResult<RawScalarExpr>> {
        if matches!(call.func.name(), "concat" | "concat_ws") {
            call.args = call.args.into_iter().map(|part| as_text_if_number(part, schema)).collect::<Result<_>>()?;
        }
        Ok(PlannerResult::Original(call))
    }
}

fn as_text_if_number(part: Expr, schema: &DFSchema) -> Result<Expr> {
    let is_number = part.get_type(schema)?.is_numeric();
    Ok(if is_number { converted(AS_TEXT, part, TextFormats::default()) } else { part })
}

/// Keeps arithmetic on a decimal exact. DataFusion takes the `1.19` in `price * 1.19` for a double.
#[derive(Debug)]
pub(super) struct ExactAmounts;

impl ExprPlanner for ExactAmounts {
    fn plan_binary_op(&self, mut operation: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        use ast::BinaryOperator::{Minus, Modulo, Multiply, Plus};
        let has_decimal =
            operation.left.get_type(schema)?.is_decimal() || operation.right.get_type(schema)?.is_decimal();
        if has_decimal && matches!(operation.op, Plus | Minus | Multiply | Modulo) {
            for constant in [&mut operation.left, &mut operation.right].into_iter().filter(|it| !it.any_column_refs()) {
                *constant = constant.clone().transform_up(|part| Ok(as_decimal(part)))?.data;
            }
        }
        Ok(PlannerResult::Original(operation))
    }
}

/// Makes a decimal of the digits with which a double is written. Any other expression stays as it is.
fn as_decimal(expr: Expr) -> Transformed<Expr> {
    let Expr::Literal(ScalarValue::Float64(Some(number)), _) = expr else { return Transformed::no(expr) };
    let digits = number.abs().to_string();
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    match (u8::try_from(whole.len() + fraction.len()), i8::try_from(fraction.len())) {
        (Ok(precision @ ..=38), Ok(scale)) => {
            Transformed::yes(cast(lit(number.to_string()), DataType::Decimal128(precision, scale)))
        }
        _ => Transformed::no(expr),
    }
}

/// Reads text as a number where a function chooses between it and a number, as in `coalesce(cell, 0)`.
#[derive(Debug)]
pub(super) struct TextAmongNumbers(pub(super) TextFormats);

impl ExprPlanner for TextAmongNumbers {
    fn plan_scalar(&self, call: RawScalarExpr, schema: &DFSchema) -> Result<PlannerResult<RawScalarExpr>> {
        if let (name @ (AS_NUMBER | AS_DIVIDEND), [operand]) = (call.func.name(), &call.args[..]) {
            return Ok(PlannerResult::Planned(converted(name, operand.clone(), self.0)));
        }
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
            ast::DataType::Custom(name, _) if name.to_string().eq_ignore_ascii_case("long") => DataType::Int64,
            ast::DataType::JSON => DataType::Utf8,
            _ => return Ok(None),
        };
        Ok(Some(Field::new("", ty, true).into()))
    }
}
