//! Runs the table services when they are due, beside the keeper's rounds, so that a long one delays no rollback.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tributary_base::{Host, Problem, Result, catch_panic};
use tributary_ledger::{Ledger, Outcome, Policy, Service};
use tributary_storage::Storage;
use tributary_table::Lock;

use crate::rounds::{RESCAN_INTERVAL, ROUND_INTERVAL, needs_reopening};
use crate::services::{Services, Trigger};
use crate::status::KeeperStatus;

const LONGEST_RETRY: Duration = Duration::from_mins(5);
/// After lost races the pause grows only this often.
const RACE_BACKOFF_STEPS: u32 = 3;

pub(crate) struct Scheduler {
    pub(crate) storage: Storage,
    pub(crate) policy: Policy,
    pub(crate) lock: Arc<dyn Lock>,
    pub(crate) host: Host,
    pub(crate) status: watch::Sender<KeeperStatus>,
}

/// The open table, which is kept between turns.
struct Opened {
    services: Services,
    next_rescan: Instant,
    /// The ledger's sequence when the view last caught up. A step of our own reads the ledger, but not the commits.
    caught_up_to: u64,
}

/// The pause of a service whose last turn has failed or lost a race.
struct Retry {
    /// How often the pause has grown.
    step: u32,
    at: Instant,
}

impl Scheduler {
    pub(crate) async fn run(self, shutdown: CancellationToken) {
        let mut opened = None;
        shutdown.run_until_cancelled(self.take_turns(&mut opened)).await;
        close(&mut opened).await;
    }

    async fn take_turns(&self, opened: &mut Option<Opened>) {
        let mut retries: BTreeMap<Service, Retry> = BTreeMap::new();
        loop {
            sleep(ROUND_INTERVAL).await;
            let Some(ledger) = self.status.borrow().ledger.clone() else { continue };
            for service in Service::ALL {
                let is_pausing = retries.get(&service).is_some_and(|retry| retry.at > Instant::now());
                if is_pausing || !self.may_have_work(&ledger, service) {
                    continue;
                }
                let next_step = retries.remove(&service).map_or(0, |retry| retry.step + 1);
                match catch_panic(self.turn(opened, &ledger, service)).await {
                    Ok(Outcome::Done(_)) => self.report(service, None),
                    // A lost race shows neither that an earlier problem is gone, nor a new one.
                    Ok(Outcome::Conflicted(_)) => {
                        retries.insert(service, self.retry(next_step.min(RACE_BACKOFF_STEPS)));
                    }
                    Err(problem) => {
                        retries.insert(service, self.retry(next_step));
                        if needs_reopening(&problem) {
                            close(opened).await;
                        }
                        self.report(service, Some(problem));
                    }
                }
            }
        }
    }

    /// While all services are suspended, the table is opened only for what must go on even so.
    fn may_have_work(&self, ledger: &Ledger, service: Service) -> bool {
        // A plan is finished, since other engines would find it pending.
        let is_planned = ledger.maintenance.planned.values().any(|action| Service::of(*action) == Some(service));
        let has_lists = service == Service::Cleaning && !ledger.deletes.lists.is_empty();
        self.policy.suspended.len() < Service::ALL.len() || is_planned || has_lists
    }

    fn retry(&self, step: u32) -> Retry {
        Retry { step, at: Instant::now() + self.host.backoff(step, ROUND_INTERVAL, LONGEST_RETRY) }
    }

    async fn turn(&self, opened: &mut Option<Opened>, latest: &Ledger, service: Service) -> Result<Outcome<usize>> {
        let Opened { services, next_rescan, caught_up_to } = match opened {
            Some(opened) => opened,
            None => opened.insert(self.open(&latest.owner).await?),
        };
        // Other engines' commits, and savepoints that are deleted, do not show in the ledger.
        if Instant::now() >= *next_rescan {
            services.rescan().await?;
            *next_rescan = Instant::now() + RESCAN_INTERVAL;
        } else if *caught_up_to < latest.sequence || services.table().ledger().table_id != latest.table_id {
            services.catch_up().await?;
            *caught_up_to = services.table().ledger().sequence;
        }
        let outcome = services.run(service, Trigger::WhenDue).await;
        let backlog = services.backlog(service);
        self.status.send_if_modified(|status| status.backlog.insert(service, backlog) != Some(backlog));
        outcome
    }

    async fn open(&self, owner: &str) -> Result<Opened> {
        let lock = Arc::clone(&self.lock);
        let services =
            Services::open(self.storage.clone(), owner, self.policy.clone(), lock, self.host.clone()).await?;
        Ok(Opened { services, next_rescan: Instant::now() + RESCAN_INTERVAL, caught_up_to: 0 })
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

async fn close(opened: &mut Option<Opened>) {
    if let Some(mut opened) = opened.take() {
        opened.services.give_up().await;
    }
}
