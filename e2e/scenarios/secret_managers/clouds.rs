//! AWS Secrets Manager, which moto plays, and Azure Key Vault, which a stand-in plays.

use axum::response::{IntoResponse, Response};
use http::StatusCode;

use super::*;
use crate::support::clouds::{Cloud, Moto, REGION, aws_keys};
use crate::support::managers::key_vault;

/// What moto cannot play. The secret's name is the error, and each message holds a secret.
fn failing_aws(call: &Call, _: &[Call]) -> Response {
    let name = call.body.parse::<Value>().unwrap().text("/SecretId").to_owned();
    match name.as_str() {
        "near" => json!({"Name": "near-AbCdEf", "SecretString": VALUE}).to_string().into_response(),
        "cut" => format!("{{\"SecretString\": \"{VALUE}").into_response(),
        _ => (StatusCode::BAD_REQUEST, json!({"__type": name, "Message": VALUE}).to_string()).into_response(),
    }
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn aws_gives_secrets_by_name_to_keys_and_to_an_identity() {
    let s = Scenario::in_sandbox();
    let moto = Moto::start(&s);
    let cloud = Cloud::with_aws(&s, &moto);
    let create = |name: &str, key: &str, value: String| {
        moto.call("secretsmanager", "secretsmanager.CreateSecret", json!({"Name": name, key: value}))
    };
    create("shop/db", "SecretString", json!({"password": VALUE}).to_string());
    create("/shop/plain", "SecretString", "without-any-key".into());
    create("shop/file", "SecretBinary", BASE64_STANDARD.encode("text-in-binary"));
    create("shop/image", "SecretBinary", BASE64_STANDARD.encode([0xff, 0xfe]));
    create("shop/gone", "SecretString", "a".into());
    moto.call("secretsmanager", "secretsmanager.DeleteSecret", json!({"SecretId": "shop/gone"}));
    let arn = create("bank/db", "SecretString", "not-for-the-shop".into()).text("/ARN").to_owned();
    let offer = json!([{"path": "shop"}, {"path": "/shop"}]);
    let spec = json!({"type": "AwsSecretsManager", "url": cloud.url, "region": REGION, "offer": offer});

    s.project.apply(&secret("aws", aws_keys().with("/secretkey", "not-the-secret-key")));
    s.define("Connector", "aws", spec.clone().with("/secretRef/name", "aws"));
    s.judges("Connector", "aws", "Authentication", "InvalidSignatureException: check the secret key");
    s.project.apply(&secret("aws", aws_keys()));
    let all = reads(&s, &["aws:shop/db#password", "aws:/shop/plain", "aws:shop/file"]);
    assert_eq!(all, format!("{VALUE}|without-any-key|text-in-binary"));
    for (reference, reason, words) in [
        (&*format!("aws:{arn}"), "InvalidDefinition", "not its ARN"),
        ("aws:shop/image", "InvalidDefinition", "is not text"),
        ("aws:shop/gone", "NotFound", "scheduled for deletion"),
    ] {
        is_refused(&s, reference, reason, words);
    }
    assert_eq!(cloud.count("bank/db"), 0);

    s.define("Connector", "aws", spec.with("/identity", cloud.identity(&s, "Aws", "reader")));
    s.judges("Connector", "aws", "Valid", "connected");
    cloud.revoke_all();
    assert_eq!(reads(&s, &["aws:shop/db#password"]), VALUE);
    cloud.distrust("reader");
    cloud.revoke_all();
    is_refused(&s, "aws:shop/db#password", "Authentication", "refused the role");

    let failing = Server::answering(failing_aws);
    let keyed =
        json!({"url": failing.url(""), "identity": null, "secretRef": {"name": "aws"}, "offer": [{"path": "*"}]});
    s.amend("Connector", "aws", keyed);
    for (reference, reason, words) in [
        ("aws:AccessDeniedException", "Authorization", "allow secretsmanager:GetSecretValue"),
        ("aws:near", "NotFound", "a secret of another name"),
        ("aws:cut", "InvalidDefinition", "answered 200, but not as AWS Secrets Manager does"),
    ] {
        is_refused(&s, reference, reason, words);
    }
    reading(&s, &["aws:ThrottlingException"]);
    s.start().says_while_running("AWS Secrets Manager is throttling calls");
    assert_nowhere(&s, VALUE);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn azure_gives_secrets_in_any_case_to_a_client_secret_and_to_an_identity() {
    let s = Scenario::in_sandbox();
    let (cloud, server) = (Cloud::start(&s), Server::answering(key_vault::answer));
    let spec = json!({"type": "AzureKeyVault", "url": server.url(""), "offer": [{"path": "denied"}]});
    s.project.apply(&secret("azure", cloud.client_secret()));
    s.define("Connector", "azure", spec.clone().with("/secretRef/name", "azure"));
    s.judges("Connector", "azure", "Authorization", "ForbiddenByRbac: give the client the role Key Vault Secrets User");

    let offer = json!([{"path": "*"}, {"path": "Prod", "environments": ["prod"]}]);
    s.amend("Connector", "azure", json!({"offer": offer}));
    s.judges("Connector", "azure", "Valid", "connected");
    let tokens = cloud.count("/token");
    let all = reads(
        &s,
        &["azure:PLAIN", &format!("azure:plain/{}", key_vault::VERSION), "azure:document#rate", "azure:busy"],
    );
    assert_eq!(all, format!("{0}|an-earlier-version|1.10|{0}", key_vault::VALUE));
    assert!(cloud.count("/token") <= tokens + 1);
    for (reference, reason, words) in [
        ("azure:pROD", "InvalidDefinition", "only for stages in the Environments \"prod\""),
        ("azure:expired", "NotFound", "it expired at 2023-11-14T22:13:20Z"),
        ("azure:disabled", "NotFound", "the secret is disabled"),
        ("azure:walled", "Authorization", "its firewall"),
        ("azure:echo", "InvalidDefinition", "Key Vault answered BadParameter"),
    ] {
        is_refused(&s, reference, reason, words);
    }

    // A secret that is one value is another Connector's token.
    s.define("Connector", "azure", spec.with("/offer", offer).with("/identity", cloud.identity(&s, "Azure", "reader")));
    let api = Server::start();
    s.define("Connector", "api", json!({"type": "Http", "url": api.url("/"), "secretFrom": "azure:plain"}));
    s.judges("Connector", "api", "Valid", "connected");
    assert_eq!(api.calls()[0].header("authorization"), format!("Bearer {}", key_vault::VALUE));
    cloud.revoke_all();
    assert_eq!(reads(&s, &["azure:plain"]), key_vault::VALUE);
    reading(&s, &["azure:blocked"]);
    s.start().says_while_running("Azure Key Vault is throttling calls");
    assert_nowhere(&s, key_vault::VALUE);
}
