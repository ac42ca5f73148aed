//! The API as its users meet it: manifests, CRDs and the reference.

mod cases;
mod generated;
mod reference;
