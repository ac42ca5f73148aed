//! Finds the topics of a set, and the key of each one's table. It writes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tributary_api::{Blueprint, Discovery, FoundKey, Placement, TopicFinding};
use tributary_base::{Reason, Result, catch_panic};
use tributary_hudi::kind::Layout;
use tributary_source::kafka::KafkaSource;
use tributary_source::{Source, SourceState};
use tributary_storage::config::SecretKeys;
use tributary_table::read_ledger;
use tributary_writer::preview;

use crate::commons::Commons;
use crate::config::{Name, invalid};
use crate::problems;
use crate::security::Secrets;
use crate::stores::Stores;
use crate::writers::Writer;

/// The pause between two listings of the topics.
const LISTING_INTERVAL: Duration = Duration::from_secs(5);
/// A topic of heartbeats never shows a key, so one that has messages is read ever less often.
const LONGEST_RETRY: Duration = Duration::from_mins(5);
/// A look waits for the next survey of its topic, and is otherwise brief.
const CONCURRENT_LOOKS: usize = 128;

/// Finds a Secret by its name.
pub(crate) type SecretFinder = Box<dyn Fn(&str) -> Result<SecretKeys> + Send + Sync>;

/// Searches for one set, under one spec.
pub(crate) struct Finder {
    pub(crate) set: Name,
    pub(crate) generation: i64,
    pub(crate) blueprint: Arc<Blueprint>,
    pub(crate) secrets: SecretFinder,
    pub(crate) commons: Arc<Commons>,
}

/// What one round leaves to the next.
#[derive(Default)]
struct Progress {
    lister: Option<KafkaSource>,
    unused_overrides: Vec<usize>,
    /// The topics whose keys are still unknown.
    searches: BTreeMap<String, KeySearch>,
}

#[derive(Default)]
struct KeySearch {
    /// It is set once the table has been found not to exist.
    source: Option<Arc<dyn Source>>,
    /// What the topic held when it last showed no key.
    fruitless: Option<SourceState>,
    tries: u32,
    not_before: Option<Instant>,
}

impl Finder {
    /// Looks at every topic once.
    pub(crate) async fn once(&self) -> Discovery {
        let found = watch::Sender::default();
        self.round(&mut Progress::default(), &found).await;
        found.send_replace(None).unwrap_or_default()
    }

    /// Keeps `found` current, until the future is dropped.
    pub(crate) async fn follow(self, found: watch::Sender<Option<Discovery>>) {
        let mut progress = Progress::default();
        loop {
            self.round(&mut progress, &found).await;
            sleep(LISTING_INTERVAL).await;
        }
    }

    async fn round(&self, progress: &mut Progress, found: &watch::Sender<Option<Discovery>>) {
        let listed = catch_panic(self.list(progress)).await;
        let mut topics = found.borrow().as_ref().map(|found| found.topics.clone()).unwrap_or_default();
        match &listed {
            Ok(names) => {
                topics = names.iter().map(|name| (name.clone(), topics.remove(name).unwrap_or_default())).collect();
            }
            // An outage says nothing of the topics.
            Err(problem) if !problem.reason.stalls() => {}
            Err(_) => topics.clear(),
        }
        let mut searches = std::mem::take(&mut progress.searches);
        let unknown = topics.iter().filter(|(_, finding)| finding.key.is_none() && listed.is_ok());
        let looks = unknown.filter_map(|(topic, _)| {
            let placement = self.blueprint.place(topic).ok().flatten().filter(Placement::needs_key)?;
            Some(self.look(topic.clone(), placement, searches.remove(topic).unwrap_or_default()))
        });
        let mut looks = stream::iter(looks.collect::<Vec<_>>()).buffer_unordered(CONCURRENT_LOOKS);
        let problem = listed.err().as_ref().map(problems::report);
        let unused_overrides = progress.unused_overrides.clone();
        let discovery = Some(Discovery { generation: self.generation, problem, topics, unused_overrides });
        found.send_if_modified(|known| std::mem::replace(known, discovery) != *known);

        while let Some((topic, search, finding)) = looks.next().await {
            if finding.as_ref().is_none_or(|finding| finding.key.is_none()) {
                progress.searches.insert(topic.clone(), search);
            }
            if let Some(finding) = finding {
                found.send_modify(|found| _ = found.get_or_insert_default().topics.insert(topic, finding));
            }
        }
    }

