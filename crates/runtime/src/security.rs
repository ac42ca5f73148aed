//! From a writer's references to Secrets to its credentials.

use std::collections::BTreeMap;
use std::sync::Arc;

use object_store::aws::AmazonS3Builder;
use tributary_api::{self as api, SaslMechanism};
use tributary_base::{Login, Reason, Result, Secret, Tls};
use tributary_source::kafka::{MskIam, Sasl};
use tributary_storage::config::SecretKeys;

use crate::config::invalid;

/// Those of a writer's Secrets that exist, by name.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Secrets(BTreeMap<String, SecretKeys>);

impl Secrets {
    pub(crate) fn of(spec: &api::StreamWriterSpec, find: impl Fn(&str) -> Result<SecretKeys>) -> Self {
        Self(spec.secret_names().into_iter().filter_map(|name| Some((name.to_owned(), find(name).ok()?))).collect())
    }

    fn at(&self, api::SecretKeyRef { name, key }: &api::SecretKeyRef) -> Result<Secret> {
        let missing =
            || Reason::AuthenticationFailed.because(format_args!("Secret {name} does not exist, or is empty"));
        self.0.get(name).ok_or_else(missing)?.credential(key).map(Secret::new)
    }

    fn credential(&self, credential: &api::Credential) -> Result<Secret> {
        match &credential.secret_key_ref {
            Some(reference) => self.at(reference),
            None => Ok(Secret::new(credential.value.clone().unwrap_or_default())),
        }
    }

    /// Looks up a user's name and password, or a certificate and its key.
    pub(crate) fn login(
        &self,
        shown: &Option<api::Credential>,
        hidden: &Option<api::SecretValue>,
    ) -> Result<Option<Login>> {
        let (Some(shown), Some(hidden)) = (shown, hidden) else { return Ok(None) };
        Ok(Some(Login { claim: self.credential(shown)?, proof: self.at(&hidden.secret_key_ref)? }))
    }

    pub(crate) fn tls(&self, tls: &api::Tls) -> Result<Tls> {
        let authority = tls.ca.as_ref().map(|ca| self.credential(ca)).transpose()?;
        Ok(Tls { authority, identity: self.login(&tls.certificate, &tls.key)? })
    }

    pub(crate) fn sasl(&self, sasl: &api::Sasl) -> Result<Sasl> {
        let mechanism = match sasl.mechanism {
            SaslMechanism::Plain => "PLAIN",
            SaslMechanism::ScramSha256 => "SCRAM-SHA-256",
            SaslMechanism::ScramSha512 => "SCRAM-SHA-512",
            SaslMechanism::AwsMskIam => return msk(sasl.region.as_deref().unwrap_or_default()).map(Sasl::MskIam),
        };
        let login = self.login(&sasl.username, &sasl.password)?;
        let login = login.ok_or_else(|| invalid("sasl needs a username and a password"))?;
        Ok(Sasl::Password { mechanism, username: login.claim, password: login.proof })
    }
}

/// The S3 client's credential chain is AWS's own, and no bucket is ever asked for.
fn msk(region: &str) -> Result<MskIam> {
    let client = AmazonS3Builder::from_env().with_region(region).with_bucket_name("none").build().map_err(invalid)?;
    let runtime = tokio::runtime::Handle::try_current().map_err(|error| Reason::Internal.because(error))?;
    Ok(MskIam { region: region.into(), credentials: Arc::clone(client.credentials()), runtime })
}
