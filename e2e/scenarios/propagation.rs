//! `useFromStage`, and each way to get it wrong.

use crate::support::*;

fn from(name: &str, source: &str) -> Value {
    stage(name).without("/services").with("/useFromStage", source)
}

#[test]
fn a_stage_takes_the_service_and_inputs_of_an_earlier_one() {
    let s = Scenario::new();
    let prod = s.environment("prod");
    s.service(manifests(&[idle("<+serviceVariables.version>-<+env.name>")]).with("/variables/version", "<+input>"));
    s.stages(json!([stage("dev").with("/inputs/version", "<+pipeline.variables.release>"), from("prod", "dev")]));
    s.amend("Pipeline", "web", json!({"variables": {"release": "<+input>"}}));

    s.start_with(json!({"inputs": {"release": "7"}})).succeeds();
    assert_eq!([s.target.version(), prod.version()], ["7-dev", "7-prod"]);
}

#[test]
fn each_breach_has_its_own_message() {
    let s = Scenario::new();
    let prod = s.environment("prod");
    s.service(manifests(&[idle("1")]));
    let in_dev = |stage: Value| stage.with("/environments/0/name", "dev");
    let (source, user) = (in_dev(stage("source")), from("prod", "source"));
    let plain = json!({"name": "source", "steps": [{"wait": {"duration": "1s"}}]});
    // The source is unknown, comes later, propagates itself, deploys nothing, or is left out of the run.
    let cases = [
        (json!([stage("dev"), user]), json!({})),
        (json!([user, source]), json!({})),
        (json!([stage("dev"), in_dev(from("source", "dev")), user]), json!({})),
        (json!([plain, user]), json!({})),
        (json!([source, user]), json!({"stages": ["prod"]})),
    ];

    let mut messages = std::collections::BTreeSet::new();
    for (stages, spec) in cases {
        s.define("Pipeline", "web", json!({"stages": stages, "allowStageExecutions": true}));
        let run = s.start_with(spec).reports("Failed", "InvalidDefinition", &["useFromStage", "source"]);
        // Without the digits, a different index alone does not make a different message.
        let message = run.text("/status/message").replace(char::is_numeric, "");
        assert!(messages.insert(message.clone()), "said twice: {message}");
    }
    s.target.assert_empty();
    prod.assert_empty();
}
