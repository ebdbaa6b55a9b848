//! `cargo install --git URL` searches the whole repository, and gives up if several packages have programs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

fn manifests(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name();
        if name == "Cargo.toml" {
            found.push(entry.path());
        } else if entry.file_type().unwrap().is_dir() && name != "target" && !name.to_string_lossy().starts_with('.') {
            found.extend(manifests(&entry.path()));
        }
    }
    found
}

fn programs(manifest: &Path) -> Vec<String> {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--offline", "--format-version=1", "--manifest-path"])
        .arg(manifest)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let targets = metadata["packages"][0]["targets"].as_array().unwrap();
    let programs = targets.iter().filter(|target| target["kind"][0] == "bin");
    programs.map(|target| target["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_repository_has_only_the_programs_that_users_install() {
    let mut all = Vec::from_iter(manifests(Path::new(".")).iter().flat_map(|manifest| programs(manifest)));
    all.sort();
    assert_eq!(all, ["kubectl-reins", "reins"]);
}
