//! The table keeper: creation, rollback and reports.
