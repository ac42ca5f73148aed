//! How a writer authenticates to Kafka and to a schema registry.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The certificates of a TLS connection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// The CA certificates to trust, in PEM. The default is the system's root certificates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<Credential>,
    /// The client's certificate, in PEM, for mutual TLS.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate: Option<Credential>,
    /// The private key of the client's certificate, in PEM and not encrypted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<SecretValue>,
}

/// How a writer logs in to Kafka.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sasl {
    /// The SASL mechanism. Plain, ScramSha256 and ScramSha512 log in with a username and a password. AwsMskIam logs in
    /// to Amazon MSK with the pod's workload identity, and always uses TLS.
    pub mechanism: SaslMechanism,
    /// The user name. Every mechanism except AwsMskIam requires it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<Credential>,
    /// The password. Every mechanism except AwsMskIam requires it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<SecretValue>,
    /// The AWS region of the MSK cluster. AwsMskIam requires it, and no other mechanism takes it.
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
    /// The value, given inline. Set exactly one of value and secretKeyRef.
    #[schemars(length(min = 1, max = 65536))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The key of a Secret that holds the value.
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
    /// The key of a Secret that holds the value. A change to the Secret takes effect without a restart.
    pub secret_key_ref: SecretKeyRef,
}

/// A reference to one key of a Secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretKeyRef {
    /// The name of a Secret in this namespace.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The key within the Secret.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}
