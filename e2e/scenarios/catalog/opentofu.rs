//! The module's one resource calls a web server when it is made. Its state is in a Secret, by the `kubernetes` backend.

use super::{plugin, readable_secret, scenario};
use crate::support::*;

const DB_PASSWORD: &str = "avocet-quartz-3141";
pub const BACKEND: &str = r#"terraform {
  backend "kubernetes" {}
}
"#;

pub struct Module {
    pub s: Scenario,
    pub server: Server,
}

impl Module {
    pub fn new() -> Self {
        let s = scenario("opentofu", "tofu");
        s.project.apply(&object("ServiceAccount", "tofu", json!({})));
        s.let_edit("tofu", &s.target);
        let token = s.project.kubectl(&["create", "token", "tofu"]);
        readable_secret(&s, "cloud", json!({"token": token.trim(), "password": DB_PASSWORD}));
        Self { s, server: Server::start() }
    }

    /// `then` is a shell command that runs as the resource is made.
    pub fn write(&self, backend: &str, then: &str) {
        let main = format!(
            r#"{backend}variable "size" {{}}
variable "password" {{ sensitive = true }}
resource "terraform_data" "db" {{
  input            = var.password
  triggers_replace = var.size
  provisioner "local-exec" {{ command = "wget -qO /dev/null {}${{var.size}}; {then}" }}
}}
output "sizes" {{ value = {{ db = [var.size] }} }}
output "password" {{
  value     = var.password
  sensitive = true
}}
"#,
            self.server.url("/made/")
        );
        let address = cluster().shell("kubectl -n default get service kubernetes -o jsonpath='{.spec.clusterIP}'");
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "a",
            "clusters": [{"name": "a", "cluster": {"server": format!("https://{}", address.trim()), "insecure-skip-tls-verify": true}}],
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        });
        self.s.project.apply(&config_map("module", json!({"main.tf": main, "kubeconfig": kubeconfig.to_string()})));
    }

    pub fn backend_config(&self) -> String {
        format!(
            "secret_suffix = \"db\"\nnamespace = \"{}\"\nconfig_path = \"kubeconfig\"\ntoken = \"{}\"",
            self.s.target.name, r#"<+secrets.getValue("cloud/token")>"#
        )
    }

    pub fn define(&self, later: &[Value]) {
        let env = "TF_VAR_size=<+pipeline.variables.size>\nTF_VAR_password=<+secrets.getValue(\"cloud/password\")>";
        let step =
            plugin("opentofu", json!({"configMap": "module", "backendConfig": self.backend_config(), "env": env}));
        let stages = [plain("db", &[&[step], later].concat())];
        self.s.define("Pipeline", "web", json!({"variables": {"size": "<+input>"}, "stages": stages}));
    }

    pub fn start(&self, size: &str) -> Run<'_> {
        self.s.start_with(json!({"inputs": {"size": size}}))
    }

    pub fn approve(&self, run: &Run) {
        run.waits_at("db/it_approve", "WaitingForApproval");
        self.s.approver("alice").does(run, "Approve", "db/it_approve");
    }

    pub fn made(&self) -> Vec<String> {
        self.server.calls().iter().filter_map(|call| call.uri.strip_prefix("/made/").map(str::to_owned)).collect()
    }
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_approved_plan_is_applied_a_stale_one_is_not_and_no_change_asks_nobody() {
    let module = Module::new();
    module.write(BACKEND, "true");
    let report = json!({"name": "report", "http": {"url": module.server.url("/values"), "method": "POST", "body": "is <+steps.it.output.values>"}});
    module.define(&[report]);
    // The runs take turns, since this backend fails one of two that reach for its lock at the same moment.
    let run = module.start("small");
    let waiting = run.waits_at("db/it_approve", "WaitingForApproval");
    let shown = ["Plan: 1 to add, 0 to change, 0 to destroy", "terraform_data.db will be created", "\"small\""];
    assert_mentions(waiting.part("db/it_approve").text("/message"), &shown);
    let stale = module.start("large");
    stale.waits_at("db/it_approve", "WaitingForApproval");
    assert_eq!(module.made(), [""; 0]);
    module.approve(&run);
    run.succeeds();

    module.approve(&stale);
    stale.reports("Failed", "ScriptFailed", &["stale"]);
    let same = module.start("small");
    assert_eq!(same.succeeds().step_phases("db")[2..4], ["it_approve Skipped", "it_apply Skipped"]);
    assert_eq!(module.made(), ["small"]);
    let reports = module.server.calls().into_iter().filter(|call| call.uri == "/values").map(|call| call.body);
    assert_eq!(Vec::from_iter(reports), [r#"is {"sizes":{"db": ["small"]}}"#; 2]);
    module.s.assert_hidden(DB_PASSWORD);
}
