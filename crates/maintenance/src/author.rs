//! The identity under which maintenance writes.

use tributary_base::Host;
use tributary_ledger::Author;

/// Returns a new identity that belongs to no writer.
pub(crate) fn keeper_author(host: &Host) -> Author {
    Author { writer_id: None, shard: 0, pod: host.pod.clone(), incarnation: host.unique_id() }
}
