//! Finds the value that a transform's path names, by the rules under which fields meet columns.

use tributary_hudi::schema::{Field, Type};

use super::json::is_tag;
use super::names::{has_same_letters, is_same_name};
use super::{DecodeError, Node, for_each_entry};

/// One name of a path.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub name: String,
    /// The table's column that it means, if there is one. Whatever fills that column is meant too.
    column: Option<Field>,
}

impl Step {
    /// `columns` are those of the record at which the path starts.
    pub fn along(names: &[String], mut columns: &[Field]) -> Vec<Self> {
        let mut steps = Vec::new();
        for name in names {
            let column = column_named(name, columns);
            columns = column.map_or(&[], |column| column.ty.fields_within());
            steps.push(Self { name: name.clone(), column: column.cloned() });
        }
        steps
    }

    /// For a field that does not have exactly its name.
    fn is_met_by(&self, field: &str) -> bool {
        let fills =
            |column: &Field| has_same_letters(&column.name, field) || column.aliases.iter().any(|it| it == field);
        is_same_name(&self.name, field) || self.column.as_ref().is_some_and(fills)
    }
}

/// The column of exactly this name, else the only one that has it as an alias or is spelled alike.
pub fn column_named<'a>(name: &str, columns: &'a [Field]) -> Option<&'a Field> {
    let is_alike = |column: &&Field| is_same_name(name, &column.name) || column.aliases.iter().any(|it| it == name);
    let mut alike = columns.iter().filter(is_alike);
    columns.iter().find(|column| column.name == name).or_else(|| alike.next().filter(|_| alike.next().is_none()))
}

impl Node<'_> {
    /// `None` where something on the way is missing or null.
    pub fn at(self, path: &[Step]) -> Result<Option<Self>, DecodeError> {
        let Some((step, rest)) = path.split_first() else { return Ok(Some(self)) };
        self.field(step)?.map_or(Ok(None), |value| value.unwrapped(step).at(rest))
    }

    /// Whether a field on the way is missing, as against null.
    pub fn omits(self, path: &[Step]) -> Result<bool, DecodeError> {
        let Some((step, rest)) = path.split_first() else { return Ok(false) };
        match self.field(step)? {
            Some(value) => value.unwrapped(step).omits(rest),
            None => Ok(!self.has_field(|field| step.is_met_by(field))?),
        }
    }

    fn field(self, step: &Step) -> Result<Option<Self>, DecodeError> {
        let (name, mut exact) = (step.name.as_str(), None);
        self.for_each_field(|field, value| exact = if field == name { Some(value) } else { exact })?;
        if exact.is_some() {
            return Ok(exact);
        }
        let wire_fields = if let Self::Avro(wire, _) = self { wire.fields() } else { &[] };
        let aliased = wire_fields.iter().find(|field| field.name.aliases.iter().any(|alias| alias == name));
        let is_meant = |field: &str| aliased.map_or_else(|| step.is_met_by(field), |it| it.name.own == field);
        let mut alike = Vec::new();
        self.for_each_field(|field, value| alike.extend(is_meant(field).then_some(value)))?;
        let has_exact_null = || match self {
            Self::Avro(wire, _) => Ok(wire.field(name).is_some()),
            _ => self.has_field(|field| field == name),
        };
        match alike[..] {
            [] => Ok(None),
            _ if has_exact_null()? => Ok(None),
            [only] => Ok(Some(only)),
            _ => {
                Err(DecodeError::new("two fields fit the transform's path, and neither has its exact name").under(name))
            }
        }
    }

    /// Without the wrapping that Avro's JSON gives a union's value, as in `{"string": "a"}`.
    fn unwrapped(self, step: &Step) -> Self {
        let (Self::Json(text), Some(column), true) = (self, &step.column, self.is_record()) else { return self };
        let is_wrapping = |key: &str| match &column.ty {
            Type::Record(fields) if fields.iter().any(|field| field.name == key) => false,
            Type::Union(members) => members.iter().any(|member| is_tag(member, key)),
            _ => is_tag(column, key),
        };
        let mut entries = Vec::new();
        match (for_each_entry(text, is_wrapping, |is_wrapping, value| entries.push((is_wrapping, value))), &entries[..])
        {
            (Ok(()), [(true, value)]) if !matches!(column.ty, Type::Map(_)) || value.starts_with('{') => {
                Self::Json(value)
            }
            _ => self,
        }
    }
}
