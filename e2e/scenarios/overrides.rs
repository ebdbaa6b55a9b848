//! Variables, values and files, through every level of override.

use crate::support::*;

/// A Service whose one manifest is the ConfigMap `result`, with this text as its data.
fn showing(data: &str) -> Value {
    let file = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: result}}\ndata:\n{data}");
    json!({"manifests": {"inline": {"result.yaml": file}}})
}

#[test]
fn each_of_five_levels_beats_those_below_it() {
    let s = Scenario::new();
    // Each level sets one variable fewer than the level below.
    let level = |name: &str, from: usize| -> Value {
        ["a", "b", "c", "d", "e"][from..].iter().map(|key| (*key, name)).collect()
    };
    let data: String = "abcde".chars().map(|key| format!("  {key}: <+serviceVariables.{key}>\n")).collect();
    s.service(showing(&data).with("/variables", level("service", 0)));
    // Strongest first, to show that the order in the list does not count.
    let overrides = json!([
        {"service": "web", "infrastructure": "main", "variables": level("infrastructure-service", 4)},
        {"infrastructure": "main", "variables": level("infrastructure", 3)},
        {"service": "web", "variables": level("environment-service", 2)},
        {"service": "other", "variables": level("another-service", 0)},
    ]);
    s.amend("Environment", "dev", json!({"variables": level("environment", 1), "overrides": overrides}));

    s.start().succeeds();
    let expected = json!({
        "a": "service", "b": "environment", "c": "environment-service", "d": "infrastructure", "e": "infrastructure-service",
    });
    assert_eq!(s.target.get("ConfigMap", "result")["data"], expected);
}

#[test]
fn values_merge_maps_deeply_and_lists_whole() {
    let s = Scenario::new();
    let service = showing("  values: {{ toJson .Values | quote }}\n")
        .with("/manifests/inline/values.yaml", "map: {a: own, b: own, c: own, d: own}\nlist: [1, 2, 3]\n")
        .with("/manifests/inline/values-dev.yaml", "map: {b: file, c: file, d: file}\nlist: [4]\n")
        .with("/valuesFiles", json!([{"path": "values-<+env.name>.yaml"}, {"path": "absent.yaml", "optional": true}]))
        .with("/variables/count", 3)
        .with("/values", json!({"map": {"c": "values", "d": "values"}, "count": "<+serviceVariables.count>"}));
    s.service(service);
    s.amend("Environment", "dev", json!({"overrides": [{"values": {"map": {"d": "override"}}}]}));

    s.start().succeeds();
    let values: Value = serde_json::from_str(s.target.get("ConfigMap", "result").text("/data/values")).unwrap();
    assert_eq!(
        values,
        json!({"map": {"a": "own", "b": "file", "c": "values", "d": "override"}, "list": [4], "count": 3})
    );
}

#[test]
fn expressions_see_the_run_its_artifacts_and_its_config_files() {
    let s = Scenario::new();
    let data = r#"
  place: <+pipeline.name>/<+stage.name>/<+service.name>/<+env.name>/<+infra.name>
  namespace: <+infra.namespace>
  tier: '<+env.type == "Production" ? "gold" : stage.variables.tier.toUpperCase()>'
  images: <+artifact.image> <+artifacts.sidecars.proxy.image>
  settings: <+configFile.getAsString("settings")>
  literal: \<+not.evaluated>
  # <+nor.is.this>
"#;
    let artifacts =
        json!({"primary": {"imagePath": "busybox", "tag": "1.36"}, "proxy": {"imagePath": "busybox", "tag": "1.37"}});
    let service = showing(data)
        .with("/artifacts", artifacts)
        .with("/manifests/inline/base.conf", "mode=base")
        .with("/manifests/inline/dev.conf", "mode=dev")
        .with("/configFiles/settings/path", "base.conf");
    s.service(service);
    s.amend("Environment", "dev", json!({"overrides": [{"configFiles": {"settings": {"path": "dev.conf"}}}]}));
    s.stages(json!([stage("dev").with("/variables/tier", "tin")]));

    s.start().succeeds();
    let expected = json!({
        "place": "web/dev/web/dev/main",
        "namespace": s.target.name,
        "tier": "TIN",
        "images": "busybox:1.36 busybox:1.37",
        "settings": "mode=dev",
        "literal": "<+not.evaluated>",
    });
    assert_eq!(s.target.get("ConfigMap", "result")["data"], expected);
}

#[test]
fn each_run_of_a_pipeline_gets_the_next_sequence_id() {
    let s = Scenario::new();
    s.service(manifests(&[idle("n<+pipeline.sequenceId>")]));
    for expected in ["n1", "n2"] {
        s.start().succeeds();
        assert_eq!(s.target.version(), expected);
    }
}
