//! Runs the table services when they are due, beside the keeper's rounds, so that a long one delays no rollback.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tributary_base::{Host, Problem, Reason, Result, catch_panic};
use tributary_ledger::{Ledger, Outcome, Policy, Service};
use tributary_storage::Storage;
use tributary_table::Lock;

use crate::KeeperStatus;
use crate::keeper::{ROUND_INTERVAL, SURVEY_INTERVAL};
use crate::services::{Services, Trigger};

const LONGEST_RETRY: Duration = Duration::from_mins(5);
const RACE_BACKOFF_STEPS: u32 = 3;

pub(crate) struct Maintainer {
    pub(crate) storage: Storage,
    pub(crate) policy: Policy,
    pub(crate) lock: Arc<dyn Lock>,
    pub(crate) host: Host,
    pub(crate) status: watch::Sender<KeeperStatus>,
}

/// What is kept between turns.
struct Running {
    services: Services,
    next_survey: Instant,
    /// The ledger's sequence when the view last caught up. A step of our own reads the ledger, but not the commits.
    heard: u64,
}

impl Maintainer {
    pub(crate) async fn run(self, shutdown: CancellationToken) {
        let mut running = None;
        shutdown.run_until_cancelled(self.take_turns(&mut running)).await;
        if let Some(Running { mut services, .. }) = running {
            _ = services.give_up().await;
        }
    }

    async fn take_turns(&self, running: &mut Option<Running>) {
        // For each failing service: how often it has failed, and when it is tried again.
        let mut retries: BTreeMap<Service, (u32, Instant)> = BTreeMap::new();
        loop {
            sleep(ROUND_INTERVAL).await;
            let Some(ledger) = self.status.borrow().ledger.clone() else { continue };
            for service in Service::ALL {
                // A plan is finished even so, since other engines would find it pending.
                let is_planned =
                    ledger.maintenance.planned.values().any(|action| Service::of(*action) == Some(service));
                let has_lists = service == Service::Cleaning && !ledger.deletes.lists.is_empty();
                if self.policy.suspended.len() == Service::ALL.len() && !is_planned && !has_lists {
                    continue;
                }
                if retries.get(&service).is_some_and(|(_, at)| *at > Instant::now()) {
                    continue;
                }
                let outcome = catch_panic(self.turn(running, &ledger, service)).await;
                let has_lost_a_race = matches!(outcome, Ok(Outcome::Conflicted(_)));
                let problem = outcome.err();
                if problem.is_some() || has_lost_a_race {
                    let failures = retries.get(&service).map_or(0, |(failures, _)| failures + 1);
                    let failures = if has_lost_a_race { failures.min(RACE_BACKOFF_STEPS) } else { failures };
                    let pause = self.host.backoff(failures, ROUND_INTERVAL, LONGEST_RETRY);
                    retries.insert(service, (failures, Instant::now() + pause));
                } else {
                    retries.remove(&service);
                }
                // After a panic the view may be half changed.
                if problem.as_ref().is_some_and(|it| matches!(it.reason, Reason::TableNotReady | Reason::Internal))
                    && let Some(Running { mut services, .. }) = running.take()
                {
                    _ = services.give_up().await;
                }
                // A lost race shows neither that an earlier problem is gone, nor a new one.
                if !has_lost_a_race {
                    self.report(service, problem);
                }
            }
        }
    }

    async fn turn(&self, running: &mut Option<Running>, latest: &Ledger, service: Service) -> Result<Outcome<usize>> {
        let Running { services, next_survey, heard } = match running {
            Some(running) => running,
            None => {
                let (storage, policy, host) = (self.storage.clone(), self.policy.clone(), self.host.clone());
                let services = Services::open(storage, &latest.owner, policy, Arc::clone(&self.lock), host).await?;
                running.insert(Running { services, next_survey: Instant::now() + SURVEY_INTERVAL, heard: 0 })
            }
        };
        let known = services.table().ledger();
        // Other engines' commits, and savepoints that are deleted, do not show in the ledger.
        if Instant::now() >= *next_survey {
            services.survey().await?;
            *next_survey = Instant::now() + SURVEY_INTERVAL;
        } else if *heard < latest.sequence || known.table_id != latest.table_id {
            services.catch_up().await?;
            *heard = services.table().ledger().sequence;
        }
        let outcome = services.run(service, Trigger::WhenDue).await;
        let backlog = services.backlog(service);
        self.status.send_if_modified(|status| status.backlog.insert(service, backlog) != Some(backlog));
        outcome
    }

    fn report(&self, service: Service, problem: Option<Problem>) {
        self.status.send_if_modified(|status| {
            if status.failing.get(&service) == problem.as_ref() {
                return false;
            }
            match problem {
                Some(problem) => {
                    tracing::warn!(%service, %problem, "a table service failed");
                    status.failing.insert(service, problem)
                }
                None => status.failing.remove(&service),
            };
            true
        });
    }
}
