//! Tags, digests and pull secrets, from real registries.

use crate::support::*;

const LAST: &str = "<+lastPublished.tag>";

/// A Service whose ConfigMap `images` holds these expressions' values, beside a Deployment of the primary's path and tag.
fn showing(artifacts: Value, data: Value) -> Value {
    let deployment = in_container(idle("1"), "/image", "<+artifacts.primary.imagePath>:<+artifacts.primary.tag>");
    manifests(&[config_map("images", data), deployment]).with("/artifacts", artifacts)
}

fn image(target: &Namespace) -> String {
    container(&target.get("Deployment", "web")).text("/image").into()
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_last_published_tag_is_the_highest_that_matches_for_each_artifact() {
    let s = Scenario::in_sandbox();
    let registry = Registry::basic(&s);
    let digests =
        ["1.9.0", "1.10.0", "1.10.1-rc.1", "latest", "proxy-9", "proxy-10"].map(|tag| registry.publish(tag, tag));
    let artifacts = json!({
        "primary": registry.artifact(LAST).with("/tagRegex", r"^\d+\.\d+\.\d+$"),
        "any": registry.artifact("<+input>.default(<+lastPublished.tag>)"),
        "proxy": registry.artifact("").without("/tag").with("/tagRegex", "^proxy-"),
        "twin": {"imagePath": "busybox", "tag": "<+artifacts.primary.tag>"},
    });
    let data = json!({"any": "<+artifacts.sidecars.any.tag>", "proxy": "<+artifacts.sidecars.proxy.tag>", "twin": "<+artifacts.sidecars.twin.image>", "digest": "<+artifact.digest>"});
    s.service(showing(artifacts, data));
    let done = s.start().succeeds();
    assert_eq!(
        s.target.get("ConfigMap", "images")["data"],
        json!({"any": "1.10.1-rc.1", "proxy": "proxy-10", "twin": "busybox:1.10.0", "digest": digests[1]})
    );
    assert_eq!(done.part("dev").text("/artifacts/primary"), format!("{}:1.10.0@{}", registry.path(), digests[1]));

    for (artifact, reason, words) in [
        (registry.artifact(LAST).with("/tagRegex", "^v2"), "NotFound", "no tag matches the tagRegex ^v2"),
        (registry.artifact("1.9.0").with("/tagRegex", "^v2"), "InvalidDefinition", "does not match the tagRegex"),
        (registry.artifact(LAST).with("/imagePath", format!("{}/absent", registry.address)), "NotFound", "404"),
        (
            registry.artifact(LAST).with("/imagePath", "registry.invalid/web"),
            "InvalidDefinition",
            "outside Connector registry",
        ),
    ] {
        s.service(showing(json!({"primary": artifact}), json!({})));
        s.start().reports("Failed", reason, &["services.web.artifacts.primary", words]);
    }
}

/// Deploys to dev, and to prod once `between` has run. Returns both images.
fn promote(s: &Scenario, prod: &Namespace, pin: bool, between: impl FnOnce()) -> [String; 2] {
    let later = json!({"name": "prod", "useFromStage": "dev", "environments": [{"name": "prod"}], "manual": true});
    s.define("Pipeline", "web", json!({"pinArtifacts": pin, "stages": [stage("dev"), later]}));
    let run = s.start();
    run.waits_at("prod", "WaitingForStart");
    between();
    s.operator.restart();
    s.runner().does(&run, "Start", "prod");
    run.succeeds();
    [image(&s.target), image(prod)]
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn each_stage_asks_again_unless_the_artifacts_are_pinned() {
    let s = Scenario::in_sandbox();
    let (prod, registry) = (s.environment("prod"), Registry::basic(&s));
    let publish = |tag: &str, content: &str| format!("{}:{tag}@{}", registry.path(), registry.publish(tag, content));
    publish("1", "one");
    s.service(showing(json!({"primary": registry.artifact(LAST)}), json!({})));
    assert_eq!(
        promote(&s, &prod, false, || drop(publish("2", "two"))),
        ["1", "2"].map(|tag| format!("{}:{tag}", registry.path()))
    );

    let second = publish("2", "two");
    assert_eq!(promote(&s, &prod, true, || drop(publish("3", "three"))), [second.clone(), second.clone()]);
    s.service(showing(json!({"primary": registry.artifact("2")}), json!({})));
    assert_eq!(promote(&s, &prod, true, || drop(publish("2", "moved"))), [second.clone(), second]);

    s.service(showing(json!({"primary": registry.artifact("4")}), json!({})));
    s.start().reports("Failed", "NotFound", &["no tag 4"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_approval_is_for_the_tag_that_was_last_when_it_was_asked_for() {
    let s = Scenario::in_sandbox();
    let registry = Registry::basic(&s);
    registry.publish("1", "one");
    s.amend("Environment", "dev", needs_approval());
    s.service(showing(json!({"primary": registry.artifact(LAST)}), json!({})));
    let run = s.start();
    let shown = run.waits_at("dev", "WaitingForApproval").part("dev")["artifacts"]["primary"].clone();
    registry.publish("2", "two");
    s.approver("alice").does(&run, "Approve", "dev");
    run.succeeds();
    assert_eq!([shown, image(&s.target).into()], [0; 2].map(|_| format!("{}:1", registry.path())));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_token_service_gets_the_credential_only_if_the_connector_names_it() {
    let s = Scenario::in_sandbox();
    let (registry, tokens) = Registry::bearer(&s);
    registry.publish("1", "one");
    s.service(showing(json!({"primary": registry.artifact(LAST)}), json!({})));
    s.start().reports("Failed", "Authentication", &["authUrl", &tokens.url("/private/token")]);
    s.judges("Connector", "registry", "Authentication", "authUrl");
    assert_eq!(tokens.calls("token"), [true; 0]);

    s.amend("Connector", "registry", json!({"authUrl": tokens.url("/private")}));
    s.start().succeeds();
    s.judges("Connector", "registry", "Valid", "connected");
    s.project.patch("Secret", "registry", json!({"stringData": {"password": "wrong"}}));
    s.start().reports("Failed", "Authentication", &["401"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_pod_pulls_a_private_image_with_the_pull_secret_once_that_is_offered() {
    let s = Scenario::in_sandbox();
    let registry = Registry::basic(&s);
    registry.publish("1", &s.project.name);
    let logins = json!({"auths": {&registry.address: {"username": USER, "password": PASSWORD}, "other.invalid": {"auth": "YTpi"}}});
    s.connector(
        "registry",
        "Registry",
        &registry.address,
        json!({".dockerconfigjson": logins.to_string(), "ca.crt": authority()}),
    );
    let data = json!({"type": "kubernetes.io/dockerconfigjson", "data": {".dockerconfigjson": "<+artifacts.primary.imagePullSecret>"}});
    let deployment = in_pod(
        in_container(web("1"), "/image", "<+artifacts.primary.image>"),
        "/imagePullSecrets",
        json!([{"name": "pull"}]),
    );
    s.service(
        manifests(&[object("Secret", "pull", data), deployment]).with("/artifacts/primary", registry.artifact(LAST)),
    );
    s.start().reports("Failed", "InvalidDefinition", &["label secret registry reins.dev/readable=true"]);

    s.project.patch("Secret", "registry", json!({}).labeled("reins.dev/readable", "true"));
    s.start().succeeds();
    let given =
        s.target.kubectl(&["get", "secret/pull", r#"--template={{index .data ".dockerconfigjson" | base64decode}}"#]);
    assert!(given.contains(PASSWORD) && !given.contains("other.invalid"));
    s.assert_hidden(PASSWORD);
}

/// Debian's registry gives all tags at once, so nginx stands in for one that pages, or misbehaves.
#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn tags_are_read_over_all_pages_and_within_limits() {
    let s = Scenario::in_sandbox();
    let page = |tags: &str, next: &str| {
        format!(
            r#"add_header Link '</v2/x/tags/list?last={next}&n=2>; rel="next"'; return 200 '{{"tags": [{tags}]}}';"#
        )
    };
    let site = Site::start(
        &s,
        &format!(
            r#"location /v2/paged/ {{ if ($arg_last = b) {{ {} }} if ($arg_last = c) {{ add_header Last 1; return 200 '{{"tags": null}}'; }} {} }}
               location /v2/busy/ {{ return 429; }}"#,
            page(r#""7", "../8""#, "c"),
            page(r#""1", "5""#, "b")
        ),
    );
    write_files(&site.root, &[("v2/large/tags/list", &" ".repeat(5 << 20))]);
    s.connector("registry", "Registry", &site.url("/"), json!({"ca.crt": authority()}));
    let run = |name: &str| {
        let artifact =
            json!({"imagePath": format!("{}/{name}", site.address), "tag": LAST, "connectorRef": {"name": "registry"}});
        s.service(showing(json!({"primary": artifact}), json!({})));
        s.start()
    };
    run("paged").succeeds();
    assert_eq!(image(&s.target), format!("{}/paged:7", site.address));
    run("large").reports("Failed", "LimitExceeded", &["limit of 4 MiB"]);
    run("busy").reports("Failed", "Connectivity", &["429"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_silent_registry_fails_its_own_run_and_does_not_hold_the_release() {
    let s = Scenario::in_sandbox();
    let (_listener, address) = silent_server();
    s.service(showing(json!({"primary": {"imagePath": format!("{address}/web"), "tag": LAST}}), json!({})));
    let stuck = s.start();
    stuck.says("Running", &["asking the registry"]);
    let done = s.deploy(&[idle("2")]).succeeds();
    let failed = stuck.reports("Failed", "Connectivity", &[&address]);
    assert!(done.time("/status/completionTime") < failed.time("/status/completionTime"));
}
