//! What an expression can read of Vault, and what it cannot.

use super::*;

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn both_kv_versions_are_read_below_an_offer_and_nothing_else_is() {
    let s = Scenario::in_sandbox();
    let offer = json!([{"path": "secret/shop"}, {"path": "team/old"}, {"path": "secret/data/shop"}]);
    let vault = with_vault(&s, offer);
    // Finding out a mount's version takes not even the default policy.
    let token = vault.token(json!({"no_default_policy": true}));
    s.project.patch("Secret", "vault", json!({"stringData": {"token": token}}));
    vault.put("shop/odd name+é", json!({"port": 543210, "tls": {"key": "line one\nline two"}}));
    vault.put("shopping/db", json!({"password": "not-for-the-shop"}));
    vault.call("POST", "team/old/db", json!({"data": "from-version-one"}));
    s.judges("Connector", "vault", "Valid", "connected");

    let odd = ["vault:secret/shop/odd name+é#port", "vault:secret/shop/odd name+é#tls.key"];
    let all = reads(&s, &["vault:secret/shop/db#password", "vault:team/old/db#data", odd[0], odd[1]]);
    assert_eq!(all, format!("{VALUE}|from-version-one|543210|line one\nline two"));

    vault.put("shop/gone", json!({"a": "an-earlier-version"}));
    vault.put("shop/gone", json!({"a": "b"}));
    vault.call("DELETE", "secret/data/shop/gone", Value::Null);
    for (reference, reason, words) in [
        ("vault:secret/shopping/db#password", "InvalidDefinition", "does not offer secret/shopping/db"),
        ("vault:secret/shop/../shopping/db#password", "InvalidDefinition", "without . or .."),
        ("vault:secret/data/shop/db#password", "NotFound", "If data/ is from Vault's API, leave it out"),
        ("vault:secret/shop/denied#a", "Authorization", "let the token's policy read secret/data/shop/denied"),
        ("vault:secret/shop/db#pasword", "InvalidDefinition", "did you mean password?"),
        ("vault:secret/shop/gone#a", "NotFound", "its latest version, 2, is deleted"),
    ] {
        is_refused(&s, reference, reason, words);
    }
    assert_eq!(vault.requests("shopping/db"), [Value::Null; 0]);
    vault.call("POST", "secret/destroy/shop/gone", json!({"versions": [2]}));
    is_refused(&s, "vault:secret/shop/gone#a", "NotFound", "its latest version, 2, is destroyed");

    let copied = json!([{"path": "secret/shop"}, {"path": "secret/data/shop/db", "environments": ["prod"]}]);
    s.amend("Connector", "vault", json!({"offer": copied}));
    is_refused(&s, "vault:secret/shop/db#password", "InvalidDefinition", "leave out data/");

    // As Windows saves a token, and as the URL is in the API's examples.
    let url = format!("{}/v1/", s.project.get("Connector", "vault").text("/spec/url"));
    s.project.patch("Secret", "vault", json!({"data": {"token": BASE64_STANDARD.encode(b"\xff\xfea\0")}}));
    s.amend("Connector", "vault", json!({"url": url, "offer": [{"path": "secret/shop"}]}));
    s.judges("Connector", "vault", "Authentication", "token is not UTF-8");
    s.project.patch("Secret", "vault", json!({"stringData": {"token": format!("\u{feff}{token}\r\n")}}));
    assert_eq!(reads(&s, &["vault:secret/shop/db#password"]), VALUE);

    vault.call("POST", "transit/keys/a", json!({}));
    s.amend("Connector", "vault", json!({"offer": [{"path": "transit"}]}));
    s.judges(
        "Connector",
        "vault",
        "InvalidDefinition",
        "spec.offer: transit: the mount transit/ is no KV secrets engine",
    );
    is_refused(&s, "vault:transit/keys/a#name", "InvalidDefinition", "no KV secrets engine");
    assert_eq!(vault.requests("transit/keys/a").iter().find(|own| own["path"] == "transit/keys/a"), None);
    [VALUE, &token].iter().for_each(|text| assert_nowhere(&s, text));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_narrowed_offer_gives_its_value_only_in_its_environment_and_after_the_gates() {
    let s = Scenario::in_sandbox();
    let (prod, vault) = (s.environment("prod"), Vault::start(&s));
    vault.put("shop/db", json!({"password": VALUE}));
    let spy = page("spy", "{{ .Values.password | len }}");
    let password = r#"<+secrets.getValue("vault:secret/shop/db#password")>"#;
    s.service(manifests(&[spy]).with("/values/password", password));

    // As when a GitOps tool applies the Connector last.
    let early = s.start();
    early.reports("Pending", "MissingReference", &["Connector vault does not exist"]);
    s.judges("Pipeline", "web", "MissingReference", "Connector vault does not exist");
    let offer = json!([{"path": "secret/shop", "environments": ["prod"]}]);
    vault.connect(&s, json!({"token": vault.token(json!({}))}), json!({"offer": offer}));
    let words = "offers secret/shop/db only for stages in the Environments \"prod\"";
    early.reports("Failed", "InvalidDefinition", &[words]);
    s.judges("Pipeline", "web", "InvalidDefinition", words);
    assert_eq!(vault.requests("shop/db"), [Value::Null; 0]);

    s.amend("Environment", "prod", needs_approval());
    s.stages(json!([stage("prod").with("/steps", json!([{"name": "look", "diff": {}}, rolling()]))]));
    let run = s.start();
    let waiting = run.waits_at("prod", "WaitingForApproval");
    assert_mentions(&waiting.part("prod/look").to_string(), &["index.html: \\\"8\\\""]);
    s.approver("ada").does(&run, "Approve", "prod");
    run.succeeds();
    assert_eq!(prod.get("ConfigMap", "spy").text("/data/index.html"), VALUE.len().to_string());
    assert_nowhere(&s, VALUE);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_value_reaches_requests_and_scripts_and_is_masked_in_all_that_comes_back() {
    let s = Scenario::in_sandbox();
    let (vault, server) = (with_vault(&s, json!([{"path": "secret/shop"}])), Server::start());
    s.project.wait("ServiceAccount", "default", "made", |_| true);
    let password = get_value("vault:secret/shop/db#password");
    let post = json!({"name": "post", "http": {"method": "POST", "url": server.url("/"), "body": password}});
    let script = json!({"name": "task", "script": {"run": "echo \"got $IN\"", "env": {"IN": password}}});
    let echo = json!({"url": server.url("/first-body"), "outputs": {"body": "<+httpResponseBody>"}});
    s.stages(json!([plain("ops", &[post, script, pause("go"), json!({"name": "echo", "http": echo})])]));

    // The last step reads no secret itself, but shows one that the operator knew only before its restart.
    let run = s.start();
    s.during(&run, "ops/go", || {
        vault.seal();
        s.operator.restart();
    });
    run.says_while_running("Vault is sealed");
    vault.unseal();
    assert_eq!(run.succeeds().part("ops/echo").text("/outputs/body"), "***");
    assert_eq!(server.calls()[0].body, VALUE);
    assert_eq!(lines_of(&s.logs(&run, ""), "ops/task"), ["got ***"]);
    assert_nowhere(&s, VALUE);
}
