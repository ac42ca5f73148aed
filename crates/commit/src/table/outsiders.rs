//! Other engines know nothing of the ledger. Where one has made committing unsafe, we stall with the reason.

use tributary_hudi::properties::Properties;
use tributary_hudi::timeline::{Action, Instant};
use tributary_hudi::{committed_schema, properties};

use super::Table;
use crate::{Problem, Reason, Result, write};

fn outsider(what: impl std::fmt::Display) -> Problem {
    Reason::ExternalWriter.because(what)
}

impl Table {
    /// Syncs, brings the timeline up to date, and fails if another engine is writing or has changed the table.
    pub async fn check_outsiders(&mut self) -> Result<()> {
        self.sync().await?;
        loop {
            self.refresh_view().await?;
            let stranger = self.pending_stranger().await?;
            let Some(Instant { time, action, .. }) = stranger else { break };
            // It may be one of ours that began after the ledger was read, and has ended since.
            let sequence = self.ledger.sequence;
            self.sync().await?;
            if self.ledger.sequence == sequence {
                return Err(outsider(format_args!("another engine's {action} {time} is unfinished")));
            }
        }
        self.check_properties().await?;
        self.check_schema().await
    }

    async fn pending_stranger(&self) -> Result<Option<Instant>> {
        let is_ours = |time| self.ledger.pending.contains_key(time) || self.ledger.aborted.contains_key(time);
        // Hudi's non-blocking mode is made for a compaction to run beside writers.
        let is_harmless = |action| matches!(action, Action::Compaction | Action::Clean | Action::Savepoint);
        let pending = self.view.timeline().pending();
        let unknown: Vec<Instant> =
            pending.filter(|instant| !is_ours(&instant.time) && !is_harmless(instant.action)).copied().collect();
        for instant in unknown {
            if !write::has_our_heartbeat(&self.storage, instant.time).await? {
                return Ok(Some(instant));
            }
        }
        Ok(None)
    }

    async fn check_properties(&self) -> Result<()> {
        let missing = || tributary_hudi::Error::damaged(properties::PATH, "it is missing");
        let properties = Properties::read(&self.storage).await?.ok_or_else(missing)?;
        if properties.version().ok() != Some(self.ledger.definition.config.version) {
            return Err(outsider("another engine changed the table's version"));
        }
        if properties.has_metadata_table() {
            return Err(outsider("another engine built a metadata table, which would hide our commits from readers"));
        }
        Ok(())
    }

    /// Our commit sets the table's schema, so it must not lack a column that an outside commit added.
    async fn check_schema(&self) -> Result<()> {
        let timeline = self.view.timeline();
        let newest = timeline.commits().next_back().map(|commit| commit.time);
        if newest > Some(self.ledger.newest_commit.instant)
            && !newest.is_some_and(|time| self.ledger.pending.contains_key(&time))
            && let Some(theirs) = committed_schema(&self.storage, timeline).await?
        {
            let covered = self.ledger.definition.schema.covers(&theirs);
            covered.map_err(|error| outsider(format_args!("another engine changed the schema: {error}")))?;
        }
        Ok(())
    }
}
