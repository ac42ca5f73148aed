//! The catalogs in which query engines find a table.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One catalog in which the keeper registers the table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Catalog {
    /// Names this entry in status and metrics.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// A Hive metastore. Exactly one of hive and glue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hive: Option<HiveCatalog>,
    /// AWS Glue, reached with storage.credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub glue: Option<GlueCatalog>,
    /// It is created if it is missing.
    #[schemars(length(min = 1, max = 128))]
    pub database: String,
    /// Default: the resource's name, with `_` for `-` and `.`. MergeOnRead adds tables that end in `_ro` and `_rt`.
    #[schemars(length(min = 1, max = 125))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// Set on the catalog's table. Properties that others have set are kept.
    #[schemars(extend("maxProperties" = 64))]
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: BTreeMap<String, String>,
}

/// How to reach a Hive metastore.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HiveCatalog {
    /// `thrift://HOST:PORT`, without TLS or Kerberos.
    #[schemars(length(max = 300))]
    pub uri: String,
    /// Registers an `s3://` location as `s3a://`, for a metastore that knows only that scheme.
    #[serde(rename = "useS3a", skip_serializing_if = "Option::is_none")]
    pub use_s3a: Option<bool>,
}

/// How to reach AWS Glue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GlueCatalog {
    /// The catalog's AWS region.
    #[schemars(length(min = 1, max = 64))]
    pub region: String,
    /// The AWS account that owns the catalog, in quotes. Default: the caller's.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub catalog_id: Option<String>,
    /// A URL in place of the region's own, such as a VPC endpoint's.
    #[schemars(length(max = 1024))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
}
