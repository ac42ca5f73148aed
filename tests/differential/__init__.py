"""Random schemas, schema changes and values, from real encoders through Tributary to Apache Hudi."""
