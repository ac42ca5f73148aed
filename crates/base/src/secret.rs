//! Credentials, held so that no log can show them.

use std::fmt::{self, Debug};

#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("***")
    }
}

/// All in PEM.
#[derive(Clone, Debug, Default)]
pub struct Tls {
    /// Trusted in place of the system's roots.
    pub authority: Option<Secret>,
    /// A certificate and its key.
    pub identity: Option<(Secret, Secret)>,
}
