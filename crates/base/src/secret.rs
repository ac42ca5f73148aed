//! Credentials, held so that no log can show them.

use std::fmt::{self, Debug};

/// A text that prints as `***`.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// Hides a text.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// Returns the text itself, which must reach no log and no message.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("***")
    }
}

/// The certificates of a TLS connection, all in PEM.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tls {
    /// The certificates that are trusted in place of the system's roots.
    pub authority: Option<Secret>,
    /// The client's certificate and its key.
    pub identity: Option<Login>,
}

/// Who a client claims to be, and how it proves that.
#[derive(Clone, Debug, PartialEq)]
pub struct Login {
    /// A user's name, or a certificate.
    pub claim: Secret,
    /// The user's password, or the certificate's key.
    pub proof: Secret,
}
