//! Both ends of a writer's query: `input.rs` decodes the records that it runs on, and `result.rs` makes the table's
//! columns of what it returns. The query itself runs in the `transform` crate.

pub(crate) mod input;
pub(crate) mod result;
mod untyped;
pub(crate) mod values;
