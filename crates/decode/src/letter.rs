//! A bad record as it was read, with the reason that it is bad.

/// A record that is set aside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Letter {
    /// Of a files source, the file.
    pub topic: String,
    pub partition: i32,
    /// Of a files source, the row, from 0.
    pub offset: i64,
    /// Milliseconds since the epoch.
    pub timestamp: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
    pub field: Option<String>,
    pub reason: String,
}

impl Letter {
    pub fn bytes(&self) -> usize {
        let parts = [&self.key, &self.value].into_iter().chain(self.headers.iter().map(|(_, value)| value));
        let names = self.headers.iter().map(|(name, _)| size_of_val(&self.headers[0]) + name.len());
        let texts = self.topic.len() + self.field.as_ref().map_or(0, String::len) + self.reason.len();
        size_of::<Self>() + texts + names.sum::<usize>() + parts.flatten().map(Vec::len).sum::<usize>()
    }
}
