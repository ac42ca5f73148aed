//! The custom resources and pod reports.
