//! A run's record of its input sets, and what a retry makes of them.

use crate::support::*;

const SECRET: &str = "godwit-quartz-9043";

#[test]
fn every_retry_uses_the_values_that_the_run_had_whatever_has_become_of_its_input_set() {
    let s = Scenario::new();
    let rita = s.runner();
    let set = |version: &str| s.project.apply(&config_map("usual", json!({"version": version, "password": SECRET})));
    let start = || s.start_with(json!({"inputsFrom": [{"configMapRef": {"name": "usual"}}]}));
    let revision_of = |set: &Value| json!([{"name": "usual", "uid": set.text("/metadata/uid"), "revision": set.text("/metadata/resourceVersion")}]);
    s.service(versioned());
    s.stages(json!([stage("dev"), plain("end", &[pause("last")])]));

    let (first, run) = (set("1"), start());
    s.during(&run, "end/last", || {
        set("2");
        s.operator.restart();
        rita.does(&run, "Retry", "dev");
        run.wait("a second success", |run| run.part("dev")["attempts"] == 2 && run.part("dev")["phase"] == "Succeeded");
    });
    assert_eq!((run.succeeds().at("/status/inputSets"), &*s.target.version()), (&revision_of(&first), "1"));
    s.reins(&format!("get {}", run.name))
        .ends(0, &[&format!("input set usual: revision {}", first.text("/metadata/resourceVersion"))]);

    // A run that ends before it has a plan.
    s.stages(json!([stage("dev")]));
    s.amend("rsvc", "web", json!({"releaseName": "<+nothing>"}));
    let (third, unplanned) = (set("3"), start());
    assert!(unplanned.reaches("Failed").at("/status/plan").is_null());
    s.project.delete("ConfigMap", "usual");
    let again = unplanned.sequel(&rita.does(&unplanned, "Retry", ""));
    again.says("Failed", &["nothing"]);
    s.amend("rsvc", "web", json!({"releaseName": null}));
    set("4");
    let retry = again.sequel(&rita.does(&again, "Retry", ""));
    assert_eq!((retry.succeeds().at("/status/inputSets"), &*s.target.version()), (&revision_of(&third), "3"));

    // A finished run that had one.
    s.project.delete("ConfigMap", "usual");
    let retry = run.sequel(&rita.orders(&run, order("Retry", "").with("/confirm", true)));
    s.during(&retry, "end/last", || ());
    assert_eq!((retry.succeeds().at("/status/inputSets"), &*s.target.version()), (&revision_of(&first), "1"));

    // From the dashboard.
    let (dashboard, page) = (Dashboard::start(&s, "--as rita"), format!("/runs/{}/{}", s.project.name, again.name));
    let head = dashboard.post(&page, "order=Retry+-+&phase=Failed").1;
    let action = head.split_once("action=").unwrap().1.lines().next().unwrap();
    let retry = again.sequel(&s.project.wait("RunAction", action, "applied", |own| own.is("Ready")));
    assert_eq!((retry.succeeds().at("/status/inputSets"), &*s.target.version()), (&revision_of(&third), "3"));

    s.assert_hidden(SECRET);
    s.project.kubectl(&["delete", "secrets", "--selector=reins.dev/stores=plan"]);
    rita.is_refused(&unplanned, order("Retry", ""), &["input sets", "are lost", "create a new run"]);
}
