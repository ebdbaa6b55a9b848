//! Secret managers, and references to their secrets.

use super::*;

const CONNECTORS: &str = "
connector:
  identifier: Corp_Vault
  type: Vault
  spec:
    vaultUrl: https://vault.example
    secretEngineName: apps
    secretEngineVersion: 2
    basePath: /harness
    namespace: shop
    useK8sAuth: true
    vaultK8sAuthRole: deployer
    k8sAuthEndpoint: k8s-eu
    delegateSelectors: [east]
---
connector: {identifier: aws, type: AwsSecretManager, spec: {region: eu-west-1, credential: {type: AssumeIAMRole}}}
---
connector: {identifier: azure, type: AzureKeyVault, spec: {vaultName: shop, clientId: a, tenantId: b, secretKey: c}}
---
secret: {identifier: Db, type: SecretText, spec: {secretManagerIdentifier: org.Corp_Vault, valueType: Reference, value: '/shop/db#password'}}
---
secret: {identifier: typed, type: SecretText, spec: {secretManagerIdentifier: azure, valueType: Inline, value: hunter2}}
";

/// Imports `others`, and a pipeline whose variable `v` has this type and value. Gives that variable too.
fn with_variable(others: &str, kind: &str, value: &str) -> (Imported, String) {
    let pipeline = json!({"pipeline": {
        "identifier": "p",
        "variables": [{"name": "v", "type": kind, "value": value}],
        "stages": [{"stage": {"identifier": "s", "type": "Custom", "spec": {"execution": {"steps": [step("a", "")]}}}}],
    }});
    let imported = run(&format!("{pipeline}\n---\n{others}"));
    let text = imported.spec("Pipeline", "p")["variables"]["v"].as_str().unwrap().to_owned();
    (imported, text)
}

#[test]
fn a_reference_names_its_connector_which_offers_just_that() {
    for (argument, expected, connector, offer) in [
        (r#""account.hashicorpvault://Corp_Vault/a/b#k.l""#, r#""corp-vault:apps/a/b#k.l""#, "corp-vault", "apps/a/b"),
        ("'org.Db'", r#""corp-vault:apps/shop/db#password""#, "corp-vault", "apps/shop/db"),
        (r#""awssecretsmanager://aws/shop/db#user""#, r#""aws:shop/db#user""#, "aws", "shop/db"),
        (r#""org.azurevault://azure/db""#, r#""azure:db""#, "azure", "db"),
        (
            r#""hashicorpvault://Corp_Vault/shop/<+pipeline.triggeredBy.email>/db#k""#,
            r#""corp-vault:apps/shop/<+pipeline.triggeredBy.name>/db#k""#,
            "corp-vault",
            "apps/shop",
        ),
        ("'awssecretsmanager://aws/shop/db-' + pipeline.name", "'aws:shop/db-' + pipeline.name", "aws", "shop"),
    ] {
        let (imported, text) = with_variable(CONNECTORS, "String", &format!("<+secrets.getValue({argument})>"));
        assert_eq!(text, format!("<+secrets.getValue({expected})>"));
        assert_eq!(imported.spec("Connector", connector)["offer"], json!([{"path": offer}]));
        assert!(!imported.listed().concat().contains("reins.dev/readable"), "{:?}", imported.listed());
    }
    assert_eq!(
        with_variable(CONNECTORS, "Secret", "Db").1,
        r#"<+secrets.getValue("corp-vault:apps/shop/db#password")>"#
    );
}

#[test]
fn a_managers_connector_is_valid_and_lists_what_it_still_needs() {
    let (imported, text) = with_variable(CONNECTORS, "Secret", "typed");
    assert_eq!(text, r#"<+secrets.getValue("typed/value")>"#);
    let vault = "{type: Vault, url: 'https://vault.example', delegateSelector: [east], offer: [{path: set-the-paths}],
        identity: {provider: Kubernetes, serviceAccountName: corp-vault},
        vault: {role: deployer, authMount: k8s-eu, namespace: shop}}";
    assert_eq!(*imported.spec("Connector", "corp-vault"), yaml(vault));
    assert_eq!(imported.spec("Connector", "aws")["url"], "https://secretsmanager.eu-west-1.amazonaws.com");
    assert_eq!(imported.spec("Connector", "azure")["url"], "https://shop.vault.azure.net");
    for name in ["corp-vault", "aws", "azure"] {
        let spec = crate::api::decode("", imported.spec("Connector", name)).unwrap();
        assert_eq!(crate::plan::managers::check_fields(name, &spec), Ok(()));
    }
    for words in
        ["create the ServiceAccount corp-vault", "create the Secret aws,", "install a Delegate", "in the offer of"]
    {
        imported.assert_lists(words);
    }
    assert!(!format!("{:?}{:?}", imported.resources, imported.listed()).contains("hunter2"));
}

#[test]
fn what_cannot_be_known_or_read_is_listed() {
    let reading = |others, path: &str| with_variable(others, "String", &format!("<+secrets.getValue(\"{path}\")>"));
    let (alone, text) = reading("", "hashicorpvault://v/shop/db#k");
    assert_eq!(text, r#"<+secrets.getValue("v:secret/shop/db#k")>"#);
    alone.assert_lists("create the Connector v, of type Vault, and have it offer secret/shop/db");
    alone.assert_lists("start with the mount secret/");
    reading(CONNECTORS, "hashicorpvault://Corp_Vault/shop/db").0.assert_lists("add #KEY to corp-vault:apps/shop/db");
    reading(CONNECTORS, "hashicorpvault://Corp_Vault/../sys#k").0.assert_lists("without . or ..");
    reading(CONNECTORS, "azurevault://azure/<+pipeline.name>").0.assert_lists("offer it in Connector azure");
    reading(CONNECTORS, "gcpsecretsmanager://g/db").0.assert_lists("create the Secret gcpsecretsmanager-g-db");
}
