//! Definitions and runs follow what they refer to.

use crate::support::*;

#[track_caller]
fn wait_ready(s: &Scenario, kind: &str, name: &str, reason: &str, words: &[&str]) {
    let object = s.project.wait(kind, name, &format!("{reason} {words:?}"), |object| {
        let ready = object.condition("Ready");
        ready["reason"] == reason && words.iter().all(|word| ready.text("/message").contains(word))
    });
    assert_eq!(object.is("Ready"), reason == "Valid");
}

#[test]
fn a_pipeline_is_ready_while_its_service_exists() {
    let s = Scenario::new();
    wait_ready(&s, "Pipeline", "web", "MissingReference", &["Service", "web"]);
    s.service(manifests(&[idle("1")]));
    wait_ready(&s, "Pipeline", "web", "Valid", &[]);
    s.project.delete("rsvc", "web");
    wait_ready(&s, "Pipeline", "web", "MissingReference", &["Service", "web"]);
}

#[test]
fn a_service_follows_its_config_map_and_an_environment_its_account() {
    let s = Scenario::new();
    s.service(json!({"manifests": {"configMapRef": {"name": "files"}}}));
    wait_ready(&s, "rsvc", "web", "MissingReference", &["files"]);
    s.project.apply(&config_map("files", json!({"web.yaml": format!("{:#}", idle("1"))})));
    wait_ready(&s, "rsvc", "web", "Valid", &[]);

    wait_ready(&s, "Environment", "dev", "Valid", &[]);
    s.project.delete("ServiceAccount", "dev-deployer");
    wait_ready(&s, "Environment", "dev", "MissingReference", &["dev-deployer"]);
}

#[test]
fn a_wrong_definition_names_its_field_until_it_is_mended() {
    let s = Scenario::new();
    s.service(manifests(&[idle("1")]).with("/values/image", "<+artifacts.primary.image"));
    wait_ready(&s, "rsvc", "web", "InvalidDefinition", &["values.image"]);
    s.service(manifests(&[idle("1")]));
    wait_ready(&s, "rsvc", "web", "Valid", &[]);

    s.steps(json!([{"canaryDeploy": {"count": 1}}]));
    wait_ready(&s, "Pipeline", "web", "InvalidDefinition", &["canaryDelete", "rollingDeploy"]);
}

#[test]
fn a_run_is_pending_until_its_references_arrive() {
    let s = Scenario::new();
    let run = s.start_with(json!({"pipelineRef": {"name": "late"}}));
    run.reports("Pending", "MissingReference", &["Pipeline", "late"]);

    s.define("Pipeline", "late", json!({"stages": [stage("dev")]}));
    run.wait("the Service to be named", |run| run.text("/status/message").contains("web"));
    run.reports("Pending", "MissingReference", &["Service"]);
    s.target.assert_empty();

    s.service(manifests(&[idle("1")]));
    run.succeeds();
    assert_eq!(s.target.version(), "1");
}
