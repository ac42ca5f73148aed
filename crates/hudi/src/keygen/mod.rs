//! Record keys, partition paths and buckets, spelled as Hudi spells them.
