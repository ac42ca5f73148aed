//! The memory limit of this process's container.

use std::path::Path;

/// `None` where there is no limit, or no cgroup.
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
