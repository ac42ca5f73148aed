//! How a writer proves itself to Kafka and to a schema registry.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The certificates of a TLS connection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// The certificates to trust, in PEM. Default: the system's roots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<Credential>,
    /// The client's certificate, in PEM, for mutual TLS.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate: Option<Credential>,
    /// Its key, in PEM and not encrypted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<SecretValue>,
}

/// How a writer logs in to Kafka.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sasl {
    /// AwsMskIam uses the pod's identity, and always TLS.
    pub mechanism: SaslMechanism,
    /// For all but AwsMskIam.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<Credential>,
    /// For all but AwsMskIam.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<SecretValue>,
    /// For AwsMskIam.
    #[schemars(length(min = 1, max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
}

/// The ways to log in to Kafka.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum SaslMechanism {
    Plain,
    ScramSha256,
    ScramSha512,
    AwsMskIam,
}

/// A value that is not secret, and so may be given inline or in a Secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a value or a secretKeyRef")]
pub struct Credential {
    /// The text itself.
    #[schemars(length(min = 1, max = 65536))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// In place of value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_key_ref: Option<SecretKeyRef>,
}

/// A value that may only be given in a Secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a secretKeyRef, since a secret is never written inline"
)]
pub struct SecretValue {
    /// A change of the Secret takes effect with no restart.
    pub secret_key_ref: SecretKeyRef,
}

/// A reference to one key of a Secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretKeyRef {
    /// A Secret in this namespace.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// One of its keys.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}
