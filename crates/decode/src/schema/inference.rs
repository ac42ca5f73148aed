//! Works out which fields a record type needs, and of which types, to hold records that have no schema.
//!
//! The readers never wait for this. They only report a record that does not fit, and it is then looked at again here.

use std::collections::BTreeSet;

use tributary_base::Reason;
use tributary_hudi::schema::{DELETE_MARKER, Field, GENERATED_NAMESPACE, META_COLUMNS, TimeUnit, Type, child_path};

use super::plain_types::{PlainValue, TextRules};
use super::proposal::named;
use crate::error::DecodeError;
use crate::fields::drops::{Dropped, Drops};
use crate::fields::names::{Match, Names, has_same_letters};
use crate::fields::spelling::new_column;
use crate::halt::Halt;
use crate::json::syntax::{entries_of, is_blank, items_of};
use crate::settings::formats::{Notation, Timestamps};
use crate::settings::wanted::Wanted;

/// An object within a record may have this many different keys, over all records.
const MAX_NESTED_FIELDS: usize = 250;
/// A record may have this many, counted at every depth.
const MAX_FIELDS: usize = 2_000;
/// With its record and its value, that is as deep as a schema may be.
const MAX_DEPTH: usize = 30;
const MAX_NAME_BYTES: usize = 250;

/// In a query's input, it stands for the contents of an empty list or object. No JSON value has this type there, so
/// its column takes only nulls.
pub(crate) const UNTYPED: Type = Type::Date;

/// The settings of an inference. The dotted paths among them match in any spelling.
#[derive(Clone, Default)]
pub(crate) struct InferenceRules {
    pub(crate) notation: Notation,
    pub(crate) timestamps: Timestamps,
    pub(crate) drops: Drops,
    /// The columns that a record's own fields do not fill.
    pub(crate) unread: Vec<String>,
    /// The columns that keep their types, although their records may get more fields.
    pub(crate) declared: Vec<String>,
    /// The fields that are spelled in keys and paths, where a timestamp would not be as it was sent.
    pub(crate) spelled: Vec<String>,
    /// The ordering fields, which one stray value must not turn into text.
    pub(crate) ordering: Vec<String>,
    /// Whether the table's version allows a timestamp without a zone.
    pub(crate) has_local_timestamps: bool,
    /// The longs that cannot become doubles.
    pub(crate) exact_longs: BTreeSet<String>,
    /// It is true for the input of a query, in which text stays text.
    pub(crate) is_for_query: bool,
}

/// Grows a record type by one record after another.
pub(crate) struct Inference<'a> {
    rules: &'a InferenceRules,
    /// The fields as they were at the start. Their values are stored, so only a wider type may follow.
    settled: &'a [Field],
    fields: Vec<Field>,
    /// The paths of the longs in which a record so far has had a value that a double would round.
    large: BTreeSet<String>,
    /// The paths of the fields in which a record so far has had a value that is not text, or whose type was stated.
    not_text: BTreeSet<String>,
}

/// Where a value lies within its record.
#[derive(Clone)]
struct Place<'a> {
    path: String,
    depth: usize,
    /// The type that the value's column had at the start, if it had one.
    settled: Option<&'a Type>,
    wanted: &'a Wanted,
    drops: Drops,
    is_declared: bool,
}

/// The types that a record's envelope states for some of its fields.
pub(crate) type StatedTypes = [(String, Type)];

impl<'a> Inference<'a> {
    pub(crate) fn new(settled: &'a [Field], rules: &'a InferenceRules) -> Self {
        Self { rules, settled, fields: settled.to_vec(), large: BTreeSet::new(), not_text: BTreeSet::new() }
    }

    /// Grows the fields so that they hold the `wanted` parts of a JSON object, and returns whether they had to. After an
    /// error they are as they were.
    pub(crate) fn add(&mut self, record: &str, wanted: &Wanted, stated: &StatedTypes) -> Result<bool, Halt> {
        let (settled, drops) = (Type::Record(self.settled.to_vec()), self.rules.drops.clone());
        let root = Place { path: String::new(), depth: 0, settled: Some(&settled), wanted, drops, is_declared: false };
        let mut fields = self.fields.clone();
        self.add_object(&mut fields, record, &root, stated)?;
        if fields == self.fields {
            return Ok(false);
        }
        if count_fields(&fields) > MAX_FIELDS.max(count_fields(&self.fields)) {
            return Err(self.too_many_fields("the records have", MAX_FIELDS));
        }
        self.fields = fields;
        Ok(true)
    }

