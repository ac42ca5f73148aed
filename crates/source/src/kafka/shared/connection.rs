//! The two clients that many sources share, and the survey of all their topics.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::{Semaphore, watch};
use tokio::time::sleep;
use tributary_base::Result;

use crate::kafka::client::{self, SharedClient};
use crate::kafka::cluster::{Call, Survey};
use crate::kafka::fetch_size::allow_small_fetches;
use crate::kafka::{KafkaSettings, Sasl, in_time, on_thread};
use crate::state::SourceState;

/// The pause between two surveys. It is the longest that a record waits before it is fetched.
const SURVEY_INTERVAL: Duration = Duration::from_secs(1);
/// Each request and each fetch blocks a thread, so these limit the threads.
const CONCURRENT_REQUESTS: usize = 32;
const CONCURRENT_MIRRORS: usize = 4;
const CONCURRENT_FETCHES: usize = 8;
const CONCURRENT_OWN_CLIENTS: usize = 4;

/// What is fetched beyond a reader's turn is thrown away, so fetches are small. A broker sends one whole batch in any
/// case. It answers at once, since the next fetch for another table waits behind this one.
const FETCH_PROPERTIES: [(&str, &str); 5] = [
    ("max.partition.fetch.bytes", "262144"),
    ("fetch.max.bytes", "1048576"),
    ("queued.max.messages.kbytes", "512"),
    ("fetch.min.bytes", "1"),
    ("fetch.wait.max.ms", "10"),
];

/// The latest survey, or `None` before the first.
pub(super) type Surveys = watch::Receiver<Option<Result<Arc<Survey>>>>;

/// One way to reach one cluster.
pub(super) struct Connection {
    /// They are those of its first source. Only what says how to connect is used.
    settings: Arc<KafkaSettings>,
    /// After a failed survey there are none, so that new ones start again from the bootstrap servers.
    clients: Mutex<Option<Clients>>,
    interests: Mutex<BTreeMap<String, Weak<Interest>>>,
    surveys: watch::Sender<Option<Result<Arc<Survey>>>>,
    requests: Arc<Semaphore>,
    mirrors: Arc<Semaphore>,
    pub(super) fetches: Arc<Semaphore>,
    pub(super) own_clients: Semaphore,
}

/// They are apart so that no request waits behind a fetch.
#[derive(Clone)]
struct Clients {
    asking: Arc<SharedClient>,
    fetching: Arc<SharedClient>,
}

/// A topic is surveyed for as long as somebody holds this.
#[derive(Default)]
pub(super) struct Interest {
    /// A client can fetch a partition from only one place at a time, so a topic's readers take turns.
    pub(super) fetching: Arc<tokio::sync::Mutex<()>>,
}

impl Connection {
    /// Starts to survey, until the connection is dropped.
    pub(super) fn start(settings: Arc<KafkaSettings>) -> Arc<Self> {
        let connection = Arc::new(Self {
            settings,
            clients: Mutex::default(),
            interests: Mutex::default(),
            surveys: watch::Sender::default(),
            requests: Arc::new(Semaphore::new(CONCURRENT_REQUESTS)),
            mirrors: Arc::new(Semaphore::new(CONCURRENT_MIRRORS)),
            fetches: Arc::new(Semaphore::new(CONCURRENT_FETCHES)),
            own_clients: Semaphore::new(CONCURRENT_OWN_CLIENTS),
        });
        let weak = Arc::downgrade(&connection);
        tokio::spawn(async move {
            while let Some(connection) = weak.upgrade() {
                connection.survey().await;
                sleep(SURVEY_INTERVAL).await;
            }
        });
        connection
    }

    pub(super) fn serves(&self, other: &KafkaSettings) -> bool {
        let region = |settings: &KafkaSettings| match &settings.sasl {
            Some(Sasl::MskIam(signer)) => Some(signer.region.clone()),
            _ => None,
        };
        self.settings.client_config().config_map() == other.client_config().config_map()
            && region(&self.settings) == region(other)
    }

