//! Spells parts of a topic's name as resources, writer ids and catalogs allow.

use sha2::{Digest, Sha256};

/// A name labels pods, and a label's value can be no longer.
const MAX_LENGTH: usize = 63;

/// Returns a short digest, which is fit for an object's name.
pub fn digest(text: &str) -> String {
    Sha256::digest(text)[..5].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Tells whether Kafka would give a topic this name, and it is not one of Kafka's own.
pub(super) fn is_user_topic(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    (1..=249).contains(&name.len()) && !name.starts_with("__") && name.bytes().all(is_allowed)
}

/// Returns the text's letters and digits in lower case, with a dash for each run of other characters between them.
pub(super) fn resource_name(text: &str) -> String {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    shortened(&words.collect::<Vec<_>>().join("-").to_ascii_lowercase())
}

/// Debezium spells a name in another script as underscores, of which a resource's name would keep nothing.
pub(super) fn with_some_letter(text: String) -> String {
    if resource_name(&text).is_empty() { digest(&text) } else { text }
}

pub(super) fn catalog_name(text: &str) -> String {
    text.to_ascii_lowercase().replace(['-', '.'], "_")
}

/// Cuts a name that is too long, and ends it with a digest of the whole. The name must be ASCII.
pub(super) fn shortened(name: &str) -> String {
    if name.len() <= MAX_LENGTH {
        return name.to_owned();
    }
    let digest = digest(name);
    format!("{}-{digest}", &name[..MAX_LENGTH - digest.len() - 1])
}
