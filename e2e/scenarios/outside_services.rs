//! The ways of services that cannot be run here. Each server is a stand-in that follows the service's documentation.

use axum::response::IntoResponse;
use http::StatusCode;

use crate::support::*;

fn verify_against(s: &Scenario, server: &Server, headers: Value) {
    s.define("Connector", "metrics", json!({"type": "Prometheus", "url": server.url(""), "headers": headers}));
    let metrics = json!([{"name": "errors", "query": "errors", "failAbove": 1}]);
    let verify = json!({"connectorRef": {"name": "metrics"}, "duration": "2s", "interval": "1s", "metrics": metrics});
    s.stages(json!([plain("check", &[json!({"verify": verify})])]));
}

fn no_errors() -> Value {
    json!({"status": "success", "data": {"resultType": "vector", "result": [{"value": [1, "0"]}]}})
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_reply_that_warns_of_missing_data_is_a_failing_sample() {
    let partial =
        |_: &Call, _: &[Call]| no_errors().with("/warnings", json!(["store 2 is down"])).to_string().into_response();
    let server = Server::answering(partial);
    let s = Scenario::new();
    verify_against(&s, &server, json!({}));
    s.start().says("Failed", &["store 2 is down"]);
    assert!(server.calls().iter().all(|call| call.field("partial_response") == "false"));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_connectors_headers_go_with_each_request() {
    let mimir = |call: &Call, _: &[Call]| match call.header("x-scope-orgid") {
        "shop" => no_errors().to_string().into_response(),
        _ => StatusCode::UNAUTHORIZED.into_response(),
    };
    let server = Server::answering(mimir);
    let s = Scenario::new();
    verify_against(&s, &server, json!({"X-Scope-OrgID": "shop"}));
    s.start().succeeds();
    verify_against(&s, &server, json!({"Authorization": "Bearer a"}));
    s.start().says("Failed", &["spec.headers.Authorization", "Secret"]);
}

fn tags(names: &[&str]) -> axum::response::Response {
    json!({"tags": names}).to_string().into_response()
}

/// The Trigger `auto`, on the image `web` of a registry.
fn watch_registry(s: &Scenario, server: &Server) {
    s.define("Connector", "registry", json!({"type": "Registry", "url": server.url("")}));
    s.service(versioned());
    let image = json!({"imagePath": server.url("/web").trim_start_matches("http://"), "semver": ">=1.0.0", "interval": "10s", "connectorRef": {"name": "registry"}});
    s.define(
        "Trigger",
        "auto",
        json!({"pipelineRef": {"name": "web"}, "inputs": {"version": "<+trigger.tag>"}, "image": image}),
    );
}

fn lists(earlier: &[Call]) -> usize {
    earlier.iter().filter(|call| call.path().ends_with("/tags/list")).count()
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn tags_are_listed_with_the_scope_that_the_challenge_names_and_after_a_rate_limit() {
    let acr = |call: &Call, earlier: &[Call]| match (call.path(), call.header("authorization")) {
        ("/token", _) => json!({"access_token": call.field("scope")}).to_string().into_response(),
        (_, "Bearer repository:web:metadata_read") if lists(earlier) < 2 => {
            (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "4")]).into_response()
        }
        (_, "Bearer repository:web:metadata_read") => tags(&["1.0.0"]),
        _ => {
            let challenge =
                format!(r#"Bearer realm="http://{}/token",scope="repository:web:metadata_read""#, call.header("host"));
            (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response()
        }
    };
    let server = Server::answering(acr);
    let s = Scenario::new();
    watch_registry(&s, &server);
    s.judges("Trigger", "auto", "Valid", "has seen tag 1.0.0");
    assert_eq!(lists(&server.calls()), 3, "it began anew, and did not wait");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn neither_a_registrys_error_nor_a_hash_of_digits_starts_a_run() {
    let registry = |_: &Call, earlier: &[Call]| match lists(earlier) {
        0 => StatusCode::BAD_REQUEST.into_response(),
        1 => tags(&["1.0.0"]),
        2 => tags(&["1.0.0", "4815162"]),
        _ => tags(&["1.0.0", "4815162", "1.1.0"]),
    };
    let server = Server::answering(registry);
    let s = Scenario::new();
    watch_registry(&s, &server);
    let runs = eventually("a run", || Some(s.project.list("PipelineRun", "")).filter(|runs| !runs.is_empty()));
    assert_eq!(Vec::from_iter(runs.iter().map(|run| run.text("/spec/inputs/version"))), ["1.1.0"]);
}

#[test]
fn a_canarys_service_gets_the_policies_of_the_stable_one() {
    let s = Scenario::new();
    install_routers();
    s.let_manage("networking.istio.io", "virtualservices");
    s.let_manage("networking.istio.io", "destinationrules");
    let policy = json!({"tls": {"mode": "ISTIO_MUTUAL"}});
    let rule = json!({"apiVersion": "networking.istio.io/v1", "kind": "DestinationRule", "metadata": {"name": "tls"}});
    s.target.kubectl_apply(&rule.with("/spec", json!({"host": "web", "trafficPolicy": policy}))).unwrap();
    let rules = || {
        let all: Value = s.target.kubectl(&["get", "destinationrules", "--output=json"]).parse().unwrap();
        Value::from_iter(all.items("/items").iter().map(|rule| rule["spec"].clone()))
    };
    let before = rules();
    s.steps(json!([canary(), pause("go"), rolling()]));
    s.service(manifests(&[idle("1"), web_service(), virtual_service()]).with("/traffic", meshed()));
    let run = s.start();
    s.during(&run, "dev/go", || assert_eq!(rules()[1], json!({"host": "web-canary", "trafficPolicy": policy})));
    run.succeeds();
    assert_eq!(rules(), before);
}

#[test]
fn a_shift_by_headers_that_the_route_has_no_room_for_is_refused_before_the_canary() {
    let s = Scenario::new();
    install_routers();
    s.let_manage("gateway.networking.k8s.io", "httproutes");
    let rules = Value::from_iter((0..9).map(|_| http_route()["spec"]["rules"][0].clone()));
    s.steps(json!([canary(), {"trafficShift": {"headers": {"x-canary": "yes"}}}, rolling()]));
    s.deploy_routed(&[web("1"), web_service(), http_route().with("/spec/rules", rules)]).says("Failed", &["18 rules"]);
    s.target.assert_empty();
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_command_line_follows_https_proxy_and_no_proxy() {
    let proxy = Server::answering(|_, _| StatusCode::FORBIDDEN.into_response());
    let s = Scenario::new();
    let get = |variables: &str| {
        s.launch(&format!("HTTPS_PROXY={} {variables} reins -n {} get", proxy.url(""), s.project.name))
    };
    let server = url::Url::parse(&cluster().kubectl(&["config", "view", "--output=jsonpath={..server}"])).unwrap();
    get(&format!("NO_PROXY=other.example,{}", server.host_str().unwrap())).ends(0, &[]);
    assert!(proxy.calls().is_empty());
    get("NO_PROXY=other.example no_proxy=").ends(1, &[]);
    assert_eq!(proxy.calls()[0].method, "CONNECT");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_command_line_refreshes_an_oidc_token_that_has_expired() {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
    let s = Scenario::in_sandbox();
    // A service account's token is a JWT that the API server takes, so it stands in for the provider's.
    s.bind_everywhere("dev-deployer", "reins-viewer");
    let right = json!({"namespace": s.project.name, "group": "reins.dev", "resource": "pipelineruns", "verb": "list"});
    s.wait_for_right("dev-deployer", right, true);
    let fresh = json!({"id_token": s.project.kubectl(&["create", "token", "dev-deployer"]).trim()});
    let site = Site::start(&s, &format!("location = /token {{ return 200 '{fresh}'; }}"));
    write_files(
        &site.root,
        &[(".well-known/openid-configuration", &json!({"token_endpoint": site.url("/token")}).to_string())],
    );
    let expired = format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1}"#));
    let config = json!({"idp-issuer-url": site.url(""), "client-id": "a", "client-secret": "b", "refresh-token": "c", "id-token": expired});
    let kubeconfig: Value =
        cluster().kubectl(&["config", "view", "--raw", "--flatten", "--output=json"]).parse().unwrap();
    let kubeconfig = kubeconfig.with("/users/0/user", json!({"auth-provider": {"name": "oidc", "config": config}}));
    write_files(&s.directory, &[("oidc", &kubeconfig.to_string())]);
    s.launch(&format!("SSL_CERT_FILE={} reins --kubeconfig oidc -n {} get", pki("ca.crt"), s.project.name))
        .ends(0, &[]);
    assert_eq!(site.calls("/token").len(), 1);
}
