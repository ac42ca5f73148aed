//! From a `HudiTable`'s `catalogs` to their clients.

use tokio_util::sync::CancellationToken;
use tributary_api::{self as api, HudiTableSpec};
use tributary_base::{Host, Result};
use tributary_ledger::CopyFormat;
use tributary_maintenance::Keeper;
use tributary_publish::{Catalog, CatalogSync, Glue, HiveMetastore, Progress, Target};
use tributary_storage::config::checked_endpoint;

use crate::commons::Commons;
use crate::config::{hudi_name, invalid};
use crate::stores::Stores;

/// Makes the sync of a table's catalogs. It connects to nothing until it is run.
pub(crate) fn sync(
    name: &str,
    spec: &HudiTableSpec,
    stores: &Stores,
    host: Host,
    commons: Option<&Commons>,
) -> Result<CatalogSync> {
    let storage = stores.table()?;
    let target = |catalog: &api::Catalog| {
        let uses_s3a = catalog.hive.as_ref().is_some_and(|hive| hive.use_s3a == Some(true));
        let location = match storage.location().strip_prefix("s3://") {
            Some(rest) if uses_s3a => format!("s3a://{rest}"),
            _ => storage.location().to_owned(),
        };
        let table = catalog.table.clone().unwrap_or_else(|| hudi_name(name));
        Target {
            name: catalog.name.clone(),
            catalog: client(catalog, stores, commons),
            database: catalog.database.clone(),
            iceberg_table: catalog.iceberg_table.clone().unwrap_or_else(|| format!("{table}_iceberg")),
            table,
            location,
            properties: catalog.properties.clone(),
        }
    };
    let targets = spec.catalogs.iter().map(target).collect();
    Ok(CatalogSync::new(storage, targets, host))
}

/// Runs the keeper, and for as long keeps the catalogs in step with its table.
pub(crate) async fn run_beside(catalogs: &CatalogSync, keeper: Keeper, shutdown: CancellationToken) {
    let status = keeper.status();
    let progress = || {
        let status = status.borrow();
        let iceberg_version = status.copies.get(&CopyFormat::Iceberg).and_then(|copy| Some(copy.latest?.number));
        Some(Progress { ledger: status.ledger.clone()?, iceberg_version })
    };
    tokio::select! {
        () = keeper.run(shutdown) => {}
        never = catalogs.follow(progress) => match never {},
    }
}

pub(crate) fn check(spec: &HudiTableSpec) -> Result<()> {
    for glue in spec.catalogs.iter().filter_map(|catalog| catalog.glue.as_ref()) {
        glue_endpoint(glue)?;
    }
    Ok(())
}

fn client(catalog: &api::Catalog, stores: &Stores, commons: Option<&Commons>) -> Result<Box<dyn Catalog>> {
    let Some(glue) = &catalog.glue else {
        let address = catalog.hive.as_ref().and_then(|hive| hive.uri.strip_prefix("thrift://"));
        let address = address.ok_or_else(|| invalid("a catalog needs hive.uri or glue"))?;
        return Ok(Box::new(HiveMetastore { address: address.into() }));
    };
    let endpoint = glue_endpoint(glue)?;
    let make = || stores.table_config.aws_client(&endpoint);
    let (http, credentials) = match commons {
        Some(commons) => commons.aws.get((stores.settings.clone(), endpoint.clone()), |_| make())?,
        None => make()?,
    };
    Ok(Box::new(Glue { http, endpoint, region: glue.region.clone(), catalog_id: glue.catalog_id.clone(), credentials }))
}

fn glue_endpoint(glue: &api::GlueCatalog) -> Result<String> {
    let domain = if glue.region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    let usual = format!("https://glue.{}.{domain}", glue.region);
    checked_endpoint("a catalog's glue.endpoint", glue.endpoint.as_deref().unwrap_or(&usual))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn glues_endpoint_is_its_regions_unless_one_is_given() {
        let endpoint = |fields: &str| glue_endpoint(&serde_yaml::from_str(fields).unwrap());
        assert_eq!(endpoint("{region: eu-west-1}").unwrap(), "https://glue.eu-west-1.amazonaws.com");
        assert_eq!(endpoint("{region: cn-north-1}").unwrap(), "https://glue.cn-north-1.amazonaws.com.cn");
        assert_eq!(endpoint("{region: a, endpoint: 'http://127.0.0.1:1/'}").unwrap(), "http://127.0.0.1:1");
        assert!(endpoint("{region: a, endpoint: 'http://a b'}").unwrap_err().message.contains("glue.endpoint"));
    }
}
