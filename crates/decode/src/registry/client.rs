//! The client of a Confluent-compatible schema registry. A schema never changes under its id, so each is fetched once
//! for a subject.

use std::fmt::{self, Debug};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use lru::LruCache;
use reqwest::{Certificate, Identity, StatusCode, Url};
use serde::Deserialize;
use tributary_base::{Login, Problem, Reason, Result, Tls};

use super::schema::{RegisteredSchema, SchemaText};
use crate::schema::producer::ProducerSchema;

const TIME_LIMIT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 4 << 20;
const MAX_REFERENCES: usize = 256;
const MAX_CACHED: NonZeroUsize = NonZeroUsize::new(4096).unwrap();
/// Confluent's codes for an unknown subject, version and schema. Any other 404 may be a wrong URL.
const NOT_FOUND_CODES: [u32; 3] = [40401, 40402, 40403];

/// How to reach a schema registry.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RegistrySettings {
    /// Its address, which must hold no password.
    pub url: String,
    /// The certificates with which to connect.
    pub tls: Tls,
    /// A user name and a password.
    pub login: Option<Login>,
}

/// A schema registry, with the schemas that it has given so far.
pub struct Registry {
    url: Url,
    access: Mutex<Access>,
    cache: Mutex<Cache>,
}

/// An id is unique only within one of the registry's contexts, and the subject tells which context is meant.
struct Cache {
    by_subject: LruCache<(String, u32), Arc<RegisteredSchema>>,
    /// Topics that share a schema share its compiled form.
    by_text: LruCache<SchemaText, Arc<RegisteredSchema>>,
}

#[derive(Clone)]
struct Access {
    login: Option<Login>,
    http: reqwest::Client,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    id: Option<u32>,
    subject: Option<String>,
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

/// Returns the subject under which a topic's values have their schemas by default.
pub(crate) fn value_subject(topic: &str) -> String {
    format!("{topic}-value")
}

impl Reply {
    /// A subject in a context is spelled `:.context:subject`. A reference that names no context is in its user's.
    fn take_references(&mut self) -> Vec<Reference> {
        let mut references = self.references.take().unwrap_or_default();
        if let Some((context, _)) = self.subject.as_ref().and_then(|it| it.strip_prefix(":.")?.split_once(':')) {
            for reference in references.iter_mut().filter(|reference| !reference.subject.starts_with(":.")) {
                reference.subject = format!(":.{context}:{}", reference.subject);
            }
        }
        references
    }
}

impl Debug for Registry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A query may hold a token.
        write!(formatter, "{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }
}

impl Registry {
    /// Makes a client, which connects to nothing until it is used.
    pub fn new(RegistrySettings { url, tls, login }: RegistrySettings) -> Result<Self> {
        let url = Url::parse(&url).ok().filter(|url| !url.cannot_be_a_base() && url.password().is_none());
        let url = url.ok_or_else(|| invalid("url must be an http(s):// URL without a password"))?;
        let cache = Cache { by_subject: LruCache::new(MAX_CACHED), by_text: LruCache::new(MAX_CACHED) };
        Ok(Self { url, access: Mutex::new(Access { login, http: http_client(&tls)? }), cache: Mutex::new(cache) })
    }

    /// From now on, it logs in as `other` does.
    pub fn take_credentials_of(&self, other: &Self) {
        let access = other.access();
        *self.access.lock().unwrap_or_else(PoisonError::into_inner) = access;
    }

