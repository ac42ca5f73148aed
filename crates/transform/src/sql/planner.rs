//! Plans a query for one shape of records, as a list of stages.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_common::{DFSchema, DFSchemaRef, DataFusionError, Result, SchemaError, plan_err};
use datafusion_expr::execution_props::ExecutionProps;
use datafusion_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion_expr::simplify::SimplifyContext;
use datafusion_expr::utils::split_conjunction;
use datafusion_expr::{Cast, Expr, ExprSchemable, LogicalPlan, Operator, TryCast, binary_expr, cast, lit};
use datafusion_optimizer::simplify_expressions::ExprSimplifier;
use datafusion_physical_expr::expressions::BinaryExpr;
use datafusion_physical_expr::{PhysicalExpr, create_physical_expr};
use datafusion_sql::planner::{ParserOptions, SqlToRel};
use datafusion_sql::sqlparser::ast::Statement;
use tributary_decode::Notation;

use super::catalog::{Catalog, converted, own_call};
use super::conversions::{
    AS_BOOLEAN, AS_LIST, AS_NUMBER, AS_TEXT, AS_TIME, DATE_IN_ZONE, RESPELLED, TRY_AS_TIME, WHOLE_PART,
};
use super::function::TextFormats;
use super::scalar_functions::COMPARE_CELLS;
use super::stages::Stage;

/// A query that has been planned for one schema.
pub(super) struct Plan {
    /// The input's columns, and then a column of nulls for each field that the query names and the input lacks.
    pub(super) input: SchemaRef,
    /// The relations that the records pass through, the last of which is the result.
    relations: Vec<LogicalPlan>,
    /// There is a list for the input and for each relation, with an entry for each of its columns.
    lineages: Vec<Vec<Lineage>>,
    formats: TextFormats,
}

/// What a column's values are made from.
#[derive(Clone, Default)]
pub(super) struct Lineage {
    /// The indexes of the input's columns that it depends on.
    pub(super) inputs: BTreeSet<usize>,
    /// Whether it is a part of one of those, which has only been picked out.
    pub(super) is_verbatim: bool,
    /// Whether it is the whole of that one.
    pub(super) is_copy: bool,
}

impl Plan {
    pub(super) fn new(statement: &Statement, records: &SchemaRef, formats: TextFormats) -> Result<Self> {
        let mut catalog = Catalog::new(Arc::clone(records), formats);
        let result = loop {
            let options =
                ParserOptions::new().with_enable_ident_normalization(false).with_map_string_types_to_utf8view(false);
            match SqlToRel::new_with_options(&catalog, options).sql_statement_to_plan(statement.clone()) {
                Ok(plan) => break plan,
                Err(error) => catalog.records = with_missing_field(&catalog.records, error)?,
            }
        };
        let mut relations = vec![result];
        while let Some(&input) = relations[0].inputs().first() {
            relations.insert(0, input.clone());
        }
        relations.retain(|relation| !matches!(relation, LogicalPlan::TableScan(_) | LogicalPlan::SubqueryAlias(_)));

        let copy = |index| Lineage { inputs: [index].into(), is_verbatim: true, is_copy: true };
        let mut lineages = vec![(0..catalog.records.fields().len()).map(copy).collect::<Vec<_>>()];
        for (index, relation) in relations.iter().enumerate() {
            lineages.push(lineages_of(relation, &lineages[index])?);
        }
        Ok(Self { input: catalog.records, relations, lineages, formats })
    }

    /// Lists the names of the result's columns, with what each is made from.
    pub(super) fn columns(&self) -> impl Iterator<Item = (&str, &Lineage)> {
        let fields = self.relations.last().into_iter().flat_map(|result| result.schema().fields());
        fields.map(|field| field.name().as_str()).zip(self.lineages.last().into_iter().flatten())
    }

    /// Returns the input's columns that decide which rows there are.
    pub(super) fn deciding_inputs(&self) -> Result<BTreeSet<usize>> {
        let mut inputs = BTreeSet::new();
        for (relation, lineages) in self.relations.iter().zip(&self.lineages) {
            if let LogicalPlan::Filter(filter) = relation {
                inputs.extend(lineage_of(&filter.predicate, filter.input.schema(), lineages)?.inputs);
            }
        }
        Ok(inputs)
    }

