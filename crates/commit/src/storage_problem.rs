//! Turns a store's error into a reason and a message fit for status.

use crate::{Problem, Reason};

pub(crate) fn classify(error: &object_store::Error) -> Problem {
    use object_store::Error::{PermissionDenied, Unauthenticated};
    match error {
        PermissionDenied { .. } | Unauthenticated { .. } => Reason::StorageDenied.because(error),
        _ => Reason::StorageUnreachable.because(error),
    }
}
