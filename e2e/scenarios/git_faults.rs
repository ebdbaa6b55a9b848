//! Repositories that are wrong, closed, slow or too large.

use crate::support::*;

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn each_mistake_has_its_class_and_its_remedy_and_writes_nothing() {
    let s = Scenario::in_sandbox();
    let server = GitServer::start(&s);
    let repository = server.repository("web");
    repository.commit(&[("k8s/web.yaml", &text_of(&[idle("1")]))]);
    repository.shell("git tag both && git commit -q --allow-empty -m next && git branch both");
    let commit = repository.push();
    let good = repository.service("GoTemplate", &["k8s"]);
    for (field, value, reason, words) in [
        ("ref", json!("mian"), "NotFound", "did you mean main?"),
        ("ref", json!(commit[..8]), "NotFound", "all 40 digits"),
        ("ref", json!("0123456789".repeat(4)), "NotFound", "does not give this commit"),
        ("ref", json!("both"), "InvalidDefinition", "refs/tags/both"),
        ("ref", json!("--upload-pack=x"), "InvalidDefinition", "cannot be a Git ref"),
        ("paths", json!(["k8"]), "InvalidDefinition", "did you mean k8s?"),
        ("paths", json!(["../web"]), "InvalidDefinition", "leaves the source"),
        (
            "url",
            json!(server.site.url("/acme/absent.git").replace("//", "//a-token-as-user@")),
            "NotFound",
            "correct the URL",
        ),
        ("url", json!(server.site.url("/public/web.git")), "InvalidDefinition", "outside Connector git"),
        ("url", json!(repository.directory), "InvalidDefinition", "https://host/path"),
    ] {
        s.service(good.clone().with(&format!("/manifests/git/{field}"), value));
        s.start().reports("Failed", reason, &["services.web.manifests.git", words]);
    }
    s.service(good);
    for (entries, reason, words) in [
        (login().with("/password", "wrong-password"), "Authentication", "credential of Connector git"),
        (login().without("/ca.crt"), "Connectivity", "ca.crt"),
    ] {
        s.connector("git", "Git", &server.site.url("/acme"), entries);
        s.start().reports("Failed", reason, &[words]);
    }
    s.target.assert_empty();
    s.assert_hidden("wrong-password");
    s.assert_hidden("a-token-as-user");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_cached_commit_is_not_given_to_a_source_without_the_credential() {
    let s = Scenario::in_sandbox();
    let server = GitServer::start(&s);
    let repository = server.repository("web");
    let commit = repository.commit(&[("web.yaml", &text_of(&[idle("1")]))]);
    let service = repository.service("GoTemplate", &[]).with("/manifests/git/ref", commit);
    s.service(service.clone());
    s.start().succeeds();
    s.connector("anonymous", "Git", &repository.url, json!({"ca.crt": authority()}));
    s.service(service.with("/manifests/git/connectorRef/name", "anonymous"));
    s.start().reports("Failed", "Authentication", &[]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn no_link_leaves_the_repository() {
    let s = Scenario::in_sandbox();
    let server = GitServer::start(&s);
    let repository = server.repository("web");
    write_files(&s.directory, &[("outside.yaml", &text_of(&[page("outside", "1")]))]);
    repository.shell(&format!(
        "mkdir k8s chart && ln -s {0}/outside.yaml k8s/a.yaml && ln -s {0} chart/files",
        s.directory.display()
    ));
    repository.commit(&[("chart/Chart.yaml", CHART_FILE), ("fine/web.yaml", &text_of(&[idle("1")]))]);
    for service in [
        repository.service("GoTemplate", &["k8s"]),
        repository.service("Helm", &["chart"]),
        repository
            .service("GoTemplate", &["fine"])
            .with("/valuesFiles", json!([{"path": "k8s/a.yaml", "optional": true}])),
    ] {
        s.service(service);
        s.start().reports("Failed", "InvalidDefinition", &["leads out of the repository"]);
    }
    s.target.assert_empty();
    s.service(repository.service("GoTemplate", &["fine"]));
    s.start().succeeds();
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn what_is_past_a_limit_is_refused_within_bounded_memory() {
    let s = Scenario::in_sandbox();
    let server = GitServer::start(&s);
    s.let_operator_catch_up();
    let idle_bytes = s.operator.peak_bytes();
    for (name, line, words) in [
        ("pack", "head -c 110000000 /dev/urandom >large.bin", "limit of 100 MiB"),
        ("empty", "seq -f %g.yaml 45000 | xargs touch", "limit of 20 MiB"),
        ("file", "head -c 200000000 /dev/zero >large.yaml", "limit of 20 MiB"),
    ] {
        let repository = server.repository(name);
        repository.shell(&format!("git config core.compression 1 && git config core.bigFileThreshold 1m && {line}"));
        repository.commit(&[("web.yaml", &text_of(&[idle("1")]))]);
        s.service(repository.service("GoTemplate", &[]));
        s.start().reports("Failed", "LimitExceeded", &[words]);
    }
    // An idle operator's memory is mostly the code of the debug build.
    let added = s.operator.peak_bytes() - idle_bytes;
    assert!(added < 32 << 20 && s.operator.cached_bytes() < 5 << 20, "{added} bytes more than when idle");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_silent_server_fails_its_own_run_and_holds_up_no_other() {
    let s = Scenario::in_sandbox();
    let (server, (_listener, address)) = (GitServer::start(&s), silent_server());
    s.service(json!({"manifests": {"git": {"url": format!("https://{address}/web.git")}}}));
    let stuck = Vec::from_iter((0..3).map(|_| s.start()));
    stuck.iter().for_each(|run| drop(run.wait("the fetch", |run| run.text("/status/message").contains("fetching"))));
    s.runner().does(&stuck[1], "Cancel", "");
    stuck[1].reaches("Cancelled");
    stuck[2].delete();

    let repository = server.repository("web");
    repository.commit(&[("web.yaml", &text_of(&[idle("1")]))]);
    s.service(repository.service("GoTemplate", &[]));
    let done = s.start().succeeds();
    let failed = stuck[0].reports("Failed", "Connectivity", &[&address]);
    assert!(done.time("/status/completionTime") < failed.time("/status/completionTime"));
}
