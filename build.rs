//! Has the linker pack the relocations, which otherwise take over 2 MiB of an idle operator's memory.

use std::env::var;
use std::process::Command;

/// The first that can load such a program.
const GLIBC: [u32; 2] = [2, 36];

fn host_glibc() -> Option<Vec<u32>> {
    let printed = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    printed.trim().strip_prefix("glibc ")?.split('.').map(|part| part.parse().ok()).collect()
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if var("HOST") == var("TARGET") && host_glibc().is_some_and(|version| version[..] >= GLIBC[..]) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}
