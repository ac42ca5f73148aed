//! Makes a set's tables and writers of the topics that it has and those that have been found.

use std::collections::{BTreeMap, BTreeSet};

use super::{Blueprint, Discovery, FoundKey, Placement, TopicFinding};
use crate::{HudiTableSpec, ProblemReport, StreamWriterSpec};

/// What a set has made so far. It stays even if its topic is gone, and it wins over a newcomer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Existing {
    /// The topics of its writers, oldest first.
    pub topics: Vec<String>,
    /// The record key of each of its tables, by the table's name.
    pub keys: BTreeMap<String, Vec<String>>,
}

/// All that a set stands for at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Expansion {
    /// The tables, by name.
    pub members: BTreeMap<String, Member>,
    /// The topics that the set wants and has no writer for, each with the reason.
    pub unplaced: BTreeMap<String, ProblemReport>,
    /// Why the set makes no new table at all.
    pub problem: Option<ProblemReport>,
}

/// One table of a set.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// The spec of its `HudiTable`.
    pub table: HudiTableSpec,
    /// The specs of its `StreamWriter`s, by name.
    pub writers: BTreeMap<String, StreamWriterSpec>,
    /// Whether it has pods of its own.
    pub is_dedicated: bool,
    first_topic: String,
    identity: Vec<String>,
}

/// Places the topics that the set has, and then those in `discovery`, if a pod has reported one.
pub fn expand(blueprint: &Blueprint, existing: &Existing, discovery: Option<&Discovery>) -> Expansion {
    let mut builder = Builder { existing, expansion: Expansion::default(), taken: BTreeMap::new() };
    builder.expansion.problem = discovery.and_then(|discovery| discovery.problem.clone());
    let known: BTreeSet<&String> = existing.topics.iter().collect();
    let found = discovery.map(|discovery| &discovery.topics);
    // A pod that keeps to the limit reports no more than this.
    let new = found.into_iter().flat_map(BTreeMap::keys).take(blueprint.spec().max_tables());
    for topic in existing.topics.iter().chain(new.filter(|topic| !known.contains(topic))) {
        let placed = match blueprint.place(topic) {
            Ok(Some(placement)) => builder.add(topic, placement, found.and_then(|found| found.get(topic))),
            Ok(None) => Ok(()),
            Err(error) => Err(stall("InvalidSpec", error.to_string())),
        };
        if let Err(problem) = placed {
            builder.expansion.unplaced.insert(topic.clone(), problem);
        }
    }
    builder.expansion
}

struct Builder<'a> {
    existing: &'a Existing,
    expansion: Expansion,
    /// The topic that has each writer's name, location and catalog entry.
    taken: BTreeMap<Claim, String>,
}

/// Something that only one table or writer can have.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Writer(String),
    /// It ends with a slash.
    Location(String),
    CatalogEntry {
        catalog: String,
        entry: String,
    },
}

