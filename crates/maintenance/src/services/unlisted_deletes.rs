//! Lists the deletes in logs that an earlier release or another tool wrote, before a compaction would forget them.

use tributary_base::{Result, sabotaged};
use tributary_hudi::log::Delete;
use tributary_hudi::merge::Merger;
use tributary_hudi::ordering::OrderingValue;
use tributary_hudi::timeline::{Action, InstantTime};
use tributary_ledger::{Amendment, Attempt, Conflict, DeleteList, Proposal};
use tributary_table::{DeletedKey, Deletion, ListWriter};

use super::Services;

/// Keys are sorted in memory, so a list ends once they take about this much.
const LIST_BYTES: usize = 32 << 20;

impl Services {
    pub(super) async fn list_deletes_of_old_logs(&mut self) -> Attempt {
        if self.table.ledger().deletes.unlisted_before.is_none() {
            return Ok(());
        }
        let listing = self.begin_listing().await?;
        self.table.load_all().await?;
        if self.table.ledger().maintenance.planned(Action::Compaction).is_some() {
            return Err(
                Conflict::OtherService("a compaction that was planned earlier is to be finished first".into()).into()
            );
        }
        let lists = self.store_lists_of_old_logs(listing).await?;
        self.table.amend(Amendment::AddListsOfLogs { listing, lists: &lists }).await?;
        if self.table.ledger().deletes.unlisted_before.is_some() {
            return Err(super::delete_lists::other_listing().into());
        }
        if lists.is_empty() {
            return Ok(());
        }
        // A ledger that is rebuilt during the compaction knows only the lists that a commit carries.
        Ok(tributary_table::commit_empty(&mut self.table, &self.author, Proposal::default()).await?.done()?)
    }

    async fn store_lists_of_old_logs(&self, listing: InstantTime) -> Result<Vec<DeleteList>> {
        if sabotaged!(NoListingOfOldLogs) {
            return Ok(Vec::new());
        }
        let (ledger, written_millis) = (self.table.ledger(), self.table.host().clock.now_millis());
        let (schema, ordering_fields) = (&ledger.definition.schema, &ledger.definition.config.ordering_fields);
        let merger = Merger::new(self.table.storage().clone(), schema.clone(), ordering_fields.clone(), 0);
        let (mut lists, mut keys, mut bytes) = (Vec::new(), Vec::new(), 0);
        for (partition, files) in self.table.view().partitions() {
            let logs = files.slices().flat_map(|(_, slice)| &slice.logs);
            for log in logs.filter(|log| Some(log.name.instant) < ledger.deletes.unlisted_before) {
                // Hudi applies a delete without an ordering value to whatever came before it, and to nothing later.
                // One at NaN would hide its key for good.
                let has_value = |delete: &Delete| delete.ordering != OrderingValue::Null && !delete.ordering.has_nan();
                for Delete { key, ordering } in merger.deletes_in(partition, log).await?.into_iter().filter(has_value) {
                    bytes += size_of::<DeletedKey>() + partition.len() + key.len();
                    let deletion = Deletion::ordered(ordering);
                    keys.push(DeletedKey { partition: partition.to_owned(), key, deletion, written_millis });
                }
                if bytes >= LIST_BYTES {
                    lists.extend(self.store_list(listing, lists.len(), std::mem::take(&mut keys)).await?);
                    bytes = 0;
                }
            }
        }
        lists.extend(self.store_list(listing, lists.len(), keys).await?);
        Ok(lists)
    }

    async fn store_list(
        &self,
        listing: InstantTime,
        number: usize,
        keys: Vec<DeletedKey>,
    ) -> Result<Option<DeleteList>> {
        let mut list = ListWriter::new(self.table.storage(), listing, number, None)?;
        list.push_all(keys).await?;
        list.store().await
    }
}