    /// Replaces the fields with more that are known from elsewhere.
    pub(crate) fn extend_to(&mut self, fields: Vec<Field>) {
        self.fields = fields;
    }

    pub(crate) fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn add_object(
        &mut self,
        fields: &mut Vec<Field>,
        object: &str,
        place: &Place,
        stated: &StatedTypes,
    ) -> Result<(), Halt> {
        let entries = entries_of(object)?;
        let names: Vec<&str> = entries.iter().map(|(name, _)| name.as_str()).collect();
        let is_declared =
            |column: &Field| place.is_declared || (place.depth == 0 && self.rules.declared.contains(&column.name));
        for ((name, value), column) in entries.iter().zip(columns_of(&entries, fields, is_declared)?) {
            let Some(within) = self.place_of_field(place, name, column.map(|index| (index, &fields[index])), fields)
            else {
                continue;
            };
            let added = match column {
                Some(index) => self.add_value(&mut fields[index].ty, value, &within),
                None if self.waits(value) => continue,
                None => match new_column(name, Type::String, fields, &names) {
                    Ok(field) => self.with_type(field, name, value, within, stated).map(|field| fields.extend(field)),
                    Err(error) => Err(error.into()),
                },
            };
            added.map_err(|halt| halt.under(name))?;
            if place.depth > 0 && column.is_none() && fields.len() > MAX_NESTED_FIELDS {
                return Err(self.too_many_fields(&format!("`{}` has", place.path), MAX_NESTED_FIELDS));
            }
        }
        Ok(())
    }

