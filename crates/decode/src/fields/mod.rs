//! The rules by which a name, in a record or in a transform, means a column. They are the same for every format.

pub(crate) mod drops;
pub(crate) mod names;
pub(crate) mod spelling;
pub(crate) mod unknown;
