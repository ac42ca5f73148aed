//! Gives a location its first ledger: a new table's, an adopted table's, or one rebuilt for a table that lost its own.

use object_store::PutMode;
use tributary_base::{Host, Reason, Result};
use tributary_hudi::archive;
use tributary_hudi::properties::Properties;
use tributary_hudi::timeline::Timeline;
use tributary_ledger::{Definition, Ledger, NewTable, TableSpec, adopted_ledger, new_ledger};
use tributary_storage::Storage;

use crate::adopt::examine;
use crate::ledger_file::{self, LedgerFile, read_ledger};
use crate::own_commits::latest_commit;
use crate::probe::probe;
use crate::properties::write_without_metadata_table;
use crate::rebuild;

struct FirstLedger {
    ledger: Ledger,
    /// The properties that an adopted table is to have.
    properties: Option<Properties>,
}

/// Makes sure that the location has a ledger. It writes nothing where there is somebody else's data.
pub async fn ensure_ledger(storage: &Storage, spec: &TableSpec, host: &Host) -> Result<()> {
    if read_ledger(storage).await?.is_some() {
        return Ok(());
    }
    let first = match Properties::read(storage).await? {
        Some(properties) => for_existing_table(storage, &properties, spec, host).await,
        None => for_new_table(storage, spec, host).await,
    };
    // What was found may be the work of another keeper, which always writes the ledger first.
    let condition = match ledger_file::find(storage).await? {
        LedgerFile::Whole(_) => return Ok(()),
        LedgerFile::CutShort(version) => PutMode::Update(version),
        LedgerFile::Missing => PutMode::Create,
    };
    let FirstLedger { ledger, properties } = first?;
    probe(storage, host).await?;
    if let Some(properties) = properties {
        write_without_metadata_table(storage, &properties).await?;
    }
    ledger_file::write(storage, &ledger, condition).await.map(drop)
}

async fn for_new_table(storage: &Storage, spec: &TableSpec, host: &Host) -> Result<FirstLedger> {
    if spec.adoption.is_some() {
        let location = storage.location();
        return Err(Reason::InvalidSpec.because(format_args!("there is no Hudi table at {location} to adopt")));
    }
    require_empty(storage).await?;
    let ledger = new_ledger(new_table(spec.define()?, spec, host), host.clock.now_millis())?;
    Ok(FirstLedger { ledger, properties: None })
}

async fn for_existing_table(
    storage: &Storage,
    properties: &Properties,
    spec: &TableSpec,
    host: &Host,
) -> Result<FirstLedger> {
    if let Ok(version) = properties.version()
        && let Some(latest) = latest_commit(storage, &Timeline::load(storage, version).await?).await?
    {
        let timeline = archive::timeline_after_archive(storage, version).await?;
        let ledger = rebuild::from_commit(storage, &timeline, latest, &spec.owner, host).await?;
        return Ok(FirstLedger { ledger, properties: None });
    }
    let Some(adoption) = &spec.adoption else {
        let location = storage.location();
        let why = format!("{location} holds a Hudi table made by another tool: set spec.adopt to take it over");
        return Err(Reason::ForeignTable.because(why));
    };
    let table = examine(storage, spec, adoption, host).await?;
    let mut ledger = adopted_ledger(new_table(table.definition, spec, host), table.last_time, host.clock.now_millis())?;
    ledger.other_engines.streamer = table.streamer;
    Ok(FirstLedger { ledger, properties: Some(table.properties) })
}

fn new_table(definition: Definition, spec: &TableSpec, host: &Host) -> NewTable {
    NewTable { table_id: host.unique_id(), owner: spec.owner.clone(), definition }
}

async fn require_empty(storage: &Storage) -> Result<()> {
    // Our own folder is left by a creation that failed, and lost+found comes with a new volume.
    const HARMLESS: [&str; 3] = [".hoodie", ".hoodie/.aux", "lost+found"];
    for folder in ["", ".hoodie"] {
        let listing = storage.list_folder(folder).await?;
        let files = listing.objects.iter().map(|object| &object.location);
        let mut names = files.chain(&listing.common_prefixes).map(|path| storage.relative(path));
        if let Some(name) = names.find(|name| !name.is_empty() && !HARMLESS.contains(name)) {
            let location = storage.location();
            return Err(Reason::ForeignTable.because(format_args!("{location} is not empty: it holds {name}")));
        }
    }
    Ok(())
}