impl Builder<'_> {
    fn add(&mut self, topic: &str, placement: Placement, finding: Option<&TopicFinding>) -> Result<(), ProblemReport> {
        let mut claims = vec![Claim::Writer(placement.writer_name.clone())];
        let mut member = match self.expansion.members.get(&placement.table_name) {
            Some(member) if member.writers.contains_key(&placement.writer_name) && member.first_topic == topic => {
                return Ok(());
            }
            Some(member) => {
                require_joinable(member, &placement)?;
                member.clone()
            }
            None => {
                let table = placement.whole_table(self.key_of(&placement, finding)?.as_ref());
                claims.extend(claims_of(&table));
                let (is_dedicated, identity) = (placement.is_dedicated, placement.identity.clone());
                Member { table, writers: BTreeMap::new(), is_dedicated, first_topic: topic.into(), identity }
            }
        };
        claims.iter().try_for_each(|claim| self.require_free(claim))?;
        self.taken.extend(claims.into_iter().map(|claim| (claim, topic.to_owned())));
        member.writers.insert(placement.writer_name.clone(), placement.whole_writer(&member.table));
        self.expansion.members.insert(placement.table_name, member);
        Ok(())
    }

    fn key_of(&self, placement: &Placement, finding: Option<&TopicFinding>) -> Result<Option<FoundKey>, ProblemReport> {
        match (self.existing.keys.get(&placement.table_name), finding) {
            _ if !placement.needs_key() => Ok(None),
            (Some(columns), _) => Ok(Some(FoundKey { columns: columns.clone(), is_stored: true })),
            (None, Some(TopicFinding { key: Some(key), .. })) => Ok(Some(key.clone())),
            (None, Some(TopicFinding { problem: Some(problem), .. })) => Err(problem.clone()),
            (None, _) => {
                let message = "its key is being looked for".into();
                Err(ProblemReport { reason: "TableNotReady".into(), message, stalled: false })
            }
        }
    }

    fn require_free(&self, claim: &Claim) -> Result<(), ProblemReport> {
        let (holder, what) = match claim {
            Claim::Writer(name) => (self.taken.get(claim), format!("the StreamWriter {name}")),
            Claim::CatalogEntry { entry, .. } => (self.taken.get(claim), format!("the catalog entry {entry}")),
            Claim::Location(location) => (self.holder_around(location), format!("the folder {location}")),
        };
        holder.map_or(Ok(()), |holder| Err(collision(&what, holder)))
    }

    /// Returns the topic whose location is this one, holds it, or lies within it.
    fn holder_around(&self, location: &str) -> Option<&String> {
        let mut above = location.match_indices('/').map(|(end, _)| Claim::Location(location[..=end].into()));
        let below = self.taken.range(Claim::Location(location.into())..).next();
        let below = below.filter(|(claim, _)| matches!(claim, Claim::Location(other) if other.starts_with(location)));
        above.find_map(|claim| self.taken.get(&claim)).or(below.map(|(_, topic)| topic))
    }
}

fn require_joinable(member: &Member, placement: &Placement) -> Result<(), ProblemReport> {
    let name = &placement.table_name;
    if member.identity != placement.identity {
        return Err(collision(&format!("the HudiTable {name}"), &member.first_topic));
    }
    if !placement.keeps_topics_apart(&member.table) {
        let first = &member.first_topic;
        return Err(stall(
            "SeveralSourceTables",
            format!(
                "it would fill {name} beside {first}, and that table's key does not tell their rows apart: exclude it, \
                 or set writer.sharedKeys if one key means one row"
            ),
        ));
    }
    Ok(())
}

fn claims_of(table: &HudiTableSpec) -> Vec<Claim> {
    let mut claims = vec![Claim::Location(format!("{}/", table.location.trim_end_matches('/')))];
    let has_iceberg = table.publish.as_ref().is_some_and(|publish| publish.iceberg.is_some());
    for catalog in &table.catalogs {
        let own = catalog.table.clone().unwrap_or_default();
        let mut names = Vec::new();
        if table.table_type() == crate::TableType::MergeOnRead {
            names.extend([format!("{own}_ro"), format!("{own}_rt")]);
        }
        if has_iceberg {
            names.push(catalog.iceberg_table.clone().unwrap_or_else(|| format!("{own}_iceberg")));
        }
        for name in names.into_iter().chain([own]) {
            claims.push(Claim::CatalogEntry {
                catalog: catalog.name.clone(),
                entry: format!("{}.{name}", catalog.database),
            });
        }
    }
    claims
}

fn collision(what: &str, holder: &str) -> ProblemReport {
    stall(
        "NameCollision",
        format!("it would share {what} with the topic {holder}: change that in an override, or exclude it"),
    )
}

fn stall(reason: &str, message: String) -> ProblemReport {
    ProblemReport { reason: reason.into(), message, stalled: true }
}
