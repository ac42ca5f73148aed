//! Adds to some manifests the tables and writers that their sets stand for.

use std::sync::Arc;

use tributary_api::{Blueprint, Existing, Expansion, Member, ProblemReport, expand};
use tributary_base::{Problem, Reason, Result};

use super::Manifests;
use crate::commons::Commons;
use crate::config::{Name, invalid};
use crate::discovery::Finder;

impl Manifests {
    /// Returns what finds the topics of one of the sets.
    pub(crate) fn finder(&self, set: &Name, commons: &Arc<Commons>) -> Result<Finder> {
        let blueprint = Arc::new(Blueprint::new(&set.name, &self.sets[set]).map_err(invalid)?);
        let (secrets, namespace) = (Self { secrets: self.secrets.clone(), ..Self::default() }, set.clone());
        let secrets = Box::new(move |name: &str| secrets.secret(&namespace.sibling(name)));
        Ok(Finder { set: set.clone(), generation: 0, blueprint, secrets, commons: Arc::clone(commons) })
    }

    /// Looks for the sets' topics once. It returns the manifests with what the sets make of those, and the problems
    /// that keep a set from making more.
    pub(crate) async fn with_members(&self, commons: &Arc<Commons>) -> (Self, Vec<Problem>) {
        let (mut whole, mut problems) = (self.clone(), Vec::new());
        for set in self.sets.keys() {
            let finder = match self.finder(set, commons) {
                Ok(finder) => finder,
                Err(problem) => {
                    problems.push(problem);
                    continue;
                }
            };
            let expansion = expand(&finder.blueprint, &Existing::default(), Some(&finder.once().await));
            problems.extend(self.problems_of(set, &expansion));
            for (topic, why) in expansion.unplaced.iter().filter(|(_, why)| why.reason == "AwaitingSchema") {
                tracing::warn!(set = set.name, "topic {topic} gets no table: {}", why.message);
            }
            let added = expansion.members.iter().map(|(table, member)| whole.add_member(set, table, member));
            problems.extend(added.filter_map(Result::err));
        }
        (whole, problems)
    }

    /// Lists what is wrong in an expansion. A topic that only waits for its first record is not.
    pub(crate) fn problems_of(&self, set: &Name, expansion: &Expansion) -> Vec<Problem> {
        let label = self.label("TableSet", set);
        let problem = |report: &ProblemReport, about: &str| {
            report.reason.parse().unwrap_or(Reason::Internal).because(format_args!("{} ({about})", report.message))
        };
        let of_topics = expansion.unplaced.iter().map(|(topic, it)| problem(it, &format!("topic {topic} of {label}")));
        let all = expansion.problem.iter().map(|it| problem(it, &label)).chain(of_topics);
        all.filter(|problem| !matches!(problem.reason, Reason::AwaitingSchema | Reason::TableNotReady)).collect()
    }

    /// Adds one of a set's tables with its writers, unless it is invalid or a name is in use.
    pub(crate) fn add_member(&mut self, set: &Name, table: &str, member: &Member) -> Result<()> {
        let refusal =
            |reason: Reason, why: &dyn std::fmt::Display| reason.because(format_args!("{why} (HudiTable {table})"));
        let is_taken = |writer: &String| self.writers.contains_key(&set.sibling(writer));
        if self.tables.contains_key(&set.sibling(table)) || member.writers.keys().any(is_taken) {
            let why = format!("TableSet {} would make it, and its name or its writer's is in use", set.name);
            return Err(refusal(Reason::NameCollision, &why));
        }
        member.table.validate().map_err(|error| refusal(Reason::InvalidSpec, &error))?;
        for writer in member.writers.values() {
            writer.validate().map_err(|error| refusal(Reason::InvalidSpec, &error))?;
        }
        self.tables.insert(set.sibling(table), member.table.clone());
        self.made_tables.insert(set.sibling(table));
        for (name, spec) in &member.writers {
            self.writers.insert(set.sibling(name), spec.clone());
            self.made_writers.insert(set.sibling(name));
            if self.without_namespace.contains(set) {
                self.without_namespace.insert(set.sibling(name));
            }
        }
        Ok(())
    }

    /// Tells whether a set could give one of its tables this name.
    pub(super) fn may_be_made(&self, table: &Name) -> bool {
        self.sets.iter().filter(|(set, _)| set.namespace == table.namespace).any(|(set, spec)| {
            let prefix = format!("{}-", set.name.replace('.', "-"));
            table.name.starts_with(&prefix) || spec.overrides.iter().any(|entry| entry.name.is_some())
        })
    }

    /// Lists the writers whose table no set has made.
    pub(crate) fn writers_without_tables(&self) -> impl Iterator<Item = &Name> {
        let lacks_table = |name: &Name, table: &str| !self.tables.contains_key(&name.sibling(table));
        self.writers.iter().filter(move |(name, spec)| lacks_table(name, &spec.table_ref.name)).map(|(name, _)| name)
    }
}