    /// Makes the stages that compute the `needed` columns of the result, and nothing else. A condition applies only if
    /// all of its inputs are `known`.
    pub(super) fn stages(&self, mut needed: BTreeSet<usize>, is_known: impl Fn(usize) -> bool) -> Result<Vec<Stage>> {
        let mut stages = Vec::new();
        for (relation, lineages) in self.relations.iter().zip(&self.lineages).rev() {
            let schema = relation.inputs()[0].schema();
            match relation {
                LogicalPlan::Projection(projection) => {
                    let mut columns = vec![None; projection.expr.len()];
                    for index in std::mem::take(&mut needed) {
                        needed.extend(columns_in(&projection.expr[index], schema)?);
                        columns[index] = Some(self.compile(&projection.expr[index], schema)?);
                    }
                    stages.push(Stage::Project(columns));
                }
                LogicalPlan::Filter(filter) => {
                    // Each condition sees only the rows that have passed those before it, as if it were guarded by them.
                    for condition in split_conjunction(&filter.predicate).into_iter().rev() {
                        if lineage_of(condition, schema, lineages)?.inputs.into_iter().all(&is_known) {
                            stages.push(Stage::Filter(self.compile(condition, schema)?, needed.clone()));
                            needed.extend(columns_in(condition, schema)?);
                        }
                    }
                }
                LogicalPlan::Unnest(unnest) => {
                    let lists: BTreeSet<usize> = unnest.list_type_columns.iter().map(|(index, _)| *index).collect();
                    stages.push(Stage::Unnest { lists: lists.clone(), kept: needed.clone() });
                    needed.extend(lists);
                }
                _ => return plan_err!("it is not a function of one record"),
            }
        }
        stages.reverse();
        Ok(stages)
    }

    fn compile(&self, expr: &Expr, schema: &DFSchemaRef) -> Result<Arc<dyn PhysicalExpr>> {
        let expr = expr.clone().unalias_nested().data;
        expr.apply(|expr| refuse_number_as_date(expr, schema))?;
        let expr = expr.transform_up(|expr| self.compare_as_typed(expr, schema))?.data;
        let expr = simplifier(schema)
            .coerce(expr, schema)?
            .transform_up(|expr| self.cast_as_a_column_reads(expr, schema))?
            .data;
        compile(expr, schema)
    }

    /// Text that is compared with a number or a boolean is read as one. As text, 9.5 would be more than 10.
    fn compare_as_typed(&self, mut expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
        let is_text = |operand: &Expr| operand.get_type(schema).is_ok_and(|ty| ty.is_string());
        let operands: Vec<&mut Expr> = match &mut expr {
            Expr::BinaryExpr(binary)
                if matches!(binary.op, Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq)
                    && self.formats.notation != Notation::Typed
                    && is_text(&binary.left)
                    && is_text(&binary.right) =>
            {
                let order = own_call(COMPARE_CELLS, vec![*binary.left.clone(), *binary.right.clone()], self.formats);
                return Ok(Transformed::yes(binary_expr(order, binary.op, lit(0_i64))));
            }
            Expr::BinaryExpr(binary) if binary.op.supports_propagation() => vec![&mut binary.left, &mut binary.right],
            Expr::Between(between) => vec![&mut between.expr, &mut between.low, &mut between.high],
            Expr::InList(list) => list.list.iter_mut().chain([&mut *list.expr]).collect(),
            _ => Vec::new(),
        };
        let types: Vec<DataType> = operands.iter().map(|operand| operand.get_type(schema)).collect::<Result<_>>()?;
        let conversion = if types.iter().any(DataType::is_numeric) {
            AS_NUMBER
        } else if types.contains(&DataType::Boolean) {
            AS_BOOLEAN
        } else {
            return Ok(Transformed::no(expr));
        };
        let has_float = types.contains(&DataType::Float32);
        for (operand, ty) in operands.into_iter().zip(types) {
            let is_literal = matches!(operand, Expr::Literal(..));
            if ty.is_string() && !is_literal {
                *operand = converted(conversion, operand.clone(), self.formats);
            } else if ty == DataType::Float64 && is_literal && has_float {
                // As a double, the float 0.1 would be more than 0.1.
                *operand = cast(operand.clone(), DataType::Float32);
            }
        }
        Ok(Transformed::yes(expr))
    }

    /// A cast follows the writer's settings for time zones and for the numbers of CSV files, and guesses no unit.
    fn cast_as_a_column_reads(&self, mut expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
        let as_time = if matches!(expr, Expr::TryCast(_)) { TRY_AS_TIME } else { AS_TIME };
        if let Expr::Cast(Cast { expr: operand, field }) | Expr::TryCast(TryCast { expr: operand, field }) = &mut expr {
            let is_literal = matches!(**operand, Expr::Literal(..));
            let is_cell = self.formats.notation != Notation::Typed && !is_literal;
            let conversion = match (operand.get_type(schema)?, field.data_type()) {
                (from, DataType::Timestamp(..)) if from.is_string() || from.is_numeric() => as_time,
                (DataType::Timestamp(..), to) if to.is_temporal() || to.is_string() => AS_TIME,
                (from, DataType::Date32) if from.is_string() && self.formats.zone().is_some() => DATE_IN_ZONE,
                (from, to) if from.is_string() && to.is_integer() && !is_literal => WHOLE_PART,
                (from, to) if from.is_string() && to.is_numeric() && is_cell => RESPELLED,
                (DataType::Float64, to) if to.is_string() => AS_TEXT,
                _ => return Ok(Transformed::no(expr)),
            };
            **operand = converted(conversion, (**operand).clone(), self.formats);
        }
        Ok(Transformed::yes(expr))
    }
}

