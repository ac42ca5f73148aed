//! Decides when a keeper may upgrade its table's ledger, after which no earlier release can write to the table.
//!
//! That is once every pod of the table has run the new release for a while, with no trouble that its predecessor did
//! not have. A writer without pods is not waited for, since its next pod will be a new one. The permit goes on the
//! table's Lease, names the keeper's pod, and is withdrawn as soon as any of this stops being true.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use tokio::time::Instant;
use tributary_api::{KeeperReport, LedgerFeatures, upgrade_permit};

use crate::status::Keeper;

/// How long the new pods must run well. It is long enough for a first commit, and for the last report of a pod that has
/// since crashed to go stale.
pub const TRIAL: Duration = Duration::from_secs(20);

/// How far the upgrade of one table's ledger has come.
#[derive(Clone, Debug, PartialEq)]
pub enum LedgerUpgrade {
    /// The keeper does not say what it has read.
    Unknown,
    NotNeeded,
    /// The operator has been told to upgrade no ledger.
    Held,
    /// Each entry names a pod or a Deployment, and says why it is waited for.
    Waiting(Vec<String>),
    /// Every pod is well, but has not been so for long enough.
    OnTrial,
    /// The keeper may upgrade the ledger, with this permit.
    Permitted(String),
}

/// A pod of the table, or a Deployment that has none.
pub struct Member {
    /// Its kind and name.
    pub label: String,
    pub replica: Replica,
    pub has_new_image: bool,
    /// Its report, or why there is none.
    pub state: Result<Running, String>,
}

/// What a pod shares with its successor. The keeper has neither a writer nor a shard.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Replica {
    pub writer: Option<String>,
    pub shard: Option<String>,
}

/// What a running pod's report means for the upgrade.
pub struct Running {
    pub known_features: LedgerFeatures,
    pub has_started: bool,
    /// The reasons of its problem and its failing services, without the waits that are part of sharing a table.
    pub troubles: BTreeSet<String>,
}

/// What is remembered about one table. An operator that takes over remembers nothing, and so excuses no trouble.
#[derive(Default)]
pub struct UpgradeTracker {
    earlier_troubles: HashMap<Replica, BTreeSet<String>>,
    trial: Option<Trial>,
}

/// A period in which every pod has run the new release well.
struct Trial {
    /// The permit that is due once it is over.
    permit: String,
    began: Instant,
}

impl LedgerUpgrade {
    pub fn permit(&self) -> Option<&str> {
        if let Self::Permitted(permit) = self { Some(permit) } else { None }
    }
}

impl UpgradeTracker {
    /// Decides anew from the present reports. Any answer but `OnTrial` and `Permitted` ends the trial.
    pub fn judge(&mut self, keeper: Option<&Keeper>, members: &[Member], is_held: bool, now: Instant) -> LedgerUpgrade {
        let trial = self.trial.take();
        let wanted = keeper.map(|keeper| keeper.report.known_features.clone()).unwrap_or_default();
        for member in members.iter().filter(|member| member.is_behind(&wanted)) {
            if let Ok(running) = &member.state {
                self.earlier_troubles.insert(member.replica.clone(), running.troubles.clone());
            }
        }
        let Some(Keeper { pod, report: KeeperReport { table: Some(table), .. }, .. }) = keeper else {
            return LedgerUpgrade::Unknown;
        };
        // A keeper that names no features is of the release that knew only format 1.
        if !wanted.is_empty() && wanted.is_subset(&table.ledger_features) {
            return LedgerUpgrade::NotNeeded;
        }
        if is_held {
            return LedgerUpgrade::Held;
        }
        let objections: Vec<String> = members.iter().filter_map(|member| self.objection(member, &wanted)).collect();
        if !objections.is_empty() {
            return LedgerUpgrade::Waiting(objections);
        }
        let permit = upgrade_permit(pod, &wanted);
        let began = trial.filter(|trial| trial.permit == permit).map_or(now, |trial| trial.began);
        self.trial = Some(Trial { permit: permit.clone(), began });
        if now.duration_since(began) < TRIAL { LedgerUpgrade::OnTrial } else { LedgerUpgrade::Permitted(permit) }
    }

    fn objection(&self, member: &Member, wanted: &LedgerFeatures) -> Option<String> {
        let why = match &member.state {
            _ if member.is_behind(wanted) => "is of another release".to_owned(),
            Err(why) => why.clone(),
            Ok(running) if !running.has_started => "is starting".to_owned(),
            Ok(running) => {
                let earlier = self.earlier_troubles.get(&member.replica);
                let is_new = |reason: &&String| earlier.is_none_or(|earlier| !earlier.contains(*reason));
                format!("reports {}", running.troubles.iter().find(is_new)?)
            }
        };
        Some(format!("{} {why}", member.label))
    }
}