    pub(super) fn take_interest_in(&self, topic: &str) -> Arc<Interest> {
        let mut interests = lock(&self.interests);
        interests.get(topic).and_then(Weak::upgrade).unwrap_or_else(|| {
            let interest = Arc::default();
            interests.insert(topic.to_owned(), Arc::downgrade(&interest));
            interest
        })
    }

    pub(super) fn surveys(&self) -> Surveys {
        self.surveys.subscribe()
    }

    /// Returns what the latest survey says of these topics, if it has asked for them.
    pub(super) fn surveyed(&self, topics: &[String]) -> Option<Result<SourceState>> {
        match self.surveys.borrow().as_ref()? {
            Ok(survey) => survey.state_of(topics),
            Err(problem) => Some(Err(problem.clone())),
        }
    }

    /// Makes a source's own requests.
    pub(super) async fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        settings: &Arc<KafkaSettings>,
        ask: impl FnOnce(&Call<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        in_time(settings, self.ask_within(&self.requests, settings, ask)).await
    }

    /// Makes requests that nothing waits for, and that must not take the place of others when they are slow.
    pub(super) async fn ask_aside(
        self: &Arc<Self>,
        settings: &Arc<KafkaSettings>,
        ask: impl FnOnce(&Call<'_>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.ask_within(&self.mirrors, settings, ask).await
    }

    async fn ask_within<T: Send + 'static>(
        self: &Arc<Self>,
        limit: &Arc<Semaphore>,
        settings: &Arc<KafkaSettings>,
        ask: impl FnOnce(&Call<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = Arc::clone(limit).acquire_owned().await;
        // During an outage only the survey keeps trying, and it knows the cause best.
        if let Some(Err(problem)) = &*self.surveys.borrow() {
            return Err(problem.clone());
        }
        let (connection, settings) = (Arc::clone(self), Arc::clone(settings));
        on_thread(move || {
            let _turn = turn;
            ask(&Call::new(&settings, &connection.clients()?.asking))
        })
        .await
    }

    /// Blocks if it must make the client.
    pub(super) fn fetching_client(&self) -> Result<Arc<SharedClient>> {
        Ok(self.clients()?.fetching)
    }

    fn clients(&self) -> Result<Clients> {
        let mut clients = lock(&self.clients);
        if let Some(clients) = &*clients {
            return Ok(clients.clone());
        }
        let mut config = self.settings.client_config();
        for (property, value) in FETCH_PROPERTIES {
            config.set(property, value);
        }
        allow_small_fetches(&mut config);
        let fetching = Arc::new(client::create_with(config, &self.settings, None)?.into());
        let asking = Arc::new(client::create(&self.settings, None)?.into());
        Ok(clients.insert(Clients { asking, fetching }).clone())
    }

    async fn survey(self: Arc<Self>) {
        let topics: Vec<String> = {
            let mut interests = lock(&self.interests);
            interests.retain(|_, interest| interest.strong_count() > 0);
            interests.keys().cloned().collect()
        };
        if topics.is_empty() {
            return;
        }
        let connection = Arc::clone(&self);
        let survey = in_time(&self.settings, on_thread(move || connection.survey_now(&topics))).await;
        self.surveys.send_replace(Some(survey.map(Arc::new)));
    }

    fn survey_now(&self, topics: &[String]) -> Result<Survey> {
        let Clients { asking, fetching } = self.clients()?;
        let survey = Call::new(&self.settings, &asking).survey(topics);
        client::serve_events(&asking);
        let has_failed_for_good =
            matches!(client::serve_events(&fetching), Some((rdkafka::error::RDKafkaErrorCode::Fatal, _)));
        // The other client may still be talking to the brokers of the earlier cluster.
        let is_other_cluster = |survey: &Survey| matches!(&*self.surveys.borrow(), Some(Ok(earlier)) if earlier.cluster_id() != survey.cluster_id());
        if has_failed_for_good || survey.as_ref().map_or(true, is_other_cluster) {
            *lock(&self.clients) = None;
        }
        survey
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
