//! Keeps the lists of deleted keys few: merges neighbours of a like size, and drops the deletes that have expired.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};

use tributary_base::{Result, sabotaged};
use tributary_hudi::metadata::CommitMetadata;
use tributary_hudi::timeline::InstantTime;
use tributary_ledger::{Amendment, Attempt, Carried, Conflict, DELETES_FOLDER, DeleteList};
use tributary_table::{DeletedKey, ListReader, ListWriter};

use super::Services;

/// A stream that is nearly in order reads the newest lists, so those are left small for a while.
const RECENT_LISTS: usize = 4;
/// Fewer lists than this are merged only once they are as old as the cleaning's retention.
const USUAL_INPUTS: usize = 8;
const MAX_INPUTS: usize = 32;
/// A list of up to this many keys costs less to merge again than to keep apart.
const FEW_KEYS: u64 = 10_000;

pub(super) fn other_listing() -> Conflict {
    Conflict::OtherService("another keeper is listing deletes".into())
}

impl Services {
    /// Merges for as long as any merge is due. Lists are no part of the Hudi table, so this needs no instant, and it
    /// goes on while cleaning is suspended: every commit carries their names.
    pub(super) async fn merge_delete_lists(&mut self) -> Attempt {
        while let Some(inputs) = self.lists_to_merge() {
            let listing = self.begin_listing().await?;
            let merged = self.merge_lists(listing, &inputs).await;
            let merged = tributary_table::unless_merged(&mut self.table, merged).await?;
            self.table.amend(Amendment::MergeLists { listing, inputs: &inputs, merged: merged.as_ref() }).await?;
            if inputs.iter().all(|input| self.table.ledger().deletes.lists.contains(input)) {
                return Err(other_listing().into());
            }
        }
        Ok(())
    }

    /// Returns the time that the next lists are to be named for.
    pub(super) async fn begin_listing(&mut self) -> Result<InstantTime> {
        self.table.amend(Amendment::BeginListing).await?;
        Ok(self.table.ledger().last_time)
    }

    /// Deletes the files of lists that were merged or never committed, once no commit on the active timeline names
    /// them. Until then a restore may need them.
    pub(super) async fn sweep_lists(&self) -> Result<()> {
        let (storage, timeline) = (self.table.storage(), self.table.view().timeline());
        let first = if timeline.version().completes_in_order() {
            timeline.commits().next()
        } else {
            timeline.commits().min_by_key(|commit| commit.completed())
        };
        let Some(first) = first else { return Ok(()) };
        let metadata = CommitMetadata::read(storage, timeline.version(), first).await?;
        let Some(carried) = Carried::of(&first.path(timeline.version()), &metadata)? else { return Ok(()) };
        let Some(complete_before) = carried.lists_complete_before else { return Ok(()) };

        let mut needed: BTreeSet<String> = self.table.ledger().deletes.lists.iter().map(DeleteList::path).collect();
        if !sabotaged!(SweepsCarriedLists) {
            needed.extend(carried.deletes.lists.iter().map(DeleteList::path));
        }
        let first_unsettled = format!("{DELETES_FOLDER}/{complete_before}");
        let stored = storage.list_all(DELETES_FOLDER).await?;
        let paths = stored.iter().map(|object| storage.relative(&object.location));
        let unneeded: Vec<&str> =
            paths.filter(|path| *path < first_unsettled.as_str() && !needed.contains(*path)).collect();
        Ok(storage.delete(unneeded).await?)
    }

    fn expired_before(&self) -> i64 {
        self.table.ledger().deletes_expire_before(self.table.host().clock.now_millis())
    }

    /// Lists of one ordering that follow each other.
    fn lists_to_merge(&self) -> Option<Vec<DeleteList>> {
        let ledger = self.table.ledger();
        // A restore may keep an unfinished commit and undo one that overtook it, whose list must then stand apart.
        let first_unfinished = ledger.pending.keys().chain(ledger.maintenance.planned.keys()).min();
        let is_settled = |list: &&DeleteList| first_unfinished.is_none_or(|time| list.added < *time);
        let groups: BTreeSet<&Option<String>> = ledger.deletes.lists.iter().map(|list| &list.group).collect();
        groups.into_iter().find_map(|group| {
            let lists = ledger.deletes.lists.iter().filter(|list| list.group == *group);
            let settled: Vec<&DeleteList> = lists.take_while(is_settled).collect();
            let inputs = self.overdue(&settled).or_else(|| self.of_like_size(&settled))?;
            Some(inputs.iter().map(|&list| list.clone()).collect())
        })
    }

