//! One binary for every parser, since each would link all of Arrow. `PARSER` chooses.

#![no_main]

mod parsers;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::LazyLock;

/// The Avro library trusts a length up to its own budget of 512 MiB, which a hash map may double.
const LARGEST_ALLOCATION: usize = 1 << 30;

static PARSER: LazyLock<parsers::Parser> = LazyLock::new(|| {
    // libFuzzer's hook would abort even at a panic that the product catches. One that escapes still aborts.
    drop(std::panic::take_hook());
    let name = std::env::var("PARSER").expect("PARSER names a parser");
    parsers::ALL.iter().find(|(known, _)| *known == name).expect("PARSER names a parser").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| PARSER(input));

/// libFuzzer's own limit on allocations works only under a sanitizer.
struct Limited;

#[global_allocator]
static ALLOCATOR: Limited = Limited;

fn within_limit(size: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    if size > LARGEST_ALLOCATION { std::ptr::null_mut() } else { allocate() }
}

// SAFETY: each call goes to the system's allocator as it came, or fails.
unsafe impl GlobalAlloc for Limited {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        within_limit(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        within_limit(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        within_limit(size, || unsafe { System.realloc(pointer, layout, size) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}