    /// Lists the topics that the set wants, unless there are none or too many.
    async fn list(&self, Progress { lister, unused_overrides, .. }: &mut Progress) -> Result<Vec<String>> {
        let example = &self.blueprint.variants()[0].placement;
        let kafka = example.writer.source.kafka.as_ref().ok_or_else(|| invalid("a set needs a Kafka source"))?;
        let lister = match lister {
            Some(lister) => lister,
            None => lister.insert(KafkaSource::new(self.writer(example)?.kafka_settings(kafka, self.commons.memory)?)?),
        };
        let mut topics = lister.all_topics().await?;
        let earlier = std::mem::replace(unused_overrides, self.blueprint.unused_overrides(&topics));
        let newly_unused = unused_overrides.iter().filter(|index| !earlier.contains(index));
        for message in newly_unused.filter_map(|index| self.blueprint.spec().unused_override(*index)) {
            tracing::warn!(set = self.set.name, "{message}");
        }
        topics.retain(|topic| self.blueprint.wants(topic));
        let (count, limit, servers) = (topics.len(), self.blueprint.spec().max_tables(), &kafka.bootstrap_servers);
        match count {
            0 => Err(Reason::TopicNotFound.because(format_args!("no topic at {servers} matches topicPattern"))),
            _ if count > limit => Err(Reason::TooManyTables.because(format_args!(
                "topicPattern matches {count} topics, and maxTables is {limit}: narrow the pattern, or raise the limit"
            ))),
            _ => Ok(topics),
        }
    }

    /// Gives no finding if there has been no reason to look again.
    async fn look(
        &self,
        topic: String,
        placement: Placement,
        mut search: KeySearch,
    ) -> (String, KeySearch, Option<TopicFinding>) {
        if search.not_before.is_some_and(|time| Instant::now() < time) {
            return (topic, search, None);
        }
        let finding = match catch_panic(self.find_key(&placement, &mut search)).await {
            Ok(key) => TopicFinding { key: Some(key), problem: None },
            Err(problem) => TopicFinding { key: None, problem: Some(problems::report(&problem)) },
        };
        (topic, search, Some(finding))
    }

    /// A table that exists keeps its key, whatever has become of its topic's first events.
    async fn find_key(&self, placement: &Placement, search: &mut KeySearch) -> Result<FoundKey> {
        let mut writer = self.writer(placement)?;
        // Only then are the messages' keys read.
        writer.spec.require_source_key = Some(true);
        let source = match &search.source {
            Some(source) => Arc::clone(source),
            None => {
                if let Some(ledger) = read_ledger(&writer.stores.table()?).await? {
                    let config = &ledger.definition.config;
                    let is_append = config.kind().layout == Layout::NewFile;
                    let columns = if is_append { Vec::new() } else { config.record_key.clone() };
                    return Ok(FoundKey { columns, is_stored: true });
                }
                Arc::clone(search.source.insert(writer.source()?))
            }
        };
        let state = source.poll().await?;
        let has_messages = state.all_readable().any(|(_, offsets)| !offsets.is_empty());
        if has_messages && search.fruitless.as_ref() != Some(&state) {
            search.not_before =
                Some(Instant::now() + crate::host().backoff(search.tries, LISTING_INTERVAL, LONGEST_RETRY));
            search.tries += 1;
            let (records, start_from) = (writer.record_settings()?, writer.start_from()?);
            if let Some(columns) = preview::source_key(&records, &source, start_from.as_ref()).await? {
                return Ok(FoundKey { columns, is_stored: false });
            }
            search.fruitless = Some(state);
        }
        Err(Reason::AwaitingSchema.because("it has had no change of a row yet, which would show its key"))
    }

    fn writer(&self, Placement { writer_name, writer, table, .. }: &Placement) -> Result<Writer> {
        Ok(Writer {
            name: self.set.sibling(writer_name),
            spec: writer.clone(),
            stores: Stores::of(table, &self.secrets)?,
            table: table.clone(),
            secrets: Secrets::of(writer, &self.secrets),
            commons: Some(Arc::clone(&self.commons)),
        })
    }
}
