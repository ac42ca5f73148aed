//! Which types are wider than which, and when stored files must follow a wider type.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Int64Type};

use super::conform::find_stored_field;
use super::{Field, TableSchema, Type, child_path};

/// Up to here, a double holds every whole number.
pub const MAX_WHOLE_DOUBLE: u64 = 1 << 53;

/// A field whose values are stored in another type than before.
#[derive(Clone, Debug, PartialEq)]
pub struct Widened {
    /// The field's dotted path. Lists and maps add nothing to it.
    pub path: String,
    /// The type that it had.
    pub from: Type,
    /// The type that it has now.
    pub to: Type,
    /// Whether it lies within a record, a list or a map.
    pub is_nested: bool,
}

impl Type {
    /// Tells whether `wider` is another type that holds this one's values. A double does so only for the longs up to
    /// [`MAX_WHOLE_DOUBLE`], so that change depends on what is stored.
    pub fn widens_to(&self, wider: &Self) -> bool {
        match (self, wider) {
            (Self::Int, Self::Long)
            | (Self::Int | Self::Long | Self::Float, Self::Double)
            | (Self::Enum(_) | Self::Uuid, Self::String)
            | (Self::Fixed(_), Self::Bytes) => true,
            (_, Self::Decimal { precision, scale }) if self != wider => {
                self.digits().is_some_and(|(whole, fraction)| whole <= precision - scale && fraction <= *scale)
            }
            _ => false,
        }
    }

    /// Returns how many digits an exact number may have before the point, and after it.
    pub fn digits(&self) -> Option<(u8, u8)> {
        match *self {
            Self::Int => Some((10, 0)),
            Self::Long => Some((19, 0)),
            Self::Decimal { precision, scale } => Some((precision - scale, scale)),
            _ => None,
        }
    }
}

impl TableSchema {
    /// Lists the fields that `wider` stores in another type than this schema does.
    pub fn widened_in(&self, wider: &Self) -> Vec<Widened> {
        let mut found = Vec::new();
        compare_fields(self.fields(), wider.fields(), "", &mut found);
        found
    }
}

fn compare_fields(old: &[Field], new: &[Field], parent: &str, found: &mut Vec<Widened>) {
    // A schema grows only at the end of each record, so the fields are in the same order.
    for (old, new) in old.iter().zip(new) {
        compare(&old.ty, &new.ty, &child_path(parent, &old.name), !parent.is_empty(), found);
    }
}

fn compare(old: &Type, new: &Type, path: &str, is_nested: bool, found: &mut Vec<Widened>) {
    match (old, new) {
        (Type::Record(old), Type::Record(new)) | (Type::Union(old), Type::Union(new)) => {
            compare_fields(old, new, path, found);
        }
        (Type::List(old), Type::List(new)) | (Type::Map(old), Type::Map(new)) => {
            compare(&old.ty, &new.ty, path, true, found);
        }
        _ if old.stored() == new.stored() => {}
        _ => found.push(Widened { path: path.to_owned(), from: old.clone(), to: new.clone(), is_nested }),
    }
}

impl Widened {
    /// Tells whether every reader takes the old files under the new type. Hudi 0.15 throws on a type that is widened
    /// inside a struct, and most engines on a decimal that has changed.
    pub fn suits_old_files(&self) -> bool {
        !self.is_nested && matches!((&self.from, &self.to), (Type::Int, Type::Long) | (Type::Float, Type::Double))
    }

    /// Tells whether some values of the old type would change.
    pub fn depends_on_values(&self) -> bool {
        (&self.from, &self.to) == (&Type::Long, &Type::Double)
    }

    /// Tells whether stored `rows` have a value in this field that the new type would change.
    pub fn would_change(&self, rows: &dyn Array) -> bool {
        has_inexact_long(rows, &self.path.split('.').collect::<Vec<_>>())
    }
}

fn has_inexact_long(values: &dyn Array, path: &[&str]) -> bool {
    match (values.data_type(), path) {
        (DataType::Struct(fields), [name, rest @ ..]) => find_stored_field(fields, name, 0)
            .is_some_and(|index| has_inexact_long(values.as_struct().column(index), rest)),
        (DataType::List(_), _) => has_inexact_long(values.as_list::<i32>().values(), path),
        (DataType::Map(..), _) => has_inexact_long(values.as_map().values(), path),
        (DataType::Int64, []) => {
            values.as_primitive::<Int64Type>().iter().flatten().any(|it| it.unsigned_abs() > MAX_WHOLE_DOUBLE)
        }
        _ => false,
    }
}
