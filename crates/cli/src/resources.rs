//! Tables, writers and sets on the cluster, as a command names them.

use anyhow::{Result, bail, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use tributary_api::{HudiTable, StreamWriter};

use crate::kubectl::{Kubectl, TABLES, WRITERS, is_name};

pub enum Resource {
    Table(Box<HudiTable>),
    Writer(Box<StreamWriter>),
}

/// An argument of the form `NAME`, `table/NAME`, `writer/NAME` or `set/NAME`. Each of kubectl's names for a kind works too.
pub struct Named<'a> {
    pub may_be_table: bool,
    pub may_be_writer: bool,
    pub may_be_set: bool,
    pub name: &'a str,
}

impl<'a> Named<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let (kind, name) = text.trim().split_once('/').unwrap_or(("", text.trim()));
        ensure!(is_name(name), "InvalidSpec: {name:?} is not a resource's name");
        let (may_be_table, may_be_writer, may_be_set) =
            match kind.to_lowercase().trim_end_matches(".tributary.dev").trim_end_matches('s') {
                "" if kind.is_empty() => (true, true, true),
                "table" | "huditable" | "ht" => (true, false, false),
                "writer" | "streamwriter" | "sw" => (false, true, false),
                "set" | "tableset" | "tset" => (false, false, true),
                _ => bail!("InvalidSpec: {kind:?} is none of table, writer and set"),
            };
        Ok(Self { may_be_table, may_be_writer, may_be_set, name })
    }

    /// Reads the one table or writer that it names.
    pub fn find(&self, kubectl: &Kubectl) -> Result<Resource> {
        let name = self.name;
        ensure!(
            self.may_be_table || self.may_be_writer,
            "InvalidSpec: name one of the set's tables, or for all of them set spec.table.suspend in the TableSet"
        );
        let mut found = Vec::new();
        if self.may_be_table {
            found.extend(kubectl.select(TABLES, "metadata.name", name)?.into_iter().map(Resource::Table));
        }
        if self.may_be_writer {
            found.extend(kubectl.select(WRITERS, "metadata.name", name)?.into_iter().map(Resource::Writer));
        }
        ensure!(found.len() < 2, "InvalidSpec: {name} is both a table and a writer: say table/{name} or writer/{name}");
        found.pop().ok_or_else(|| self.not_found())
    }

    pub fn not_found(&self) -> anyhow::Error {
        let kinds = match (self.may_be_table, self.may_be_writer) {
            (true, true) => "HudiTable or StreamWriter",
            (true, false) => "HudiTable",
            (false, true) => "StreamWriter",
            (false, false) => "TableSet",
        };
        anyhow::anyhow!("NotFound: there is no {kinds} {}", self.name)
    }
}

impl Resource {
    pub fn kind(&self) -> &'static str {
        if matches!(self, Self::Table(_)) { "HudiTable" } else { "StreamWriter" }
    }

    pub fn metadata(&self) -> &ObjectMeta {
        match self {
            Self::Table(table) => &table.metadata,
            Self::Writer(writer) => &writer.metadata,
        }
    }

    /// Returns a condition, unless status describes an earlier spec.
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        let conditions = match self {
            Self::Table(table) => &table.status.as_ref()?.conditions,
            Self::Writer(writer) => &writer.status.as_ref()?.conditions,
        };
        conditions.iter().find(|it| it.type_ == kind && it.observed_generation == self.metadata().generation)
    }

    pub fn is(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition.status == "True")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_kubectls_names_for_a_kind() {
        let parse = |text| Named::parse(text).map(|it| (it.may_be_table, it.may_be_writer, it.name)).ok();
        assert_eq!(parse("web "), Some((true, true, "web")));
        assert_eq!(parse("HudiTables.tributary.dev/a.b"), Some((true, false, "a.b")));
        assert_eq!(parse("sw/web"), Some((false, true, "web")));
        for wrong in ["", "pod/web", "s/web", "table/", "--all", "a,b"] {
            assert_eq!(parse(wrong), None, "{wrong}");
        }
    }
}
