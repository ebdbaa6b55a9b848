//! The three ways to sign in to Vault.

use super::*;

const PASSWORD: &str = "vault:secret/shop/db#password";

fn test_again(s: &Scenario) {
    s.project.patch("Connector", "vault", json!({}).annotated("tested", &jiff::Timestamp::now().to_string()));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_service_account_signs_in_once_and_again_when_its_token_is_revoked() {
    let s = Scenario::in_sandbox();
    let vault = Vault::start(&s);
    vault.put("shop/db", json!({"password": VALUE}));
    vault.trust_cluster(&s, "clusters/eu");
    let fields = json!({
        "identity": {"provider": "Kubernetes", "serviceAccountName": "dev-deployer"},
        "vault": {"role": "shop", "authMount": "clusters/eu", "namespace": "retail/shop"},
        "offer": [{"path": "secret/shop"}],
    });
    vault.connect(&s, json!({}), fields);
    let words = "Vault refuses the role shop at auth/clusters/eu: service account name not authorized";
    s.judges("Connector", "vault", "Authentication", words);
    is_refused(&s, PASSWORD, "Authentication", words);

    // A token keeps its policies, so the one from before the role was corrected has to go.
    vault.call("POST", "auth/clusters/eu/role/shop", json!({"token_policies": ["another"]}));
    s.amend("Connector", "vault", json!({"identity": {"serviceAccountName": "reader"}}));
    s.judges("Connector", "vault", "Authorization", "no mount there in which the token has any right");
    vault.call("POST", "auth/clusters/eu/role/shop", json!({"token_policies": ["shop"]}));
    eventually("a new sign-in", || {
        test_again(&s);
        s.project.get("Connector", "vault").is("Ready").then_some(())
    });
    assert_eq!(reads(&s, &[PASSWORD]), VALUE);
    is_refused(&s, "vault:secret/shop/denied#a", "Authorization", "Vault denies it");
    let [session] = &vault.sessions()[..] else { panic!("{:?}", vault.sessions()) };

    vault.call("POST", "auth/token/revoke-accessor", json!({"accessor": session}));
    assert_eq!(reads(&s, &[PASSWORD]), VALUE);
    assert_eq!(vault.sessions().len(), 1);
    // This Vault has no namespaces, and only notes the header.
    for request in ["/login", "data/shop/db"].iter().flat_map(|end| vault.requests(end)) {
        assert_eq!(request.at("/headers/x-vault-namespace"), &json!(["retail/shop"]));
    }

    s.project.delete("ServiceAccount", "reader");
    is_refused(&s, PASSWORD, "Authentication", "ServiceAccount reader does not exist");
}

/// A stand-in, since Vault cannot be made to hold back its answer.
#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_sign_in_is_used_though_its_caller_has_gone() {
    use axum::response::IntoResponse;
    static ANSWER: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(0);
    let s = Scenario::in_sandbox();
    let server = Server::answering(|call, _| match call.path() {
        "/v1/auth/approle/login" => axum::body::Body::from_stream(futures::stream::once(async {
            ANSWER.acquire().await.map(|_| r#"{"auth": {"client_token": "the-only-token"}}"#)
        }))
        .into_response(),
        _ => r#"{"data": {"policies": [], "path": "secret/", "type": "kv"}}"#.into_response(),
    });
    let sign_ins = || server.uris().iter().filter(|uri| uri.ends_with("/login")).count();
    s.project.apply(&secret("vault", json!({"roleId": "shop", "secretId": "for-one-use"})));
    let spec = json!({"type": "Vault", "url": server.url(""), "secretRef": {"name": "vault"}, "offer": [{"path": "secret/shop"}]});
    s.define("Connector", "vault", spec);
    eventually("a sign-in", || (sign_ins() == 1).then_some(()));

    // An edit ends the test that is under way.
    test_again(&s);
    s.let_operator_catch_up();
    ANSWER.add_permits(1);
    s.judges("Connector", "vault", "Valid", "connected");
    assert_eq!(sign_ins(), 1);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn tokens_are_renewed_while_vault_allows_and_an_expired_one_is_named() {
    let s = Scenario::in_sandbox();
    let (vault, offer) = (Vault::start(&s), json!({"offer": [{"path": "secret/shop"}]}));
    vault.put("shop/db", json!({"password": VALUE}));
    vault.call("POST", "sys/auth/approle", json!({"type": "approle"}));
    let role = json!({"token_policies": ["shop"], "token_ttl": "6s", "token_max_ttl": "1h"});
    vault.call("POST", "auth/approle/role/shop", role);
    let role_id = vault.call("GET", "auth/approle/role/shop/role-id", Value::Null).text("/data/role_id").to_owned();
    let secret_id =
        vault.call("POST", "auth/approle/role/shop/secret-id", json!({})).text("/data/secret_id").to_owned();
    let is_renewed_after = |count: usize| {
        eventually("a renewal", || {
            test_again(&s);
            (vault.requests("renew-self").len() > count).then_some(())
        })
    };

    vault.connect(&s, json!({"roleId": role_id, "secretId": "not-the-secret-id"}), offer.clone());
    s.judges(
        "Connector",
        "vault",
        "Authentication",
        "Vault refuses the AppRole at auth/approle: invalid role or secret ID",
    );
    s.project.patch("Secret", "vault", json!({"stringData": {"secretId": secret_id}}));
    assert_eq!(reads(&s, &[PASSWORD]), VALUE);
    is_renewed_after(0);
    assert_eq!(vault.sessions().len(), 1);
    assert_nowhere(&s, &secret_id);

    let (count, token) = (vault.requests("renew-self").len(), vault.token(json!({"period": "6s"})));
    s.project.patch(
        "Secret",
        "vault",
        json!({"data": {"roleId": null, "secretId": null}, "stringData": {"token": token}}),
    );
    is_renewed_after(count);

    let token = vault.token(json!({"ttl": "1h", "renewable": false}));
    s.project.patch("Secret", "vault", json!({"stringData": {"token": token}}));
    test_again(&s);
    s.judges("Connector", "vault", "Valid", "connected; the token expires at");
    s.project.patch(
        "Secret",
        "vault",
        json!({"stringData": {"token": vault.token(json!({"explicit_max_ttl": "1s"}))}}),
    );
    let words = "Secret vault: Vault does not know the token, which may have expired";
    eventually("the token's end", || {
        test_again(&s);
        s.project.get("Connector", "vault").condition("Ready").text("/message").contains(words).then_some(())
    });
    is_refused(&s, PASSWORD, "Authentication", words);
}
