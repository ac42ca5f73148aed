//! One state of one action, and the name of the file that records it.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::InstantTime;
use crate::config::{TableType, TableVersion};

/// What an instant does to the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// It writes base files.
    Commit,
    /// It writes to a merge-on-read table.
    DeltaCommit,
    /// It replaces whole file groups.
    ReplaceCommit,
    /// It merges logs into base files.
    Compaction,
    /// It merges logs into a larger log.
    LogCompaction,
    /// It rewrites file groups as new ones.
    Clustering,
    /// It deletes superseded files.
    Clean,
    /// It undoes one write.
    Rollback,
    /// It protects a commit's snapshot from cleaning.
    Savepoint,
    /// It takes the table back to a savepoint.
    Restore,
    /// It builds an index in the metadata table.
    Indexing,
}

/// It is in the order of the variants, which index it.
const ACTION_NAMES: [(Action, &str); 11] = [
    (Action::Commit, "commit"),
    (Action::DeltaCommit, "deltacommit"),
    (Action::ReplaceCommit, "replacecommit"),
    (Action::Compaction, "compaction"),
    (Action::LogCompaction, "logcompaction"),
    (Action::Clustering, "clustering"),
    (Action::Clean, "clean"),
    (Action::Rollback, "rollback"),
    (Action::Savepoint, "savepoint"),
    (Action::Restore, "restore"),
    (Action::Indexing, "indexing"),
];

impl Action {
    /// Returns the action that ingestion takes on this type of table.
    pub fn for_writes(table_type: TableType) -> Self {
        match table_type {
            TableType::CopyOnWrite => Self::Commit,
            TableType::MergeOnRead => Self::DeltaCommit,
        }
    }

    /// Returns whether it makes data files, and so completes with commit metadata.
    pub fn writes_data(self) -> bool {
        !matches!(self, Self::Clean | Self::Rollback | Self::Savepoint | Self::Restore | Self::Indexing)
    }

    /// Returns the action that its completed file is named for.
    pub fn completes_as(self) -> Self {
        match self {
            Self::Compaction => Self::Commit,
            Self::LogCompaction => Self::DeltaCommit,
            Self::Clustering => Self::ReplaceCommit,
            other => other,
        }
    }

    /// Returns its name as file names spell it.
    pub fn name(self) -> &'static str {
        ACTION_NAMES[self as usize].1
    }

    fn from_name(name: &str) -> Option<Self> {
        ACTION_NAMES.iter().find(|(_, known)| *known == name).map(|(action, _)| *action)
    }
}

impl Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// How far an action has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// It is planned.
    Requested,
    /// It is under way.
    Inflight,
    /// It has completed at this time. Version 6 records none, so there it is the file's modification time.
    Completed(InstantTime),
}

impl State {
    /// Returns its name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Requested => "requested",
            Self::Inflight => "inflight",
            Self::Completed(_) => "completed",
        }
    }
}

/// An action in one of its states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instant {
    /// When the action began, which also identifies it.
    pub time: InstantTime,
    /// What it does.
    pub action: Action,
    /// How far it has come.
    pub state: State,
}

impl Instant {
    /// Reads a timeline file's name. It returns `None` for any other file.
    pub fn parse(name: &str) -> Option<Self> {
        let (times, suffix) = name.split_once('.')?;
        let (time, completed) = times.split_once('_').unwrap_or((times, times));
        let (action, state) = match suffix.split_once('.') {
            Some((action, "requested")) => (action, State::Requested),
            Some((action, "inflight")) => (action, State::Inflight),
            Some(_) => return None,
            None if suffix == "inflight" => ("commit", State::Inflight),
            None => (suffix, State::Completed(completed.parse().ok()?)),
        };
        Some(Self { time: time.parse().ok()?, action: Action::from_name(action)?, state })
    }

    /// Returns the file's path within the table.
    pub fn path(&self, version: TableVersion) -> String {
        let Self { time, action, state } = *self;
        let is_clustering_on_6 = action == Action::Clustering && version == TableVersion::V6;
        let action = if is_clustering_on_6 { Action::ReplaceCommit } else { action };
        let folder = super::folder(version);
        match state {
            State::Inflight if action == Action::Commit => format!("{folder}/{time}.inflight"),
            State::Requested | State::Inflight => format!("{folder}/{time}.{action}.{}", state.name()),
            State::Completed(_) if version == TableVersion::V6 => format!("{folder}/{time}.{action}"),
            State::Completed(completed) => format!("{folder}/{time}_{completed}.{action}"),
        }
    }

    /// Returns the paths of an action's requested and inflight files, in the order they are written.
    pub fn pending_paths(time: InstantTime, action: Action, version: TableVersion) -> [String; 2] {
        [State::Requested, State::Inflight].map(|state| Self { time, action, state }.path(version))
    }

    /// Returns the completion time, if it has completed.
    pub fn completed(&self) -> Option<InstantTime> {
        match self.state {
            State::Completed(time) => Some(time),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_survive_a_round_trip() {
        let names = [
            (TableVersion::V6, ".hoodie/20260101000000001.inflight"),
            (TableVersion::V6, ".hoodie/20260101000000001.commit"),
            (TableVersion::V9, ".hoodie/timeline/20260101000000001.commit.requested"),
            (TableVersion::V9, ".hoodie/timeline/20260101000000001.deltacommit.inflight"),
            (TableVersion::V8, ".hoodie/timeline/20260101000000001_20260101000000002.replacecommit"),
        ];
        for (version, path) in names {
            let instant = Instant::parse(path.rsplit('/').next().unwrap()).unwrap();
            assert_eq!(instant.path(version), path);
        }
        for (action, name) in ACTION_NAMES {
            assert_eq!(action.name(), name);
        }
    }

    #[test]
    fn other_files_are_not_instants() {
        for name in ["hoodie.properties", ".20260101000000001.commit.crc", "20260101000000001.commit#1", "1.commit"] {
            assert_eq!(Instant::parse(name), None, "{name}");
        }
    }
}