/// Makes an expression ready to be evaluated. Its arithmetic fails where it overflows, and does not wrap.
pub(crate) fn compile(expr: Expr, schema: &DFSchemaRef) -> Result<Arc<dyn PhysicalExpr>> {
    let simplifier = simplifier(schema);
    let expr = simplifier.simplify(simplifier.coerce(expr, schema)?)?;
    let physical = create_physical_expr(&expr, schema, &ExecutionProps::new(), &PhysicalPlanningContext::default())?;
    let checked = physical.transform_up(|expr| {
        Ok(match expr.downcast_ref::<BinaryExpr>() {
            Some(binary) => {
                Transformed::yes(Arc::new(binary.clone().with_fail_on_overflow(true)) as Arc<dyn PhysicalExpr>)
            }
            None => Transformed::no(expr),
        })
    });
    Ok(checked?.data)
}

/// DataFusion would take the number for days since 1970, and a spreadsheet counts from 1900.
fn refuse_number_as_date(expr: &Expr, schema: &DFSchema) -> Result<TreeNodeRecursion> {
    if let Expr::Cast(Cast { expr: operand, field }) = expr
        && *field.data_type() == DataType::Date32
        && operand.get_type(schema)?.is_numeric()
    {
        return plan_err!("a number is no date without its start: add it to one, as in DATE '1970-01-01' + days");
    }
    Ok(TreeNodeRecursion::Continue)
}

fn simplifier(schema: &DFSchemaRef) -> ExprSimplifier {
    ExprSimplifier::new(SimplifyContext::builder().with_schema(Arc::clone(schema)).build())
}

/// Adds the field that the `error` says is missing. Any other error is passed on.
fn with_missing_field(records: &Schema, error: DataFusionError) -> Result<SchemaRef> {
    let missing = error.iter().find_map(|error| match error.find_root() {
        DataFusionError::SchemaError(cause, _) if let SchemaError::FieldNotFound { field, .. } = &**cause => {
            Some(field.name.clone())
        }
        _ => None,
    });
    match missing {
        None => Err(error),
        Some(name) if records.index_of(&name).is_ok() => {
            plan_err!("it names {name}, which its inner SELECT does not give")
        }
        Some(name) => {
            let fields = records.fields().iter().cloned().chain([Field::new(name, DataType::Null, true).into()]);
            Ok(Schema::new(fields.collect::<Vec<_>>()).into())
        }
    }
}

/// `of_input` has the lineage of each column that the relation is given.
fn lineages_of(relation: &LogicalPlan, of_input: &[Lineage]) -> Result<Vec<Lineage>> {
    match relation {
        LogicalPlan::Projection(projection) => {
            projection.expr.iter().map(|expr| lineage_of(expr, projection.input.schema(), of_input)).collect()
        }
        LogicalPlan::Filter(_) => Ok(of_input.to_vec()),
        // With one level for each list, every column stays in its place.
        LogicalPlan::Unnest(unnest)
            if unnest.list_type_columns.iter().all(|(_, list)| list.depth == 1)
                && unnest.schema.fields().len() == of_input.len() =>
        {
            Ok(of_input.to_vec())
        }
        _ => plan_err!("it is not a function of one record"),
    }
}

fn lineage_of(expr: &Expr, schema: &DFSchema, of_input: &[Lineage]) -> Result<Lineage> {
    match expr {
        Expr::Alias(alias) => lineage_of(&alias.expr, schema, of_input),
        Expr::Column(column) => Ok(of_input[schema.index_of_column(column)?].clone()),
        _ => {
            let inputs =
                columns_in(expr, schema)?.into_iter().flat_map(|index| of_input[index].inputs.clone()).collect();
            let is_verbatim = match expr {
                Expr::ScalarFunction(call) if ["get_field", "array_element", AS_LIST].contains(&call.name()) => {
                    lineage_of(&call.args[0], schema, of_input)?.is_verbatim
                }
                _ => false,
            };
            Ok(Lineage { inputs, is_verbatim, is_copy: false })
        }
    }
}

fn columns_in(expr: &Expr, schema: &DFSchema) -> Result<BTreeSet<usize>> {
    expr.column_refs().into_iter().map(|column| schema.index_of_column(column)).collect()
}
