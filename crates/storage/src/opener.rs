//! Opens folders whose locations are only known later.

use std::fmt::{self, Debug};
use std::sync::Arc;

use tributary_base::Result;

use crate::Storage;

/// Opens a folder by its URL, as [`Storage::location`] spells it.
#[derive(Clone)]
pub struct FolderOpener(Arc<OpenFolder>);

type OpenFolder = dyn Fn(&str, &str) -> Result<Storage> + Send + Sync;

impl FolderOpener {
    /// Wraps the function that knows the credentials.
    pub fn new(open: impl Fn(&str, &str) -> Result<Storage> + Send + Sync + 'static) -> Self {
        Self(Arc::new(open))
    }

    /// Opens the folder at this URL, and makes no request. An error names the spec's `field`.
    pub fn open(&self, field: &str, location: &str) -> Result<Storage> {
        (self.0)(field, location)
    }
}

impl Debug for FolderOpener {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("FolderOpener")
    }
}
