//! jemalloc, for librdkafka's allocation for each message too.

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// Buffers are made on one thread and freed on another, so a single arena reuses them best: with one for each thread,
/// a worker takes half as much memory again. The background thread returns what an idle process has freed.
// SAFETY: jemalloc declares this symbol weakly, as a pointer to a C string, for a program to define.
#[allow(unsafe_code)]
#[unsafe(export_name = "malloc_conf")]
static SETTINGS: &[u8; 53] = b"narenas:1,background_thread:true,dirty_decay_ms:4000\0";
