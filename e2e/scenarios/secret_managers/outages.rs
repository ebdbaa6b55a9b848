//! What needs a manager, and what goes on while it is away.

use super::*;
use crate::support::walled::{Delegate, Walled};

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_run_waits_for_a_sealed_or_throttling_vault_and_a_rollback_does_not() {
    let s = Scenario::in_sandbox();
    let vault = with_vault(&s, json!([{"path": "secret/shop"}]));
    reading(&s, &["vault:secret/shop/db#password"]);
    s.steps(json!([pause("go"), rolling()]));

    vault.seal();
    let run = s.start();
    run.says_while_running("cannot read vault:secret/shop/db: Vault is sealed; unseal it");
    assert_eq!(run.phase(), "Pending");
    vault.unseal();
    let quota = "sys/quotas/rate-limit/slow";
    s.during(&run, "dev/go", || {
        vault.call("POST", quota, json!({"path": "secret", "rate": 1, "interval": "1h"}));
        vault.call("GET", "secret/data/shop/db", Value::Null);
    });
    run.says_while_running("Vault is throttling calls");
    vault.call("DELETE", quota, Value::Null);
    run.succeeds();

    // A new value shows in a diff, masked, and is deployed by the next run.
    vault.put("shop/db", json!({"password": "curlew-slate-0815"}));
    let diff = s.reins("diff --pipeline web").ends(1, &["-  text: '*** (masked value 1)'", "+  text: '*** (masked"]);
    assert!(!diff.contains(VALUE) && !diff.contains("curlew"), "{diff}");
    s.steps(json!([rolling()]));
    s.start().succeeds();
    assert_eq!(deployed(&s), "curlew-slate-0815");

    vault.seal();
    s.runner();
    s.reins("rollback web -e dev --as rita --yes").ends(0, &[]);
    assert_eq!(deployed(&s), VALUE);
    s.target.patch("ConfigMap", "read", json!({"data": {"text": "edited"}}));
    let record = s.project.list("DeploymentRecord", "").remove(0);
    s.project.wait("DeploymentRecord", record.name(), "drifted", |record| record.is("Drifted"));
    [VALUE, "curlew-slate-0815"].iter().for_each(|text| assert_nowhere(&s, text));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn after_a_restart_without_vault_a_pods_log_is_masked_and_the_run_rolls_back() {
    let s = Scenario::in_sandbox();
    let vault = with_vault(&s, json!([{"path": "secret/shop"}]));
    s.deploy(&[idle("1")]).succeeds();
    // In no Secret, so only what the run has stored at the target can tell that it is secret.
    let variable = json!([{"name": "PASSWORD", "value": get_value("vault:secret/shop/db#password")}]);
    let talkative = breakable(web("2"), r#"echo "login failed for $PASSWORD"; exit 1"#);
    s.steps(json!([rolling(), hold()]));
    let run = s.deploy(&[in_container(talkative, "/env", variable)]);
    run.at_step("hold");

    vault.freeze(true);
    s.operator.restart();
    s.target.crash("version=2");
    run.reaches("RolledBack");
    assert_eq!(s.target.version(), "1");
    assert_mentions(&s.logs(&run, ""), &["login failed for ***"]);
    assert_nowhere(&s, VALUE);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_vault_in_a_private_network_is_read_through_a_delegate() {
    let s = Scenario::in_sandbox();
    let walled = Walled::start(&s);
    let vault = walled.inside(|| with_vault(&s, json!([{"path": "secret/shop"}])));
    reading(&s, &["vault:secret/shop/db#password"]);
    s.judges("Connector", "vault", "Connectivity", "");

    let url = s.take_delegates(&walled.outside);
    let allow = format!("--allow={}", vault.url.trim_start_matches("https://"));
    let _pod = walled.inside(|| Delegate::spawn(&s, "a", &url, &[&allow]));
    s.has_connected(&["a"]);
    s.amend("Connector", "vault", json!({"delegateSelector": ["private"]}));
    s.start().succeeds();
    assert_eq!(deployed(&s), VALUE);
}
