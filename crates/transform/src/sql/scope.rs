//! The names that one `SELECT` can use.

use datafusion_sql::sqlparser::ast::{Expr, Ident, Select, TableFactor};

use super::names::{aliases_of, metadata_at, names_in, path_of};
use super::syntax::{RECORDS, relations_of, unnested};

pub(super) struct Scope {
    pub(super) reads_records: bool,
    /// The names of its relations, which may stand before a column's.
    qualifiers: Vec<String>,
    /// The name of the relation that its `FROM` starts with.
    first_relation: Option<String>,
    /// The columns that its `FROM` makes with `unnest`.
    pub(super) elements: Vec<String>,
    /// Those of the `elements` whose lists are plain paths, each with that path.
    pub(super) lists: Vec<(String, Vec<Ident>)>,
    /// The names that it gives to values which are not made from a field of that name.
    pub(super) new_names: Vec<String>,
}

impl Scope {
    /// Returns the path in a record that a path of the query stands for, unless it leads into a computed value.
    pub(super) fn in_record(&self, path: &[Ident]) -> Option<Vec<String>> {
        let mut names: Vec<String> = path.iter().map(|part| part.value.clone()).collect();
        // A list may lie within an element of an earlier one.
        for (element, list) in self.lists.iter().rev() {
            if names[0] == *element {
                let list = self.unqualified(list).iter().map(|part| part.value.clone());
                names.splice(..1, list);
            }
        }
        (self.reads_records && !self.elements.contains(&names[0]) && metadata_at(&names) == Ok(None)).then_some(names)
    }

    pub(super) fn unqualified<'a>(&self, path: &'a [Ident]) -> &'a [Ident] {
        match path {
            [first, rest @ ..]
                if !rest.is_empty() && self.qualifiers.iter().any(|it| it.eq_ignore_ascii_case(&first.value)) =>
            {
                rest
            }
            _ => path,
        }
    }

    pub(super) fn is_first_relation(&self, name: &str) -> bool {
        self.first_relation.as_ref().is_some_and(|first| first.eq_ignore_ascii_case(name.trim_matches('"')))
    }

    pub(super) fn of(select: &Select) -> Self {
        let (first, others) = relations_of(&select.from).unwrap_or_default();
        let lists: Vec<_> = others.into_iter().filter_map(unnested).collect();
        let mut qualifiers: Vec<String> = lists.iter().filter_map(|list| list.relation.map(str::to_owned)).collect();
        let first_relation = match first {
            Some(TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. }) => {
                Some(alias.name.value.clone())
            }
            Some(TableFactor::Table { name, .. }) => Some(name.to_string()),
            _ => None,
        };
        qualifiers.extend(first_relation.clone());
        let is_new =
            |(alias, value): &(&str, &Expr)| !names_in(*value).iter().any(|name| name.eq_ignore_ascii_case(alias));
        Self {
            reads_records: reads_records(select),
            qualifiers,
            first_relation,
            elements: lists.iter().map(|list| list.column.to_owned()).collect(),
            lists: lists.iter().filter_map(|list| Some((list.column.to_owned(), path_of(list.list)?))).collect(),
            new_names: aliases_of(select).filter(is_new).map(|(alias, _)| alias.to_owned()).collect(),
        }
    }
}

pub(super) fn reads_records(select: &Select) -> bool {
    let first = select.from.first().map(|table| &table.relation);
    matches!(first, Some(TableFactor::Table { name, .. }) if name.to_string().trim_matches('"').eq_ignore_ascii_case(RECORDS))
}
