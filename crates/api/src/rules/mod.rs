//! What a spec must satisfy. Each rule is written twice, side by side: in CEL for the API server, and in Rust for
//! `tributary run`, which has none. tests/cases.yaml holds both to the same answers.

mod bounds;
pub mod catalog;
pub mod fixed;
pub mod maintenance;
pub mod records;
pub mod table;
pub mod writer;

pub use bounds::schema;
use schemars::Schema;
use serde::Serialize;
pub use writer::KAFKA_PROPERTIES;

/// Why a spec is refused, naming the field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidSpec(String);

impl InvalidSpec {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

pub struct Rule<Spec> {
    pub message: &'static str,
    /// `self` is the spec.
    pub cel: &'static str,
    pub holds: fn(&Spec) -> bool,
}

/// A rule about an edit, which only the API server sees.
pub struct Transition {
    pub message: String,
    pub cel: String,
}

/// `schema` is the spec's, from [`bounds::schema`].
pub fn check<Spec: Serialize>(spec: &Spec, schema: &Schema, rules: &[&[Rule<Spec>]]) -> Result<(), InvalidSpec> {
    bounds::check(spec, schema)?;
    let broken: Vec<_> =
        rules.iter().copied().flatten().filter(|rule| !(rule.holds)(spec)).map(|rule| rule.message).collect();
    if broken.is_empty() { Ok(()) } else { Err(InvalidSpec(broken.join("; "))) }
}

fn all_differ<T: Ord>(items: impl IntoIterator<Item = T>) -> bool {
    let mut seen = std::collections::BTreeSet::new();
    items.into_iter().all(|item| seen.insert(item))
}
