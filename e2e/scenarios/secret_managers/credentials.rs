//! A Connector's credential from a manager: `secretFrom`.

use super::*;

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_connector_takes_its_credential_from_an_offer_that_expressions_need_not_have() {
    let s = Scenario::in_sandbox();
    let (registry, server) = (Registry::basic(&s), Server::start());
    let vault = with_vault(&s, json!([{"path": "secret/shop", "environments": ["prod"]}]));
    vault.put("shop/api", json!({"token": VALUE}));
    vault.put("shop/registry", json!({"username": USER, "password": PASSWORD}));
    s.define(
        "Connector",
        "api",
        json!({"type": "Http", "url": server.url("/"), "secretFrom": "vault:secret/shop/api"}),
    );
    s.judges("Connector", "api", "InvalidDefinition", "add api to that offer's connectors");
    assert_eq!(server.uris(), [""; 0]);

    // The Secret keeps the CA, and a password that the manager's replaces.
    let offer = |more: Value| json!({"offer": [more.with("/path", "secret/shop").with("/connectors", json!(["api", "registry"]))]});
    s.amend("Connector", "vault", offer(json!({})));
    s.project.patch(
        "Secret",
        "registry",
        json!({"stringData": {"password": "outdated"}}).labeled("reins.dev/readable", "true"),
    );
    s.amend("Connector", "registry", json!({"secretFrom": "vault:secret/shop/registry"}));
    let call = json!({"name": "call", "http": {"url": "/call", "connectorRef": {"name": "api"}}});
    s.stages(json!([plain("ops", &[pause("go"), call])]));
    let run = s.start();
    s.during(&run, "ops/go", || vault.seal());
    run.says_while_running("Connector api: spec.secretFrom: cannot read vault:secret/shop/api: Vault is sealed");
    vault.unseal();
    run.succeeds();
    let sent = server.calls().into_iter().find(|call| call.uri == "/call").unwrap();
    assert_eq!(sent.header("authorization"), format!("Bearer {VALUE}"));

    s.stages(json!([stage("dev")]));
    is_refused(&s, "vault:secret/shop/api#token", "InvalidDefinition", "only for the secretFrom of the Connectors");
    let pull = secret("pull", json!({})).with("/data/config", "<+artifact.imagePullSecret>");
    registry.publish("1", "one");
    s.service(manifests(&[pull]).with("/artifacts/primary", registry.artifact("1")));
    s.start().says("Failed", &["offers secret/shop/registry only for"]);
    s.amend("Connector", "vault", offer(json!({"environments": ["dev"]})));
    s.start().succeeds();
    let config = BASE64_STANDARD.decode(s.target.get("Secret", "pull").text("/data/config")).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&config).unwrap()["auths"][&registry.address]["password"], PASSWORD);
    s.judges("Connector", "registry", "Valid", "connected");

    s.amend("Connector", "api", json!({"secretFrom": "vault:secret/shop/db"}));
    vault.put("shop/db", json!({"other": "text"}));
    s.judges("Connector", "api", "Authentication", "vault:secret/shop/db: its keys (other) make no credential");
    s.amend("Connector", "vault", json!({"secretFrom": "vault:secret/shop/api"}));
    s.judges("Connector", "vault", "InvalidDefinition", "the credentials depend on one another: vault -> vault");
    [VALUE, PASSWORD].iter().for_each(|text| assert_nowhere(&s, text));
}
