#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    massive_memory::properties::theory(bytes);
});
