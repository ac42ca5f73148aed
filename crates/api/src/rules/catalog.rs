//! The rules of a `HudiTable`'s `catalogs`.

use super::table::is_endpoint;
use super::{Rule, all_differ};
use crate::{GlueCatalog, HudiTableSpec};

pub const HIVE_URI: &str = "a catalog's hive.uri must be thrift://HOST:PORT";

pub const RULES: &[Rule<HudiTableSpec>] = &[
    Rule {
        message: "catalogs need different names",
        cel: "!has(self.catalogs) || self.catalogs.all(a, self.catalogs.exists_one(b, a.name == b.name))",
        holds: |spec| all_differ(spec.catalogs.iter().map(|catalog| &catalog.name)),
    },
    Rule {
        message: "a catalog takes exactly one of hive and glue",
        cel: "!has(self.catalogs) || self.catalogs.all(it, has(it.hive) != has(it.glue))",
        holds: |spec| spec.catalogs.iter().all(|catalog| catalog.hive.is_some() != catalog.glue.is_some()),
    },
    Rule {
        message: "a catalog's database and table take only lower-case letters, digits and '_'",
        cel: "!has(self.catalogs) || self.catalogs.all(it, \
              it.database.matches('^[a-z0-9_]+$') && (!has(it.table) || it.table.matches('^[a-z0-9_]+$')))",
        holds: |spec| {
            let names = spec.catalogs.iter().flat_map(|catalog| catalog.table.iter().chain([&catalog.database]));
            names.flat_map(|name| name.bytes()).all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        },
    },
    Rule {
        message: HIVE_URI,
        cel: "!has(self.catalogs) || self.catalogs.all(it, \
              !has(it.hive) || it.hive.uri.matches('^thrift://[a-zA-Z0-9._-]+:[0-9]{1,5}$'))",
        holds: |spec| spec.catalogs.iter().flat_map(|catalog| &catalog.hive).all(|hive| hive.address().is_some()),
    },
    Rule {
        message: "a Glue catalog needs an s3:// location, whose credentials it uses",
        cel: "!has(self.catalogs) || self.location.startsWith('s3://') || self.catalogs.all(it, !has(it.glue))",
        holds: |spec| spec.location.starts_with("s3://") || glues(spec).next().is_none(),
    },
    Rule {
        message: "a catalog's glue.region must be a name such as us-east-1",
        cel: "!has(self.catalogs) || self.catalogs.all(it, !has(it.glue) || it.glue.region.matches('^[a-z0-9-]+$'))",
        holds: |spec| {
            glues(spec)
                .flat_map(|glue| glue.region.bytes())
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        },
    },
    Rule {
        message: "a catalog's glue.endpoint must be an http:// or https:// URL, without a user or password",
        cel: "!has(self.catalogs) || self.catalogs.all(it, \
              !it.?glue.?endpoint.hasValue() || it.glue.endpoint.matches('^https?://[^@]+$'))",
        holds: |spec| glues(spec).filter_map(|glue| glue.endpoint.as_deref()).all(is_endpoint),
    },
];

fn glues(spec: &HudiTableSpec) -> impl Iterator<Item = &GlueCatalog> {
    spec.catalogs.iter().flat_map(|catalog| &catalog.glue)
}
