//! Filling `<+input>`.

use crate::support::*;

fn define(s: &Scenario) {
    let data = json!({"tag": "<+artifacts.primary.tag>", "size": "<+serviceVariables.size>", "note": "<+pipeline.variables.note>"});
    let service = manifests(&[config_map("result", data)])
        .with("/artifacts/primary", json!({"imagePath": "busybox", "tag": "<+input>"}))
        .with("/variables/size", "<+input>.default(small).allowedValues(small,large)");
    s.service(service);
    s.amend("Pipeline", "web", json!({"variables": {"note": "<+input>.default(none).regex(.*)"}}));
}

#[track_caller]
fn result(s: &Scenario, spec: Value) -> Value {
    s.start_with(spec).succeeds();
    s.target.get("ConfigMap", "result")["data"].clone()
}

#[test]
fn inputs_are_filled_by_name_by_default_and_from_sets() {
    let s = Scenario::new();
    define(&s);
    assert_eq!(result(&s, json!({"inputs": {"tag": "1.0"}})), json!({"tag": "1.0", "size": "small", "note": "none"}));

    let inputs = json!({"services.web.artifacts.primary.tag": "2", "stages.dev.size": "large", "note": "by name"});
    assert_eq!(result(&s, json!({"inputs": inputs})), json!({"tag": "2", "size": "large", "note": "by name"}));

    s.project.apply(&config_map("first", json!({"tag": "first", "size": "large", "note": "first", "spare": "x"})));
    s.project.apply(&config_map("second", json!({"tag": "second", "note": "second"})));
    let sets = json!([{"configMapRef": {"name": "first"}}, {"configMapRef": {"name": "second"}}]);
    let filled = result(&s, json!({"inputsFrom": sets, "inputs": {"tag": "3"}}));
    assert_eq!(filled, json!({"tag": "3", "size": "large", "note": "second"}));
}

#[test]
fn an_input_is_data_and_never_evaluated() {
    let s = Scenario::new();
    define(&s);
    let note = "<+env.name> {{ .Values }}";

    assert_eq!(result(&s, json!({"inputs": {"tag": "1", "note": note}}))["note"], note);
}

#[test]
fn wrong_inputs_fail_the_run_before_any_write() {
    let s = Scenario::new();
    define(&s);
    let cases: [(Value, &[&str]); 4] = [
        (json!({}), &["services.web.artifacts.primary.tag"]),
        (json!({"tag": "1", "color": "red"}), &["color", "primary.tag"]),
        (json!({"tag": "1", "size": "huge"}), &["size", "small", "large"]),
        (json!({"tag": "1\nextra: line"}), &["tag"]),
    ];
    for (inputs, words) in cases {
        s.start_with(json!({"inputs": inputs})).reports("Failed", "InvalidDefinition", words);
    }

    s.amend("rsvc", "web", json!({"artifacts": {"proxy": {"imagePath": "busybox", "tag": "<+input>"}}}));
    let ambiguous = s.start_with(json!({"inputs": {"tag": "1"}}));
    ambiguous.reports("Failed", "InvalidDefinition", &["primary.tag", "proxy.tag"]);
    s.target.assert_empty();
}
