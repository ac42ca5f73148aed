//! The text form of Java's properties files.

use std::fmt::Write;

use super::Properties;

impl Properties {
    /// Reads Java's properties text. Any text is valid.
    pub fn parse(text: &str) -> Self {
        let mut properties = Self::default();
        let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_start);
        while let Some(first) = lines.next() {
            if first.is_empty() || first.starts_with(['#', '!']) {
                continue;
            }
            let mut line = first.to_owned();
            while is_continued(&line) {
                line.pop();
                line.push_str(lines.next().unwrap_or_default());
            }
            let (key, value) = split_entry(&line);
            properties.0.insert(unescape(key), unescape(value));
        }
        properties
    }

    /// Returns Java's properties text, in ASCII.
    pub fn to_text(&self) -> String {
        self.0.iter().map(|(key, value)| format!("{}={}\n", escape_key(key), escape(value))).collect()
    }
}

/// Tells whether a line ends in a backslash that is not itself escaped.
fn is_continued(line: &str) -> bool {
    line.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1
}

/// Splits a line into its key and its value, which are both still escaped.
fn split_entry(line: &str) -> (&str, &str) {
    let mut escaped = false;
    let ends_key = |character: char| {
        let ends = !escaped && (character == '=' || character == ':' || character.is_ascii_whitespace());
        escaped = !escaped && character == '\\';
        ends
    };
    let (key, rest) = line.split_at(line.find(ends_key).unwrap_or(line.len()));
    let rest = rest.trim_start();
    (key, rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start())
}

fn unescape(text: &str) -> String {
    let mut units = Vec::with_capacity(text.len());
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        let plain = match character {
            '\\' => match characters.next() {
                None => break,
                Some('u') => {
                    let digits: String = characters.by_ref().take(4).collect();
                    units.push(u16::from_str_radix(&digits, 16).unwrap_or(0xfffd));
                    continue;
                }
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                Some('f') => '\x0c',
                Some(other) => other,
            },
            other => other,
        };
        units.extend_from_slice(plain.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16_lossy(&units)
}

/// Escapes a key, which any space would end. In a value, only a leading space needs its escape.
fn escape_key(key: &str) -> String {
    key.split(' ').map(escape).collect::<Vec<_>>().join("\\ ")
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for unit in text.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ (b'\\' | b'=' | b':' | b'#' | b'!')) => escaped.extend(['\\', char::from(byte)]),
            Ok(b' ') if escaped.is_empty() => escaped.push_str("\\ "),
            Ok(byte @ b' '..=b'~') => escaped.push(char::from(byte)),
            _ => _ = write!(escaped, "\\u{unit:04X}"),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_java_allows() {
        let properties = Properties::parse("#note\r\na=1\r\n  b : x\\:y\\\n   z\nc\\ d \\u00e9\nempty=\n! no=1");
        assert_eq!(properties.get("a"), Some("1"));
        assert_eq!(properties.get("b"), Some("x:yz"));
        assert_eq!(properties.get("c d"), Some("é"));
        assert_eq!(properties.get("empty"), None);
        assert_eq!(properties.0.len(), 4);
    }

    #[test]
    fn any_value_survives_a_round_trip() {
        let mut properties = Properties::default();
        properties.set("key", " {\"a\":\"b=c\\\"}\n#é😀\\");
        properties.set(" a key\\ ", "value");
        assert!(properties.to_text().is_ascii());
        assert_eq!(Properties::parse(&properties.to_text()), properties);
    }
}
