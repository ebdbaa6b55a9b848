//! Imported Terraform and GitOps pipelines, after the work that the importer lists.

use crate::catalog::opentofu::{BACKEND, Module};
use crate::git_update::{VALUES, values};
use crate::import::import_text;
use crate::support::*;

fn step(kind: &str, spec: Value) -> Value {
    json!({"step": {"identifier": kind, "type": kind, "timeout": "10m", "spec": spec}})
}

fn pipeline(kind: &str, spec: Value) -> Value {
    json!({"pipeline": {"identifier": "web", "stages": [{"stage": {"identifier": "it", "type": kind, "spec": spec}}]}})
}

/// The scenario has the Connector `git` already.
fn apply(s: &Scenario, git: &GitServer, documents: &[Value]) {
    let text = Vec::from_iter(documents.iter().map(Value::to_string)).join("\n---\n");
    let (_, resources, _) = import_text(s, &text);
    let resources = resources.replace("https://git.invalid", &git.site.url("/acme"));
    cluster().try_kubectl(&["apply", "-f", "-"], &resources).unwrap();
}

#[test]
#[ignore = "make soak"]
fn a_terraform_plan_is_approved_and_applied() {
    let module = Module::new();
    module.write(BACKEND, "true");
    let (s, git) = (&module.s, GitServer::start(&module.s));
    let files = s.project.wait("ConfigMap", "module", "made", |_| true)["data"].clone();
    let [main, kubeconfig] = ["main.tf", "kubeconfig"].map(|name| files[name].as_str().unwrap());
    git.repository("infra").commit(&[("db/main.tf", main), ("db/kubeconfig", kubeconfig)]);
    let token = s.project.kubectl(&["create", "token", "tofu"]);
    crate::catalog::readable_secret(s, "state", json!({"value": token.trim()}));
    let backend = format!(
        "secret_suffix = \"db\"\nnamespace = \"{}\"\nconfig_path = \"kubeconfig\"\ntoken = \"<+secrets.getValue('state')>\"",
        s.target.name
    );
    let store = json!({"connectorRef": "git", "repoName": "infra.git", "branch": "main", "folderPath": "db"});
    let configuration = json!({
        "command": "Apply",
        "configFiles": {"store": {"type": "Git", "spec": store}},
        "backendConfig": {"type": "Inline", "spec": {"content": backend}},
        "varFiles": [{"varFile": {"type": "Inline", "spec": {"content": "size = \"small\"\npassword = \"none\""}}}],
    });
    let steps = [
        step("TerraformPlan", json!({"provisionerIdentifier": "db", "configuration": configuration})),
        step("TerraformApply", json!({"provisionerIdentifier": "db", "configuration": {"type": "InheritFromPlan"}})),
    ];
    apply(s, &git, &[pipeline("Custom", json!({"execution": {"steps": steps}}))]);

    let run = s.start();
    run.waits_at("it/TerraformApply_approve", "WaitingForApproval");
    s.approver("alice").does(&run, "Approve", "it/TerraformApply_approve");
    run.succeeds();
    assert_eq!(module.made(), ["small"]);
}

#[test]
#[ignore = "make soak"]
fn a_release_repository_gets_the_values_of_the_step_and_of_the_environment() {
    let s = Scenario::in_sandbox();
    let git = GitServer::start(&s);
    let config = git.repository("config");
    config.commit(&[("values.yaml", VALUES)]);
    config.shell("git -C ../acme/config.git config http.receivepack true");
    s.amend("Connector", "git", json!({"allowPush": true}));
    let store = json!({"connectorRef": "git", "repoName": "config.git", "branch": "main", "paths": ["values.yaml"]});
    let manifest = json!({"identifier": "m", "type": "ReleaseRepo", "spec": {"store": {"type": "Git", "spec": store}}});
    let definition = json!({"type": "Kubernetes", "spec": {"manifests": [{"manifest": manifest}]}});
    let steps = [
        step("GitOpsUpdateReleaseRepo", json!({"variables": [{"name": "image.tag", "value": "v2"}]})),
        step("MergePR", json!({"deleteSourceBranch": true})),
    ];
    let stage = json!({"service": {"serviceRef": "shop"}, "environment": {"environmentRef": "live"}, "execution": {"steps": steps}});
    let documents = [
        json!({"service": {"identifier": "shop", "gitOpsEnabled": true, "serviceDefinition": definition}}),
        json!({"environment": {"identifier": "live", "variables": [{"name": "note", "value": "live"}]}}),
        json!({"infrastructureDefinition": {"identifier": "k8s", "environmentRef": "live", "spec": {"namespace": s.target.name}}}),
        pipeline("Deployment", stage),
    ];
    s.project.apply(&object("ServiceAccount", "deployer", json!({})));
    s.let_edit("deployer", &s.target);
    apply(&s, &git, &documents);

    s.start().succeeds();
    let file = config.shell("git -C ../acme/config.git show main:values.yaml");
    assert_eq!(file, values("v2").replace("none", "live").trim());
}
