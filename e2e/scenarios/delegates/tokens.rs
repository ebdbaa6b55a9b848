//! Who may connect as a Delegate.

use crate::support::walled::*;
use crate::support::*;

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_token_is_rotated_and_revoked_and_opens_only_its_own_project() {
    let s = Scenario::in_sandbox();
    let (url, site, next) = (s.take_delegates(NODE), Site::start(&s, ""), "n".repeat(40));
    write_files(&s.directory, &[("b.token", &format!("\u{feff}{next}\r\n"))]);
    let [old, new] = ["a", "b"].map(|instance| Delegate::spawn(&s, instance, &url, &["--allow", NODE]));
    new.logs(&format!("does not list this token; its digest is {}", digest_of(&next)));
    s.has_connected(&["a"]);

    let other = s.namespace("other");
    s.operator.kill();
    s.operator.serve_too(&other.name);
    let spec = json!({"type": "Http", "url": site.url("/"), "delegateSelector": ["prod"]});
    other.apply(&object("Connector", "site", json!({"spec": spec})));

    s.amend("Delegate", "eu", json!({"tokenDigests": [digest_of(DELEGATE_TOKEN), digest_of(&next)]}));
    s.has_connected(&["a", "b"]);
    s.amend("Delegate", "eu", json!({"tokenDigests": [digest_of(&next)]}));
    s.has_connected(&["b"]);
    old.logs("does not list this token");
    // A token's file is read again for each try.
    write_files(&s.directory, &[("a.token", &next)]);
    s.has_connected(&["a", "b"]);

    other.wait("Connector", "site", "without a Delegate", |connector| {
        connector.condition("Ready").text("/message").contains("no Delegate of this project matches")
    });
    assert_eq!(site.calls(""), [true; 0]);

    s.project.delete("Delegate", "eu");
    eventually("both connections to end", || {
        (s.operator.log().matches("a Delegate has gone").count() == 3).then_some(())
    });
    s.define("Delegate", "eu", json!({"tags": ["prod"]}));
    s.judges("Delegate", "eu", "Authentication", "spec.tokenDigests is empty");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_delegate_stays_with_its_first_cluster_across_a_restart() {
    let s = Scenario::in_sandbox();
    let (url, account) = (s.take_delegates(NODE), s.sandbox_for_delegate());
    let pod = Delegate::spawn(&s, "a", &url, &["--own-cluster", &account]);
    let own = cluster().objects().get("Namespace", "kube-system");
    assert_eq!(s.has_connected(&["a"]).at("/status/cluster"), own.at("/metadata/uid"));

    s.operator.kill();
    let patch = r#"--patch={"status": {"cluster": "another"}}"#;
    s.project.kubectl(&["patch", "delegate", "eu", "--subresource=status", "--type=merge", patch]);
    s.operator.start();
    pod.logs("this Delegate belongs to another cluster");
    s.has_connected(&[]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_delegate_refuses_to_start_without_tls_a_strong_token_or_anything_to_reach() {
    let s = Scenario::without_operator();
    write_files(&s.directory, &[("short.token", "hunter2")]);
    for (instance, url, options, words) in [
        ("plain", "http://operator.invalid", &["--allow=a.invalid"][..], "must travel over TLS"),
        ("idle", "https://operator.invalid", &[], "could reach nothing"),
        ("short", "https://operator.invalid", &["--allow=a.invalid"], "at least 32 characters"),
        ("scheme", "https://operator.invalid", &["--allow=https://a.invalid"], "without a scheme"),
    ] {
        Delegate::spawn(&s, instance, url, options).logs(words);
    }
}