    /// Returns `None` for a field that is not read.
    fn place_of_field<'p>(
        &self,
        parent: &Place<'p>,
        name: &str,
        column: Option<(usize, &Field)>,
        siblings: &[Field],
    ) -> Option<Place<'p>> {
        let (own_name, aliases) = column.map_or((name, &[][..]), |(_, field)| (&field.name, &field.aliases));
        let is_among = |columns: &[String]| parent.depth == 0 && columns.iter().any(|it| it == own_name);
        let is_hudis = parent.depth == 0 && (name == DELETE_MARKER || META_COLUMNS.contains(&name));
        let is_sibling = |other: &str| siblings.iter().any(|sibling| sibling.name == other);
        let Dropped::Within(drops) = parent.drops.of_field(own_name, aliases, is_sibling) else { return None };
        if is_hudis || is_among(&self.rules.unread) {
            return None;
        }
        Some(Place {
            path: child_path(&parent.path, own_name),
            depth: parent.depth + 1,
            settled: column.and_then(|(index, _)| Some(&parent.settled?.children().get(index)?.ty)),
            wanted: parent.wanted.within(name).or_else(|| parent.wanted.within(own_name))?,
            drops,
            is_declared: parent.is_declared || is_among(&self.rules.declared),
        })
    }

    /// Tells whether a field with this value gets no column yet. A query must see an empty list or object at once.
    fn waits(&self, value: &str) -> bool {
        if self.rules.is_for_query { value == "null" } else { is_blank(value) }
    }

    /// Gives a new column, which is for the field `name`, the type of its first value.
    fn with_type(
        &mut self,
        field: Field,
        name: &str,
        value: &str,
        place: Place,
        stated: &StatedTypes,
    ) -> Result<Option<Field>, Halt> {
        if field.name.len() > MAX_NAME_BYTES {
            return Err(DecodeError::new(format!("a name is longer than the limit of {MAX_NAME_BYTES} bytes")).into());
        }
        let place =
            Place { path: format!("{}{}", place.path.strip_suffix(name).unwrap_or_default(), field.name), ..place };
        let ty = match stated.iter().find(|(stated, _)| stated == name) {
            Some((_, ty)) => {
                self.not_text.insert(place.path.clone());
                Some(ty.clone())
            }
            None => self.type_of(value, &place)?,
        };
        Ok(ty.map(|ty| named(&type_name(&place), Field { ty, ..field })))
    }

    /// Returns `None` for a value that does not show its type yet.
    fn type_of(&mut self, value: &str, place: &Place) -> Result<Option<Type>, Halt> {
        require_within_depth(place)?;
        if value == "null" {
            Ok(None)
        } else if value.starts_with('{') {
            let mut fields = Vec::new();
            self.add_object(&mut fields, value, place, &[])?;
            if fields.is_empty() && self.rules.is_for_query {
                fields.push(Field::new("_", UNTYPED, true));
            }
            Ok((!fields.is_empty()).then_some(Type::Record(fields)))
        } else if value.starts_with('[') {
            let (place, mut element) = (place.of_element(), None);
            for item in items_of(value)? {
                match &mut element {
                    Some(ty) => self.add_value(ty, item, &place)?,
                    None => element = self.type_of(item, &place)?,
                }
            }
            let element = element.or(self.rules.is_for_query.then_some(UNTYPED));
            Ok(element.map(|ty| Type::List(named(&type_name(&place), Field::new("element", ty, true)).into())))
        } else if self.rules.timestamps.names(&place.path) && !self.rules.is_for_query {
            Ok(Some(Type::Timestamp { unit: TimeUnit::Micros, local: false }))
        } else {
            let plain = self.plain_value(value, place)?;
            self.note(&plain, place);
            Ok(Some(plain.ty))
        }
    }

    fn add_value(&mut self, ty: &mut Type, value: &str, place: &Place) -> Result<(), Halt> {
        match (value.as_bytes().first(), ty) {
            (Some(b'n'), _) | (_, Type::Union(_)) => Ok(()),
            (_, ty) if self.rules.is_for_query && *ty == UNTYPED => {
                *ty = self.type_of(value, &Place { settled: None, ..place.clone() })?.unwrap_or(UNTYPED);
                Ok(())
            }
            (Some(b'{'), Type::Record(fields)) => self.add_object(fields, value, place, &[]),
            (Some(b'{'), Type::Map(inner)) => {
                let place = place.of_element();
                entries_of(value)?.iter().try_for_each(|(_, item)| self.add_value(&mut inner.ty, item, &place))
            }
            (Some(b'['), Type::List(inner)) => {
                let place = place.of_element();
                items_of(value)?.iter().try_for_each(|item| self.add_value(&mut inner.ty, item, &place))
            }
            _ if place.is_declared && place.settled.is_some() => Ok(()),
            (Some(b'{'), ty) => Err(conflict(ty, "an object")),
            (Some(b'['), ty) => Err(conflict(ty, "an array")),
            (_, Type::Timestamp { .. }) if self.rules.timestamps.names(&place.path) => Ok(()),
            (_, ty) => self.add_plain_value(ty, value, place),
        }
    }

    fn add_plain_value(&mut self, ty: &mut Type, value: &str, place: &Place) -> Result<(), Halt> {
        let plain = match self.plain_value(value, place) {
            // Any cell will do for a column of strings.
            Err(_) if *ty == Type::String && value.starts_with('"') => return Ok(()),
            plain => plain?,
        };
        let (path, is_new) = (&place.path, place.settled.is_none());
        let orders = is_among(&self.rules.ordering, path);
        let is_fixed =
            !is_new && (orders || is_among(&self.rules.spelled, path) || self.rules.exact_longs.contains(path));
        // A column that no row has yet can still become one of strings, if that keeps every value so far as it was sent.
        let may_become_text =
            is_new && !orders && plain.is_text && !self.not_text.contains(path) && !ty.arrow().is_nested();
        let joined = match plain.joined_with(ty, !is_fixed && !self.large.contains(path)) {
            _ if self.rules.is_for_query && plain.is_text && *ty != Type::String => None,
            _ if may_become_text && plain.ty != *ty && !is_number(&plain.ty) => Some(Type::String),
            Some(_)
                if is_new
                    && matches!(
                        (&*ty, &plain.ty),
                        (Type::Timestamp { .. }, Type::Timestamp { unit: TimeUnit::Nanos, .. })
                    ) =>
            {
                Some(plain.ty.clone())
            }
            Some(wider) if is_fixed && wider != *ty && wider != Type::Long => None,
            joined => joined.or(may_become_text.then_some(Type::String)),
        };
        *ty = joined.ok_or_else(|| conflict(ty, &plain.described()))?;
        self.note(&plain, place);
        Ok(())
    }

    fn plain_value(&self, value: &str, place: &Place) -> Result<PlainValue, DecodeError> {
        let InferenceRules { notation, timestamps, spelled, ordering, is_for_query, .. } = self.rules;
        let rules = TextRules {
            notation: if *is_for_query { Notation::Typed } else { *notation },
            finds_times: !is_for_query,
            has_zone: timestamps.usual.zone.is_some(),
            keeps_nanos: is_among(ordering, &place.path),
        };
        let mut plain = PlainValue::of(value, rules)?;
        if place.settled.is_some() {
            return Ok(plain);
        }
        // As doubles, the keys 1.1 and 1.10 would be one.
        let is_spelled_otherwise =
            matches!(plain.ty, Type::Timestamp { .. }) || (plain.is_text && plain.ty == Type::Double);
        if is_among(spelled, &place.path) && is_spelled_otherwise {
            plain.ty = Type::String;
        } else if is_among(ordering, &place.path) && plain.ty == Type::String {
            plain = plain.in_its_order(self.rules.has_local_timestamps)?;
        }
        Ok(plain)
    }

    fn note(&mut self, value: &PlainValue, place: &Place) {
        for (paths, applies) in [(&mut self.large, value.is_large), (&mut self.not_text, !value.is_text)] {
            if applies && !paths.contains(&place.path) {
                paths.insert(place.path.clone());
            }
        }
    }

    fn too_many_fields(&self, subject: &str, limit: usize) -> Halt {
        let remedy = if self.rules.is_for_query {
            "name only the keys that the query needs, or read the object as text with json_extract(_value, '$.NAME')"
        } else {
            "declare the object as a map or a string in schema.avro. If it is a column already, name it in \
             transform.drop, and copy it to a new column with transform.set"
        };
        Halt::Stall(Reason::SchemaIncompatible.because(format_args!(
            "{subject} more than {limit} different fields, as an object that is keyed by ids does: {remedy}"
        )))
    }
}

