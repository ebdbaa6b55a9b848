//! `--checkout` gives what the same files would give from Git.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::folder::Folder;
use crate::typed::utf16;

const RESOURCES: &str = "
apiVersion: reins.dev/v1beta1
kind: Service
metadata: {name: web}
spec:
  manifests: {git: {url: 'https://git.invalid/web.git', ref: <+input>, paths: [k8s]}}
  configFiles: {note: {path: note.txt, optional: true}}
  variables: {note: '<+configFile.getAsBase64(\"note\")>'}
---
apiVersion: reins.dev/v1beta1
kind: Environment
metadata: {name: dev}
spec: {infrastructures: [{name: main, namespace: dev, serviceAccountName: deployer}]}
---
apiVersion: reins.dev/v1beta1
kind: Pipeline
metadata: {name: web}
spec: {stages: [{name: dev, services: [{name: web}], environments: [{name: dev}]}]}
";

fn account(name: &str) -> String {
    format!("apiVersion: v1\nkind: ServiceAccount\nmetadata: {{name: {name}}}\n")
}

fn repository() -> Folder {
    Folder::with(&[("reins.yaml", RESOURCES), ("k8s/a.yaml", &account("a")), ("base/inner/b.yaml", &account("b"))])
}

fn names(folder: &Folder) -> Vec<Value> {
    let objects = folder.json("render -f reins.yaml --checkout .");
    objects["items"].as_array().unwrap().iter().map(|object| object["metadata"]["name"].clone()).collect()
}

#[test]
fn a_link_to_a_folder_is_followed() {
    let folder = repository();
    symlink("../base", folder.0.path().join("k8s/shared")).unwrap();
    // No Service reads this one.
    symlink("/", folder.0.path().join("elsewhere")).unwrap();
    assert_eq!(names(&folder), ["a", "b"]);
}

#[test]
fn what_git_could_not_give_is_refused() {
    for (target, words) in [("..", "folder that holds it"), ("gone", "link to nothing"), ("../..", "leads out")] {
        let folder = repository();
        symlink(target, folder.0.path().join("k8s/link")).unwrap();
        folder.refuses("lint -f reins.yaml --checkout .", words);
    }
    let folder =
        Folder::with(&[("reins.yaml", RESOURCES), ("k8s/vendor/.git", ""), ("k8s/vendor/a.yaml", &account("a"))]);
    folder.refuses("render -f reins.yaml --checkout .", "k8s/vendor is a submodule");
}

#[test]
fn a_submodule_is_read_once_it_is_checked_out() {
    let folder = repository();
    let (root, listed) = (folder.0.path(), |path| format!("[submodule \"a.b\"]\npath = {path}\nurl = ../lib\n"));
    fs::write(root.join(".gitmodules"), listed("k8s/vendor")).unwrap();
    fs::create_dir(root.join("k8s/vendor")).unwrap();
    folder.refuses("lint -f reins.yaml --checkout .", "k8s/vendor is a submodule that is not checked out");
    fs::create_dir(root.join("k8s/vendor/inner")).unwrap();
    for (path, text) in [(".git", String::new()), (".gitmodules", listed("inner")), ("b.yaml", account("b"))] {
        fs::write(root.join("k8s/vendor").join(path), text).unwrap();
    }
    folder.refuses("render -f reins.yaml --checkout .", "k8s/vendor/inner is a submodule that is not checked out");
    fs::write(root.join("k8s/vendor/inner/.git"), "").unwrap();
    fs::write(root.join("k8s/vendor/inner/c.yaml"), account("c")).unwrap();
    assert_eq!(names(&folder), ["a", "b", "c"]);
}

#[test]
fn a_manifest_in_utf16_is_read_and_a_config_file_keeps_its_bytes() {
    let folder = repository();
    fs::write(folder.0.path().join("k8s/c.yaml"), utf16(&account("c"), u16::to_le_bytes)).unwrap();
    fs::write(folder.0.path().join("note.txt"), utf16("a", u16::to_le_bytes)).unwrap();
    assert_eq!(names(&folder), ["a", "c"]);
    assert!(folder.text("plan -f reins.yaml --checkout .").contains("note = //5hAA==\n"));
}

#[test]
fn plan_reads_the_files_only_with_a_checkout() {
    let folder = Folder::with(&[("reins.yaml", RESOURCES), ("k8s/a.yaml", &account("<+env.nmae>"))]);
    folder.text("plan -f reins.yaml");
    folder.refuses("plan -f reins.yaml --checkout .", "k8s/a.yaml:3: unknown name env.nmae");
}
