//! Registers the table in the catalogs that query engines read.

mod collisions;
mod entry;
mod glue;
mod hive;
mod register;
mod sync;
mod target;
mod thrift;
mod types;

pub use self::entry::{Column, Entry, Found, Partition};
pub use self::glue::Glue;
pub use self::hive::HiveMetastore;
pub use self::sync::{CatalogStatus, CatalogSync};
pub use self::target::{Catalog, Target};