impl Place<'_> {
    fn of_element(&self) -> Self {
        let settled = self.settled.and_then(|ty| Some(&ty.children().first()?.ty));
        Self { depth: self.depth + 1, settled, ..self.clone() }
    }
}

/// Returns the column that each entry fills, as the readers decide it. An entry whose column a better match has taken
/// gets none, and so will get one of its own.
fn columns_of(
    entries: &[(String, &str)],
    fields: &[Field],
    is_declared: impl Fn(&Field) -> bool,
) -> Result<Vec<Option<usize>>, DecodeError> {
    let names = Names::new(fields, &[]);
    let mut by_rank: Vec<(u8, usize, Option<usize>)> = Vec::new();
    let mut seen = BTreeSet::new();
    for (entry, (name, _)) in entries.iter().enumerate() {
        if !seen.insert(name) {
            return Err(DecodeError::new("the field appears twice").under(name));
        }
        by_rank.push(match names.look_up(name) {
            Match::Exact(column) => (0, entry, Some(column)),
            Match::Inexact(column) if !is_declared(&fields[column]) && names.has_further_signs(name) => {
                (2, entry, None)
            }
            found => (if names.is_alias(name) { 1 } else { 2 }, entry, found.column()),
        });
    }
    by_rank.sort_unstable();
    let mut taken = BTreeSet::new();
    let mut columns = vec![None; entries.len()];
    for (_, entry, column) in by_rank {
        columns[entry] = column.filter(|column| taken.insert(*column));
    }
    Ok(columns)
}

fn require_within_depth(place: &Place) -> Result<(), DecodeError> {
    if place.depth > MAX_DEPTH {
        return Err(DecodeError::new(format!("it is nested past the limit of {MAX_DEPTH} levels")));
    }
    Ok(())
}

fn type_name(place: &Place) -> String {
    format!("{GENERATED_NAMESPACE}.{}", place.path)
}

fn is_among(paths: &[String], path: &str) -> bool {
    paths.iter().any(|known| has_same_letters(known, path))
}

fn is_number(ty: &Type) -> bool {
    matches!(ty, Type::Long | Type::Double)
}

fn count_fields(fields: &[Field]) -> usize {
    fields.iter().map(|field| 1 + count_fields(field.ty.fields_within())).sum()
}

fn conflict(column: &Type, found: &str) -> Halt {
    DecodeError::new(format!("its column has the type {column}, and this value is {found}")).into()
}
