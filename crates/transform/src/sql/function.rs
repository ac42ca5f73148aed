//! Makes a SQL function of two plain Rust functions.

use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ListBuilder, StringBuilder};
use arrow::datatypes::DataType;
use datafusion_common::{DataFusionError, Result, ScalarValue};
use datafusion_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};
use tributary_decode::changes::Envelope;
use tributary_decode::{DecimalSeparator, DecodeError, Notation, RecordSettings, TimeSettings};

/// How a writer's format spells numbers and times as text.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TextFormats {
    pub(super) notation: Notation,
    pub(super) times: TimeSettings,
}

impl TextFormats {
    /// Canal sends every value as text, and so its values are read as the cells of a CSV file are.
    pub(super) fn of(settings: &RecordSettings) -> Self {
        let is_canal = settings.envelope == Some(Envelope::Canal);
        let notation = if is_canal { Notation::Cells(Some(DecimalSeparator::Point)) } else { settings.notation };
        Self { notation, times: settings.timestamps.usual }
    }

    /// Returns those of one operand. A number within a cell's JSON has a point, whatever the cells themselves have.
    pub(super) fn for_operand(self, operand: &Expr) -> Self {
        let is_from_json = matches!(operand, Expr::ScalarFunction(call) if call.name().contains("json"));
        Self { notation: if is_from_json { Notation::Typed } else { self.notation }, ..self }
    }

    /// Returns the name of the zone in which a query reads clocks and calendars, if the writer has one.
    pub(super) fn zone(self) -> Option<&'static str> {
        self.times.zone.map(|zone| zone.name())
    }

    /// Returns the type with which a query computes on values of this one. A moment is seen from the writer's zone.
    pub(super) fn in_zone(self, ty: DataType) -> DataType {
        match (ty, self.zone()) {
            (DataType::Timestamp(unit, Some(_)), Some(zone)) => DataType::Timestamp(unit, Some(zone.into())),
            (other, _) => other,
        }
    }
}

/// One of our own functions.
#[derive(Clone, Debug)]
pub(super) struct Definition {
    pub(super) name: &'static str,
    /// How many arguments it takes.
    pub(super) arguments: RangeInclusive<usize>,
    /// Whether it only converts its argument, and so does nothing to one that has its type already.
    pub(super) is_conversion: bool,
    pub(super) returns: fn(&[DataType]) -> Result<DataType>,
    /// It gets the arguments, the type that it is to return, and the writer's formats.
    pub(super) run: fn(&[ArrayRef], &DataType, TextFormats) -> Result<ArrayRef>,
}

/// Defines a function that a query can name.
pub(super) const fn function(
    name: &'static str,
    arguments: RangeInclusive<usize>,
    returns: fn(&[DataType]) -> Result<DataType>,
    run: fn(&[ArrayRef], &DataType, TextFormats) -> Result<ArrayRef>,
) -> Definition {
    Definition { name, arguments, is_conversion: false, returns, run }
}

impl Definition {
    pub(super) fn with(self, formats: TextFormats) -> Arc<ScalarUDF> {
        Arc::new(
            Function { definition: self, formats, signature: Signature::variadic_any(Volatility::Immutable) }.into(),
        )
    }
}

/// The return type of a function that gives text, whatever it is given.
pub(super) fn text(_: &[DataType]) -> Result<DataType> {
    Ok(DataType::Utf8)
}

/// The return type of a function that gives what [`lists_of`] makes.
pub(super) fn list_of_text(_: &[DataType]) -> Result<DataType> {
    Ok(DataType::new_list(DataType::Utf8, true))
}

pub(super) fn lists_of(rows: Vec<Option<Vec<String>>>) -> ArrayRef {
    let mut lists = ListBuilder::new(StringBuilder::new());
    lists.extend(rows.into_iter().map(|texts| texts.map(|texts| texts.into_iter().map(Some))));
    Arc::new(lists.finish())
}

/// Wraps an error that quotes no value, and so may be shown.
pub(super) fn shown(error: DecodeError) -> DataFusionError {
    DataFusionError::External(error.into())
}

#[derive(Debug)]
struct Function {
    definition: Definition,
    formats: TextFormats,
    signature: Signature,
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        self.definition.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        (self.definition.returns)(arguments).map(|ty| self.formats.in_zone(ty))
    }

    fn simplify(&self, mut arguments: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        let given = [context.get_data_type(&arguments[0])?];
        if self.definition.is_conversion && self.return_type(&given)? == given[0] {
            return Ok(ExprSimplifyResult::Simplified(arguments.swap_remove(0)));
        }
        Ok(ExprSimplifyResult::Original(arguments))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let values =
            (self.definition.run)(&ColumnarValue::values_to_arrays(&call.args)?, call.return_type(), self.formats)?;
        if call.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_))) && values.len() == 1 {
            return ScalarValue::try_from_array(&values, 0).map(ColumnarValue::Scalar);
        }
        Ok(ColumnarValue::Array(values))
    }
}

/// All the functions of one query have the same formats.
impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}
