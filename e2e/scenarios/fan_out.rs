//! Several services, environments and infrastructures in one stage.

use crate::support::*;

/// The Services `api` and `web`, each one ConfigMap of its own name.
fn define_services(s: &Scenario) {
    for name in ["api", "web"] {
        let marker = config_map(name, json!({"at": "<+env.name>-<+infra.name>-<+serviceVariables.version>"}));
        s.define("rsvc", name, manifests(&[marker]).with("/variables/version", "<+input>"));
    }
}

fn deployed(target: &Namespace) -> Vec<String> {
    let at = |name| Some(format!("{name} {}", target.find("ConfigMap", name)?.text("/data/at")));
    ["api", "web"].into_iter().filter_map(at).collect()
}

#[test]
fn every_service_reaches_every_infrastructure_and_is_propagated() {
    let s = Scenario::new();
    let (qa, prod) = (s.environment("qa"), s.environment("prod"));
    let us = s.infrastructure("prod", "us");
    define_services(&s);
    let inputs = json!({"api.variables.version": "1", "web.variables.version": "2"});
    s.stages(json!([
        {"name": "test", "services": [{"name": "api"}, {"name": "web"}], "environments": [{"name": "dev"}, {"name": "qa"}], "inputs": inputs},
        {"name": "live", "useFromStage": "test", "environments": [{"name": "prod", "infrastructures": ["*"]}]},
    ]));

    let run = s.start();
    let done = run.succeeds();
    for (target, at) in [(&s.target, "dev-main"), (&qa, "qa-main"), (&prod, "prod-main"), (&us, "prod-us")] {
        assert_eq!(deployed(target), [format!("api {at}-1"), format!("web {at}-2")]);
    }
    assert_eq!(done.items("/status/stages").len(), 8);
    assert_eq!(done.part("live-api-us")["stage"], "live");
    done.assert_order("test-web-qa", "live-api-us");

    let listed =
        s.project.wait("Environment", "prod", "lists all", |prod| prod.items("/status/deployments").len() == 4);
    let row = |row: &Value| format!("{} {} {}", row.text("/service"), row.text("/infrastructure"), row["revision"]);
    let mut rows: Vec<_> = listed.items("/status/deployments").iter().map(row).collect();
    rows.sort();
    assert_eq!(rows, ["api main 1", "api us 1", "web main 1", "web us 1"]);
    assert!(listed.items("/status/deployments").iter().all(|row| row["run"] == run.name.as_str()));
}

#[test]
fn inputs_choose_the_services_environments_and_infrastructures() {
    let s = Scenario::new();
    let main = s.environment("prod");
    let (eu, us) = (s.infrastructure("prod", "eu"), s.infrastructure("prod", "us"));
    define_services(&s);
    let stage = json!({
        "name": "live",
        "services": [{"name": "<+pipeline.variables.what>"}],
        "environments": [{"name": "<+pipeline.variables.to>", "infrastructures": ["<+pipeline.variables.regions>"]}],
        "inputs": {"api.variables.version": "1", "web.variables.version": "1"},
    });
    let list = "<+input>.regex([a-z,]+)";
    let variables = json!({"what": list, "to": "<+input>", "regions": list});
    s.define("Pipeline", "web", json!({"variables": variables, "stages": [stage]}));
    let start = |regions| s.start_with(json!({"inputs": {"what": "api,web", "to": "prod", "regions": regions}}));

    start("eu,mars").says("Failed", &["mars"]);
    eu.assert_empty();

    start("eu,us").succeeds();
    assert_eq!(deployed(&eu), ["api prod-eu-1", "web prod-eu-1"]);
    assert_eq!(deployed(&us), ["api prod-us-1", "web prod-us-1"]);
    main.assert_empty();
    s.target.assert_empty();
}

#[test]
fn an_instance_rolls_back_alone_and_those_not_started_are_skipped() {
    let s = Scenario::new();
    let (eu, us) = (s.infrastructure("dev", "eu"), s.infrastructure("dev", "us"));
    let steps = json!([rolling(), hold().with("/when/condition", r#"<+infra.name> == "eu""#)]);
    let stage = stage("dev").with("/environments/0/infrastructures", json!(["main", "eu", "us"]));
    s.stages(json!([stage.with("/steps", steps).with("/maxConcurrency", 1)]));

    let run = s.deploy(&[idle("1")]);
    s.runner().fails(&run, "dev-eu/hold");
    assert_eq!(run.ends().stage_phases(), ["dev-main Succeeded", "dev-eu RolledBack", "dev-us Skipped"]);
    assert_eq!(s.target.version(), "1");
    assert!(!eu.has("Deployment", "web"));
    us.assert_empty();
}
