//! Table schemas, and their Avro, Arrow and Parquet forms.
