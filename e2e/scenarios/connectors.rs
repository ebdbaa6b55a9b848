//! A Connector's Ready condition, and where its credential goes.

use crate::support::*;

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn ready_comes_from_a_real_call_and_follows_the_secret() {
    let s = Scenario::in_sandbox();
    let (server, registry) = (GitServer::start(&s), Registry::basic(&s));
    let (site, repository) = (&server.site, server.repository("web"));
    write_files(&site.root, &[("private/index.yaml", "entries: {}")]);
    let all = [
        ("repository", "Git", repository.url.clone()),
        ("images", "Registry", registry.address.clone()),
        ("oci", "HelmRepository", format!("oci://{}/charts", registry.address)),
        ("charts", "HelmRepository", site.url("/private")),
        ("api", "Http", site.url("/private/")),
    ];
    all.iter().for_each(|(name, kind, url)| s.connector(name, kind, url, login().with("/password", "wrong-password")));
    all.iter().for_each(|(name, ..)| s.judges("Connector", name, "Authentication", "check the credential"));
    s.assert_hidden("wrong-password");
    all.iter()
        .for_each(|(name, ..)| drop(s.project.patch("Secret", name, json!({"stringData": {"password": PASSWORD}}))));
    all.iter().for_each(|(name, ..)| s.judges("Connector", name, "Valid", "connected"));
    assert_mentions(
        &s.project.kubectl(&["get", "rconn", "charts"]),
        &["TYPE", "URL", "READY", "HelmRepository", "True"],
    );

    s.judges("Connector", "git", "Valid", "set testPath");
    s.amend("Connector", "git", json!({"testPath": "absent"}));
    s.judges("Connector", "git", "NotFound", "correct the URL");
    s.project.delete("Secret", "charts");
    s.project.patch("Connector", "charts", json!({}).annotated("tested", "again"));
    s.judges("Connector", "charts", "Authentication", "Secret charts does not exist");
    s.connector("closed", "Git", &format!("https://{NODE}:{}/web.git", free_port()), login());
    s.judges("Connector", "closed", "Connectivity", "can reach it");
    s.connector("odd", "Git", "file:///srv/web.git", login());
    s.judges("Connector", "odd", "InvalidDefinition", "https://host/path");
}

#[test]
fn a_definition_waits_for_its_connector_and_checks_its_type() {
    let s = Scenario::new();
    let git = json!({"url": "https://git.invalid/web.git", "connectorRef": {"name": "git"}});
    s.service(json!({"manifests": {"git": git}}));
    s.judges(
        "rsvc",
        "web",
        "MissingReference",
        "services.web.manifests.git.connectorRef: Connector git does not exist",
    );
    let run = s.start();
    run.reports("Pending", "MissingReference", &["Connector git"]);
    // Its Secret is missing, so its connection test makes no call.
    s.define(
        "Connector",
        "git",
        json!({"type": "Http", "url": "https://git.invalid", "secretRef": {"name": "absent"}}),
    );
    run.reports("Failed", "InvalidDefinition", &["is of type Http; name one of type Git"]);
    s.amend("Connector", "git", json!({"type": "Git"}));
    s.judges("rsvc", "web", "Valid", "");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_http_step_sends_the_credential_only_below_the_connectors_url() {
    let s = Scenario::new();
    let server = Server::start();
    s.connector("api", "Http", &server.url("/"), json!({"token": "tern-quartz-0815\n"}));
    let run = |connector: &str, url: &str| {
        s.stages(json!([plain("ask", &[json!({"http": {"url": url, "connectorRef": {"name": connector}}})])]));
        s.start()
    };
    run("api", "/tickets?q=<+pipeline.name>").succeeds();
    run("api", "/moved").reports("Failed", "HttpFailed", &["302"]);
    let sent = |uri: &str| {
        Vec::from_iter(
            server.calls().into_iter().filter(|call| call.uri == uri).map(|call| call.headers["authorization"].clone()),
        )
    };
    assert_eq!(sent("/tickets?q=web"), ["Bearer tern-quartz-0815"]);

    s.connector("narrow", "Http", &server.url("/tickets"), json!({"token": "tern-quartz-0815"}));
    for url in [server.url("/elsewhere"), "../elsewhere".into()] {
        run("narrow", &url).reports("Failed", "InvalidDefinition", &["outside Connector narrow"]);
    }
    assert!(sent("/elsewhere").is_empty());
    s.assert_hidden("tern-quartz-0815");
}

#[test]
fn the_schema_refuses_what_cannot_work() {
    let s = Scenario::without_operator();
    let git = json!({"url": "https://git.invalid/web.git"});
    let step = |step: Value| json!({"stages": [stage("dev").with("/steps", json!([step]))]});
    let place = json!({"name": "main", "namespace": "shop", "serviceAccountName": "a", "connectorRef": {"name": "b"}});
    for (kind, spec, words) in [
        ("Connector", json!({"type": "Git"}), "set url"),
        ("Connector", json!({"type": "Kubernetes"}), "set secretRef"),
        ("Connector", json!({"type": "Git", "url": "a", "authUrl": "b"}), "authUrl is only for"),
        ("rsvc", json!({"manifests": {"git": git, "inline": {}}}), "exactly one of inline"),
        ("rsvc", json!({"manifests": {"git": git, "patches": [{"path": "a"}]}}), "only for renderer: Kustomize"),
        ("rsvc", json!({"manifests": {"helmRepository": {"url": "a", "chart": "b"}}}), "set renderer to Helm"),
        ("Environment", json!({"infrastructures": [place]}), "exactly one of serviceAccountName"),
        ("Pipeline", step(json!({"scale": {"workload": "a/b"}})), "count and percentage"),
        ("Pipeline", step(json!({"delete": {}})), "resources, paths and release"),
        ("Pipeline", step(json!({"script": {"command": ["true"], "outputs": ["A"]}})), "need run"),
    ] {
        assert_mentions(&s.project.kubectl_apply(&object(kind, "wrong", json!({"spec": spec}))).unwrap_err(), &[words]);
    }
}
