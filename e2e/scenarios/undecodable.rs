//! Stored objects that the operator cannot decode, as after a downgrade.

use crate::support::*;

const CRD: &str = "CustomResourceDefinition";

/// Lets a CRD take any spec, until this is dropped.
struct Loosened {
    name: String,
    versions: Value,
}

impl Loosened {
    fn new(plural: &str) -> Self {
        let name = format!("{plural}.reins.dev");
        let versions = cluster().objects().get(CRD, &name)["spec"]["versions"].clone();
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let loose = versions.clone().with("/0/schema/openAPIV3Schema", anything);
        cluster().objects().patch(CRD, &name, json!({"spec": {"versions": loose}}));
        Self { name, versions }
    }
}

impl Drop for Loosened {
    fn drop(&mut self) {
        let patch = json!({"spec": {"versions": self.versions}}).to_string();
        if let Err(error) =
            cluster().try_kubectl(&["patch", "crd", &self.name, "--type=merge", "--patch-file=/dev/stdin"], &patch)
        {
            eprintln!("could not restore {}: {error}", self.name);
        }
    }
}

#[test]
fn they_are_marked_and_all_others_still_run() {
    let s = Scenario::alone();
    let _loosened =
        ["services", "environments", "pipelines", "templates", "pipelineruns", "runactions"].map(Loosened::new);
    let bad = [
        ("rsvc", "manifests"),
        ("Environment", "infrastructures"),
        ("Pipeline", "stages"),
        ("Template", "versions"),
        ("PipelineRun", "pipelineRef"),
    ];
    for (kind, field) in bad {
        let object = object(kind, "bad", json!({"spec": {field: 7}}));
        // The API server takes up a changed schema a moment later.
        eventually("the looser schema", || s.project.kubectl_apply(&object).ok());
    }
    let (runner, run) = (s.runner(), s.run_in(&s.project, "bad"));
    let action = eventually("the looser schema", || runner.submit(&run, order("Cancel", "").with("/reason", 7)).ok());

    s.operator.start();
    s.deploy(&[idle("1")]).succeeds();
    for (kind, _) in &bad[..4] {
        let marked = s.project.wait(kind, "bad", "marked", |object| object.condition("Ready")["status"] == "False");
        assert_eq!(marked.condition("Ready")["reason"], "InvalidDefinition");
    }
    run.reports("Failed", "InvalidDefinition", &[]);
    let refused =
        s.project.wait("RunAction", action.name(), "refused", |action| action["status"]["phase"] == "Refused");
    assert_mentions(refused.text("/status/message"), &["spec.reason"]);
}
