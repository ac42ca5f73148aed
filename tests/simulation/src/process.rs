//! One life of a pod. It is frozen or killed by holding up all that it says to the world and hears from it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tributary_base::{Clock, Host};

use crate::World;

#[derive(Clone)]
pub(crate) struct Process(Arc<Life>);

struct Life {
    pod: String,
    world: World,
    skew_millis: i64,
    crashed: CancellationToken,
    /// Set at most once, so that freezes never add up to more than the grace period.
    thaws: OnceLock<Instant>,
}

impl Process {
    pub(crate) fn new(world: &World, pod: &str) -> Self {
        let most = world.setup().clock_skew.as_millis() as i64;
        let skew_millis = world.random(|random| random.i64(-most..=most));
        let (crashed, thaws) = Default::default();
        Self(Arc::new(Life { pod: pod.into(), world: world.clone(), skew_millis, crashed, thaws }))
    }

    pub(crate) fn pod(&self) -> &str {
        &self.0.pod
    }

    pub(crate) fn world(&self) -> &World {
        &self.0.world
    }

    pub(crate) fn host(&self) -> Host {
        let mut host = Host::new(self.pod(), Arc::new(self.clone()), self.world().random(|random| random.u64(..)));
        host.rest = self.world().rest();
        host
    }

    pub(crate) fn crash(&self) {
        self.world().note(self.pod(), format_args!("crashes"));
        self.0.crashed.cancel();
    }

    pub(crate) async fn crashed(&self) {
        self.0.crashed.cancelled().await;
    }

    pub(crate) fn freeze(&self, duration: Duration) {
        if self.0.thaws.set(Instant::now() + duration).is_ok() {
            self.world().note(self.pod(), format_args!("freezes for {duration:?}"));
            self.world().stay_busy_for(duration);
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        !self.0.crashed.is_cancelled() && self.0.thaws.get().is_none_or(|thaws| *thaws <= Instant::now())
    }

    /// Returns once the process runs, which is never if it has crashed.
    pub(crate) async fn running(&self) {
        if let Some(thaws) = self.0.thaws.get().filter(|thaws| **thaws > Instant::now()) {
            sleep_until(*thaws).await;
        }
        if self.0.crashed.is_cancelled() {
            std::future::pending::<()>().await;
        }
    }
}

impl Clock for Process {
    fn now_millis(&self) -> i64 {
        self.world().now_millis() + self.0.skew_millis
    }
}