impl Member {
    /// An image's tag can be moved, so the pod's own word counts too.
    fn is_behind(&self, wanted: &LedgerFeatures) -> bool {
        let lacks_features =
            |running: &Running| running.known_features.is_empty() || !wanted.is_subset(&running.known_features);
        !self.has_new_image || self.state.as_ref().is_ok_and(lacks_features)
    }
}

#[cfg(test)]
mod tests {
    use super::LedgerUpgrade::{Held, NotNeeded, OnTrial, Permitted, Unknown, Waiting};
    use super::*;
    use crate::fixtures;

    fn names(names: &[&str]) -> BTreeSet<String> {
        names.iter().map(|name| (*name).to_owned()).collect()
    }

    fn keeper(pod: &str, known: &[&str], stored: &[&str]) -> Keeper {
        let mut keeper = Keeper { pod: pod.into(), ..fixtures::keeper(&[]) };
        keeper.report.known_features = names(known);
        keeper.report.table.as_mut().unwrap().ledger_features = names(stored);
        keeper
    }

    fn worker(known: &[&str], troubles: &[&str]) -> Member {
        let running = Running { known_features: names(known), has_started: true, troubles: names(troubles) };
        let replica = Replica { writer: Some("web".into()), shard: Some("0".into()) };
        Member { label: "pod web".into(), replica, has_new_image: true, state: Ok(running) }
    }

    /// What is decided beside a keeper that would add the feature `b`, with one look at the worker for each trial.
    fn verdicts<const N: usize>(workers: [Member; N]) -> [LedgerUpgrade; N] {
        let (mut tracker, mut now) = (UpgradeTracker::default(), Instant::now());
        workers.map(|worker| {
            now += TRIAL;
            tracker.judge(Some(&keeper("k", &["a", "b"], &["a"])), &[worker], false, now)
        })
    }

    fn waiting(why: &str) -> LedgerUpgrade {
        Waiting(vec![format!("pod web {why}")])
    }

    fn well() -> Member {
        worker(&["a", "b"], &[])
    }

    #[test]
    fn it_waits_for_a_pod_that_is_old_silent_starting_or_troubled() {
        let mut starting = well();
        starting.state.as_mut().unwrap().has_started = false;
        for (member, why) in [
            (Member { has_new_image: false, ..well() }, "is of another release"),
            (worker(&["a"], &[]), "is of another release"),
            (worker(&[], &[]), "is of another release"),
            (Member { state: Err("does not answer".into()), ..well() }, "does not answer"),
            (starting, "is starting"),
            (worker(&["a", "b"], &["Internal"]), "reports Internal"),
        ] {
            let permitted = Permitted("k:a,b".into());
            assert_eq!(verdicts([well(), well(), member, well()]), [OnTrial, permitted, waiting(why), OnTrial]);
        }
    }

    #[test]
    fn only_the_trouble_that_the_earlier_release_had_too_is_excused() {
        let [old, new] = [&["a"][..], &["a", "b"]];
        let workers = [worker(old, &["BadRecord"]), worker(new, &["Internal"]), worker(new, &["BadRecord"])];
        assert_eq!(verdicts(workers), [waiting("is of another release"), waiting("reports Internal"), OnTrial]);
        let healed_first = [worker(old, &["BadRecord"]), worker(old, &[]), worker(new, &["BadRecord"])];
        assert_eq!(verdicts(healed_first)[2], waiting("reports BadRecord"));
    }

    #[test]
    fn another_keeper_starts_the_trial_again_and_gets_another_permit() {
        let (mut tracker, start) = (UpgradeTracker::default(), Instant::now());
        let mut judge =
            |pod, trials| tracker.judge(Some(&keeper(pod, &["a"], &[])), &[], false, start + TRIAL * trials);
        let seen = [judge("k1", 0), judge("k1", 1), judge("k2", 2), judge("k2", 3)];
        assert_eq!(seen, [OnTrial, Permitted("k1:a".into()), OnTrial, Permitted("k2:a".into())]);
    }

    #[test]
    fn nothing_is_permitted_that_is_not_needed_not_known_or_held() {
        let judge = |keeper: Option<Keeper>, is_held| {
            UpgradeTracker::default().judge(keeper.as_ref(), &[worker(&[], &[])], is_held, Instant::now())
        };
        assert_eq!(judge(None, false), Unknown);
        assert_eq!(judge(Some(keeper("k", &["a"], &["a"])), true), NotNeeded);
        assert_eq!(judge(Some(keeper("k", &["a"], &[])), true), Held);
        assert_eq!(judge(Some(keeper("k", &[], &[])), false), waiting("is of another release"));
    }
}
