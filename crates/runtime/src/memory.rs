//! The memory that this process must stay within, and how its keepers and workers share it.

use std::path::Path;

use tributary_api::{HudiTableSpec, StreamWriterSpec};
use tributary_base::Memory;
use tributary_ledger::Policy;

/// Without a limit, a process may take this many times the `commit.maxBytes` that a spec sets. That is room for whole
/// batches of that size on any kind of table.
const BYTES_PER_BATCH_BYTE: usize = 8;

/// Returns the budget of a worker that has its process to itself.
pub(crate) fn of_worker(spec: &StreamWriterSpec) -> Memory {
    Memory::of_one_worker(limit().unwrap_or_else(|| asked_by(spec).max(Memory::DEFAULT_BYTES)))
}

/// Returns the budget of a process that runs these tables' keepers and these writers' workers. Services get up to three
/// eighths of it.
pub(crate) fn of_all<'a>(
    limit: Option<usize>,
    tables: impl Iterator<Item = &'a HudiTableSpec>,
    writers: impl Iterator<Item = &'a StreamWriterSpec>,
) -> Memory {
    let mut workers = 0;
    let mut for_batches = 0;
    for writer in writers.filter(|writer| !writer.is_suspended()) {
        workers += writer.replicas() as usize;
        for_batches += writer.replicas() as usize * asked_by(writer);
    }
    let budgets = tables.filter_map(|table| table.maintenance.as_ref()?.memory_budget().ok()?);
    let budget = budgets.max().unwrap_or(0) as usize;
    let process_bytes = limit.unwrap_or(Memory::DEFAULT_BYTES.max(for_batches).max(budget.div_ceil(3) * 8));
    let service_bytes = budget.max(Policy::default().memory_budget).min(process_bytes / 8 * 3);
    Memory { process_bytes, workers, service_bytes }
}

fn asked_by(spec: &StreamWriterSpec) -> usize {
    let is_set = spec.commit.as_ref().is_some_and(|commit| commit.max_bytes.is_some());
    match spec.commit_max_bytes() {
        Ok(bytes) if is_set => bytes as usize * BYTES_PER_BATCH_BYTE,
        _ => 0,
    }
}

/// Returns the process's memory limit, or `None` where there is no limit or no cgroup.
pub(crate) fn limit() -> Option<usize> {
    lowest_limit(&std::fs::read_to_string("/proc/self/cgroup").ok()?, Path::new("/sys/fs/cgroup"))
}

/// A container sees its own cgroup as the root, whatever path its membership has. So every ancestor is tried.
fn lowest_limit(memberships: &str, root: &Path) -> Option<usize> {
    // Version 1 spells "none" as a number near the largest.
    const NO_LIMIT: u64 = 1 << 60;
    let files = memberships.lines().filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, "", path] => Some((root.to_owned(), path, "memory.max")),
        [_, "memory", path] => Some((root.join("memory"), path, "memory.limit_in_bytes")),
        _ => None,
    });
    let files = files.flat_map(|(hierarchy, path, file)| {
        Path::new(path.trim_start_matches('/')).ancestors().map(move |group| hierarchy.join(group).join(file))
    });
    let limits = files.filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse::<u64>().ok());
    limits.filter(|limit| *limit < NO_LIMIT).min()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_limit_only_a_setting_takes_a_process_past_512_mib() {
        let shares = |limit, table: &str, writer: &str| {
            let table = serde_yaml::from_str(&format!("{{location: 'file:///t', {table}}}")).unwrap();
            let writer = format!("{{tableRef: {{name: t}}, source: {{}}, format: {{type: Json}}, {writer}}}");
            let memory = of_all(limit, [&table].into_iter(), [&serde_yaml::from_str(&writer).unwrap()].into_iter());
            (memory.process_bytes >> 20, memory.service_bytes >> 20, memory.workers)
        };
        assert_eq!(shares(None, "", "replicas: 3"), (512, 192, 3));
        assert_eq!(shares(None, "", "commit: {maxBytes: 1Mi}"), (512, 192, 1));
        assert_eq!(shares(None, "", "replicas: 2, commit: {maxBytes: 256Mi}"), (4096, 256, 2));
        assert_eq!(shares(None, "maintenance: {memoryBudget: 3Gi}", ""), (8192, 3072, 1));
        assert_eq!(
            shares(Some(1 << 30), "maintenance: {memoryBudget: 3Gi}", "commit: {maxBytes: 1Gi}"),
            (1024, 384, 1)
        );
    }

    #[test]
    fn finds_the_lowest_limit_in_either_version() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("pod/memory.max", "536870912\n"),
            ("pod/container/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "1073741824\n"),
            ("memory/pod/memory.limit_in_bytes", "9223372036854771712\n"),
        ] {
            std::fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(file), limit).unwrap();
        }
        assert_eq!(lowest_limit("0::/pod/container\n", root.path()), Some(512 << 20));
        assert_eq!(lowest_limit("5:cpu,cpuacct:/pod\n4:memory:/pod/elsewhere\n", root.path()), Some(1 << 30));
        assert_eq!(lowest_limit("0::/\n", root.path()), None);
    }
}
