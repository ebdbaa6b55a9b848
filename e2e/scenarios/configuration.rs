//! Copies of ConfigMaps and Secrets, named by their content.

use crate::support::*;

fn mounted(s: &Scenario) -> String {
    s.target.get("Deployment", "web").text("/spec/template/spec/volumes/0/configMap/name").into()
}

#[test]
fn new_configuration_rolls_the_pods_and_the_same_release_restarts_none() {
    let s = Scenario::new();
    let release = |text| [page("page", text), mounting(web("1"), "page"), web_service()];
    let pod = || s.target.running_pod("app=web")["metadata"]["uid"].clone();
    s.deploy(&release("one")).succeeds();
    let (first_pod, first) = (pod(), s.target.get("Deployment", "web"));
    assert_eq!(s.target.copies("ConfigMap", "page"), [mounted(&s)]);
    assert_eq!(s.target.get("ConfigMap", &mounted(&s))["immutable"], true);
    assert!(first["metadata"]["labels"]["reins.dev/release"].is_string());

    s.deploy(&release("one")).succeeds();
    assert_eq!(s.target.get("Deployment", "web")["spec"], first["spec"]);
    assert_eq!(pod(), first_pod);

    s.deploy(&release("two")).succeeds();
    assert_ne!(pod(), first_pod);
    assert_eq!(s.target.get("ConfigMap", "page")["data"]["index.html"], "two");
    s.serves(&s.target, "two");
}

#[test]
fn only_the_copies_of_the_last_two_revisions_stay() {
    let s = Scenario::new();
    let mut used = Vec::new();
    for text in ["1", "2", "3", "4"] {
        let deployment =
            in_container(mounting(idle("1"), "page"), "/envFrom", json!([{"secretRef": {"name": "keys"}}]));
        s.deploy(&[page("page", text), secret("keys", json!({"KEY": text})), deployment]).succeeds();
        used.push(mounted(&s));
    }

    let mut kept = used.split_off(2);
    kept.sort();
    assert_eq!(s.target.copies("ConfigMap", "page"), kept);
    assert_eq!(s.target.copies("Secret", "keys").len(), 2);
}

#[test]
fn what_opts_out_or_is_not_referred_to_gets_no_copy() {
    let s = Scenario::new();
    let live = page("page", "1").annotated("harness.io/skip-versioning", "true");
    s.deploy(&[live, page("unused", "1"), mounting(idle("1"), "page")]).succeeds();

    assert_eq!(mounted(&s), "page");
    assert_eq!(s.target.inventory(), ["ConfigMap/page", "ConfigMap/unused", "Deployment/web"]);
}