    fn access(&self) -> Access {
        self.access.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Returns the schema that has this id, or `None` if the registry says that it has none.
    pub(crate) async fn schema(&self, subject: &str, id: u32) -> Result<Option<Arc<RegisteredSchema>>> {
        if let Some(schema) = self.cache().by_subject.get(&(subject.to_owned(), id)) {
            return Ok(Some(Arc::clone(schema)));
        }
        let Some(mut reply) = self.with_id(subject, id).await? else { return Ok(None) };
        let references = self.referenced(reply.take_references()).await?;
        let text = SchemaText { own: reply.schema, references };
        self.remember(subject, id, reply.schema_type.as_deref(), text).map(Some)
    }

    /// Takes a schema without references as if the registry had given it for the values of `topic`.
    pub fn assume(&self, topic: &str, id: u32, schema: &str) -> Result<()> {
        let text = SchemaText { own: schema.to_owned(), references: Vec::new() };
        self.remember(&value_subject(topic), id, None, text).map(drop)
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remember(&self, subject: &str, id: u32, kind: Option<&str>, text: SchemaText) -> Result<Arc<RegisteredSchema>> {
        let shared = self.cache().by_text.get(&text).cloned();
        let schema = match shared {
            Some(schema) => schema,
            None => Arc::new(RegisteredSchema::compile(kind, &text).map_err(|why| {
                Reason::SchemaIncompatible.because(format_args!("the registry's schema {id} cannot be used: {why}"))
            })?),
        };
        let mut cache = self.cache();
        cache.by_text.put(text, Arc::clone(&schema));
        cache.by_subject.put((subject.to_owned(), id), Arc::clone(&schema));
        Ok(schema)
    }

    async fn with_id(&self, subject: &str, id: u32) -> Result<Option<Reply>> {
        // Ids are signed in the registry, and it may answer a larger one with anything.
        if id.cast_signed() <= 0 {
            return Ok(None);
        }
        let mut url = self.url_of(&["schemas", "ids", &id.to_string()]);
        let under_any_subject = url.clone();
        url.query_pairs_mut().append_pair("subject", subject);
        match self.get(url).await? {
            // A producer may name its subjects after its records, and not after the topic.
            None => self.get(under_any_subject).await,
            found => Ok(found),
        }
    }

    /// Returns the id of a subject's latest schema.
    pub(crate) async fn latest_id(&self, subject: &str) -> Result<Option<u32>> {
        let found = self.get(self.url_of(&["subjects", subject, "versions", "latest"])).await?;
        Ok(found.and_then(|reply| reply.id))
    }

    /// Returns the latest schema of a topic's values, if the registry can tell it.
    pub(crate) async fn latest_of_topic(&self, topic: &str) -> Result<Option<ProducerSchema>> {
        let subject = value_subject(topic);
        let Some(id) = self.latest_id(&subject).await? else { return Ok(None) };
        Ok(self.schema(&subject, id).await?.and_then(|schema| schema.of_messages()))
    }

    /// Fetches the names and texts of the schemas, and of those that they refer to, each before its users.
    async fn referenced(&self, references: Vec<Reference>) -> Result<Vec<(String, String)>> {
        let mut ordered: Vec<(String, String)> = Vec::new();
        let mut fetched = 0;
        // A reference is visited twice. The second time, it has its text and those that it refers to are in order.
        let mut waiting: Vec<(Reference, Option<String>)> = references.into_iter().map(|it| (it, None)).collect();
        while let Some((reference, text)) = waiting.pop() {
            if ordered.iter().any(|(name, _)| *name == reference.name) {
                continue;
            } else if let Some(text) = text {
                ordered.push((reference.name, text));
                continue;
            }
            fetched += 1;
            let Reference { subject, version, .. } = &reference;
            let found = self.get(self.url_of(&["subjects", subject, "versions", &version.to_string()])).await?;
            let mut found = match found {
                Some(found) if fetched <= MAX_REFERENCES => found,
                _ => {
                    return Err(Reason::SchemaIncompatible.because(format_args!(
                        "a schema refers to version {version} of {subject}, which is gone, or to over \
                         {MAX_REFERENCES} others"
                    )));
                }
            };
            let inner = found.take_references();
            waiting.push((reference, Some(found.schema)));
            waiting.extend(inner.into_iter().map(|inner| (inner, None)));
        }
        Ok(ordered)
    }

    fn url_of(&self, path: &[&str]) -> Url {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url
    }

    async fn get(&self, url: Url) -> Result<Option<Reply>> {
        #[derive(Deserialize)]
        struct Failure {
            error_code: u32,
        }
        let Access { login, http } = self.access();
        let mut request = http.get(url);
        if let Some(Login { claim: user, proof: password }) = &login {
            request = request.basic_auth(user.expose(), Some(password.expose()));
        }
        let mut response = request.send().await.map_err(|error| self.failed(&error))?;
        let status = response.status();
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.failed(&error))? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(self.problem(Reason::SchemaIncompatible, "a schema is larger than the limit of 4 MiB"));
            }
        }
        let is_unknown =
            || serde_json::from_slice(&body).is_ok_and(|it: Failure| NOT_FOUND_CODES.contains(&it.error_code));
        match status {
            StatusCode::OK => serde_json::from_slice(&body)
                .map_err(|_| self.problem(Reason::RegistryUnreachable, "its reply is no schema")),
            StatusCode::NOT_FOUND if is_unknown() => Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(self.problem(Reason::AuthenticationFailed, status)),
            _ => Err(self.problem(Reason::RegistryUnreachable, status)),
        }
    }

    fn failed(&self, error: &reqwest::Error) -> Problem {
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
        self.problem(Reason::RegistryUnreachable, causes.last().map(ToString::to_string).unwrap_or_default())
    }

    fn problem(&self, reason: Reason, detail: impl fmt::Display) -> Problem {
        reason.because(format_args!("the schema registry at {self:?}: {detail}"))
    }
}

fn http_client(tls: &Tls) -> Result<reqwest::Client> {
    let mut builder = reqwest::Client::builder().timeout(TIME_LIMIT).redirect(reqwest::redirect::Policy::none());
    if let Some(authority) = &tls.authority {
        let roots = Certificate::from_pem_bundle(authority.expose().as_bytes()).ok().filter(|roots| !roots.is_empty());
        builder = builder.tls_certs_only(roots.ok_or_else(|| invalid("tls.ca is not a certificate in PEM"))?);
    }
    if let Some(Login { claim: certificate, proof: key }) = &tls.identity {
        let identity = Identity::from_pem(format!("{}\n{}", certificate.expose(), key.expose()).as_bytes());
        builder = builder.identity(identity.map_err(|_| invalid("tls.certificate and tls.key are not a pair in PEM"))?);
    }
    builder.build().map_err(|_| invalid("its TLS settings cannot be used"))
}

fn invalid(what: &str) -> Problem {
    Reason::InvalidSpec.because(format_args!("format.schemaRegistry: {what}"))
}