    /// A list is rewritten once its oldest delete is a quarter past its retention, and so only a few times.
    fn overdue<'a, 'l>(&self, lists: &'a [&'l DeleteList]) -> Option<&'a [&'l DeleteList]> {
        let retention = self.table.ledger().maintenance.policy.delete_retention?;
        let overdue_before = self.expired_before().saturating_sub_unsigned((retention / 4).as_millis() as u64);
        let place = lists.iter().position(|list| list.oldest_millis < overdue_before)?;
        Some(&lists[place..=place])
    }

    /// The newest lists, back to the first that is more than twice as large as they are together. So a key is
    /// rewritten about as often as the number of keys doubles.
    fn of_like_size<'a, 'l>(&self, lists: &'a [&'l DeleteList]) -> Option<&'a [&'l DeleteList]> {
        let is_old = |list: &DeleteList| self.is_older_than(list.added, self.policy.retention);
        let recent = lists.iter().rev().take(RECENT_LISTS).take_while(|list| !is_old(list)).count();
        let lists = &lists[..lists.len() - recent];
        let (mut first, mut keys) = (lists.len(), 0);
        for list in lists.iter().rev().take(MAX_INPUTS) {
            if keys > 0 && list.keys > FEW_KEYS.max(2 * keys) {
                break;
            }
            (first, keys) = (first - 1, keys + list.keys);
        }
        let inputs = &lists[first..];
        let is_due = inputs.len() >= USUAL_INPUTS || (inputs.len() > 1 && inputs.iter().all(|list| is_old(list)));
        is_due.then_some(inputs)
    }

    async fn merge_lists(&self, listing: InstantTime, inputs: &[DeleteList]) -> Result<Option<DeleteList>> {
        let (storage, expired_before) = (self.table.storage(), self.expired_before());
        let Some(newest) = inputs.iter().max_by_key(|list| list.added) else { return Ok(None) };
        let mut merger = KeyMerger::default();
        // A list that has wholly expired need not be opened.
        for list in inputs.iter().filter(|list| self.table.ledger().moment_of(list.added) >= expired_before) {
            merger.add(ListReader::open(storage, list).await?).await?;
        }
        let mut output = ListWriter::new(storage, listing, 0, newest.group.clone())?;
        let mut open: Option<DeletedKey> = None;
        while let Some(next) = merger.next().await? {
            match &mut open {
                _ if next.written_millis < expired_before => {}
                Some(same) if (&same.partition, &same.key) == (&next.partition, &next.key) => {
                    same.written_millis = same.written_millis.max(next.written_millis);
                    same.deletion.absorb(next.deletion);
                }
                _ => {
                    if let Some(complete) = open.replace(next) {
                        output.push(&complete).await?;
                    }
                }
            }
        }
        output.push_all(Vec::from_iter(open)).await?;
        Ok(output.store().await?.map(|list| DeleteList { added: newest.added, ..list }))
    }
}

/// Yields the keys of several lists in order; of equal keys, that of the earlier list first.
#[derive(Default)]
struct KeyMerger {
    /// Each list, with the keys that have been read from it and not yet yielded.
    lists: Vec<(ListReader, VecDeque<DeletedKey>)>,
    /// The partition and key that each list yields next, with the list's place.
    heads: BinaryHeap<Reverse<(String, String, usize)>>,
}

impl KeyMerger {
    async fn add(&mut self, reader: ListReader) -> Result<()> {
        self.lists.push((reader, VecDeque::new()));
        self.advance(self.lists.len() - 1).await
    }

    async fn next(&mut self) -> Result<Option<DeletedKey>> {
        let Some(Reverse((.., place))) = self.heads.pop() else { return Ok(None) };
        let next = self.lists[place].1.pop_front();
        self.advance(place).await?;
        Ok(next)
    }

    async fn advance(&mut self, place: usize) -> Result<()> {
        let (reader, keys) = &mut self.lists[place];
        while keys.is_empty()
            && let Some(step) = reader.next(|_, _| true).await?
        {
            *keys = step.into();
        }
        self.heads.extend(keys.front().map(|head| Reverse((head.partition.clone(), head.key.clone(), place))));
        Ok(())
    }
}
