//! A set's topic pattern, and what its named groups make of a topic.

use std::collections::BTreeMap;
use std::ops::Range;

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Dot, Hir, HirKind};

use crate::InvalidSpec;

/// What a compiled expression may take. A spec has up to 257.
const MAX_COMPILED_BYTES: usize = 1 << 20;

/// Compiles an expression that must match a whole text. An error names it as `field`.
pub(super) fn compile(pattern: &str, field: &str) -> Result<Regex, InvalidSpec> {
    let build = |pattern: &str| RegexBuilder::new(pattern).size_limit(MAX_COMPILED_BYTES).build();
    // Alone first, since a stray bracket could close the group that anchors it.
    let compiled = build(pattern).and_then(|_| build(&format!("^(?:{pattern})$")));
    compiled.map_err(|error| InvalidSpec::new(format!("{field}: {error}")))
}

/// Tells whether two topics can match that agree in these groups. A bare `.` is taken for a dot whose backslash was
/// forgotten.
pub(super) fn varies_outside(pattern: &Regex, groups: &[String]) -> bool {
    fn varies(part: &Hir, groups: &[String]) -> bool {
        match part.kind() {
            HirKind::Empty | HirKind::Literal(_) | HirKind::Look(_) => false,
            HirKind::Capture(group) if groups.iter().any(|name| group.name.as_deref() == Some(name)) => false,
            HirKind::Capture(group) => varies(&group.sub, groups),
            HirKind::Concat(parts) => parts.iter().any(|part| varies(part, groups)),
            HirKind::Class(_) => *part != Hir::dot(Dot::AnyCharExceptLF),
            HirKind::Repetition(_) | HirKind::Alternation(_) => true,
        }
    }
    regex_syntax::parse(pattern.as_str()).map_or(true, |parsed| varies(&parsed, groups))
}

/// Lists the names that a text has in braces.
pub(super) fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// A topic, with where each of the pattern's named groups is in its name.
pub(super) struct Groups<'a> {
    pub(super) topic: &'a str,
    ranges: BTreeMap<&'a str, Range<usize>>,
}

impl<'a> Groups<'a> {
    /// Returns `None` unless the pattern matches. A group that takes no part in the match is empty.
    pub(super) fn of(pattern: &'a Regex, topic: &'a str) -> Option<Self> {
        let found = pattern.captures(topic)?;
        let range = |name: &'a str| (name, found.name(name).map_or(0..0, |group| group.range()));
        Some(Self { topic, ranges: pattern.capture_names().flatten().map(range).collect() })
    }

    /// Makes up a topic, so that the templates can be checked before there is one.
    pub(super) fn of_example(pattern: &'a Regex) -> Self {
        let topic = "example";
        Self { topic, ranges: pattern.capture_names().flatten().map(|name| (name, 0..topic.len())).collect() }
    }

    pub(super) fn text(&self, group: &str) -> &'a str {
        self.ranges.get(group).map_or("", |range| &self.topic[range.clone()])
    }

    /// Tells whether an override with this expression applies to the topic.
    pub(super) fn are_matched_by(&self, pattern: &Regex) -> bool {
        pattern.is_match(self.text("table")) || pattern.is_match(self.topic)
    }

    /// Returns the topic's name without these groups.
    pub(super) fn text_outside(&self, groups: &[String]) -> String {
        let is_within =
            |at: &usize| groups.iter().any(|name| self.ranges.get(&**name).is_some_and(|it| it.contains(at)));
        self.topic.char_indices().filter(|(at, _)| !is_within(at)).map(|(_, character)| character).collect()
    }

    /// Replaces each placeholder in a field by its group, as `spell` writes that.
    pub(super) fn fill(&self, field: &str, text: &mut String, spell: fn(&str) -> String) -> Result<(), InvalidSpec> {
        for name in placeholders(&text.clone()) {
            // Anything else could lead out of the folder that the location names.
            if !self.ranges.contains_key(name) {
                return Err(InvalidSpec::new(format!("{field} has {{{name}}}, and topicPattern has no such group")));
            } else if self.text(name).bytes().all(|byte| byte == b'.') || self.text(name).starts_with(".hoodie") {
                return Err(InvalidSpec::new(format!("{field} cannot take {:?} for {{{name}}}", self.text(name))));
            }
            *text = text.replace(&format!("{{{name}}}"), &spell(self.text(name)));
        }
        Ok(())
    }
}
