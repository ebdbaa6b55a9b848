//! Hands libFuzzer the target of `src/fuzz.rs` that REINS_FUZZ_TARGET names. See `e2e/fuzz/run`.
#![no_main]

use std::sync::LazyLock;

use reins::fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("REINS_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("REINS_FUZZ_TARGET names a target in src/fuzz.rs")
});

libfuzzer_sys::fuzz_target!(
    init: {
        for (number, seed) in (TARGET.seeds)().iter().enumerate() {
            std::fs::write(format!("corpus/seed-{number}"), seed).expect("there is a folder named corpus");
        }
    },
    |text: &str| (TARGET.check)(text)
);
