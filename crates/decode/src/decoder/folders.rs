//! The fields that a file's records get from folders named `field=value`, as Hive and Spark write them.

use percent_encoding::percent_decode_str;

use crate::fields::names::is_same_name;

/// What Hive names the folder of a null.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// Names and values, from the outermost folder on.
#[derive(Default)]
pub(crate) struct FolderFields(pub(crate) Vec<(String, Option<String>)>);

impl FolderFields {
    /// Reads the folders of `file`, which is a path within the folder at `location`.
    pub(crate) fn of(location: &str, file: &str) -> Self {
        let folders = location.split('/').chain(file.rsplit_once('/').map_or("", |(folders, _)| folders).split('/'));
        let fields = folders.filter_map(|folder| folder.split_once('=')).map(|(name, value)| {
            let value = Some(value).filter(|value| !value.is_empty() && *value != NULL);
            (unescaped(name), value.map(unescaped))
        });
        Self(fields.collect())
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    /// Returns the value of the field that a transform's path names, or `None` if no folder has that field.
    #[inline]
    pub(crate) fn value_of(&self, path: &[String]) -> Option<Option<&str>> {
        let [written] = path else { return None };
        self.0.iter().rfind(|(name, _)| is_same_name(written, name)).map(|(_, value)| value.as_deref())
    }
}

/// Text that does not unescape to UTF-8 was not escaped.
fn unescaped(text: &str) -> String {
    percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), Into::into)
}
