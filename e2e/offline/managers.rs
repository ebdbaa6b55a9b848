//! What the commands that need no cluster make of a secret manager's secret.

use crate::folder::{Folder, line_of, of_kind, quickstart};

const PAGE: &str = "{{ .Values.page | quote }}";
/// Nothing listens there.
const CONNECTOR: &str = "---
apiVersion: reins.dev/v1beta1
kind: Connector
metadata: {name: vault, namespace: shop}
spec:
  type: Vault
  url: http://127.0.0.1:9
  secretRef: {name: vault}
  offer: [{path: secret/shop}, {path: secret/shop/prod, environments: [prod]}]
";

fn reading(reference: &str) -> String {
    quickstart(&[(PAGE, &format!("<+secrets.getValue('{reference}')>"))]) + CONNECTOR
}

#[test]
fn render_withholds_the_value_and_needs_neither_the_manager_nor_its_credential() {
    let folder = Folder::with(&[("a.yaml", &reading("vault:secret/shop/<+env.name>/db#password"))]);
    assert_eq!(folder.reins("lint -f .").0, 0);
    assert_eq!(of_kind(&folder.json("render -f . --stage prod"), "ConfigMap")["data"]["index.html"], "WITHHELD");
}

#[test]
fn lint_render_and_plan_hold_a_reference_against_the_offers() {
    for (reference, words) in [
        ("vault:secret/bank/db#password", "Connector vault does not offer secret/bank/db"),
        (
            "vault:secret/shop/prod/db#password",
            "offers secret/shop/prod/db only for stages in the Environments \"prod\"",
        ),
        ("vault:secret/shop/%2e%2e/db#password", "write the path without %"),
        ("valt:secret/shop/db#password", "Connector valt is not in the files"),
    ] {
        let text = reading(reference);
        let folder = Folder::with(&[("a.yaml", &text)]);
        folder.refuses("lint -f .", words);
        folder.refuses("lint -f .", &format!("a.yaml:{}: ", line_of(&text, "getValue")));
        folder.refuses("render -f . --stage dev", words);
        folder.refuses("plan -f .", words);
    }
}

#[test]
fn lint_finds_a_wrong_offer_and_a_circle_of_credentials() {
    for (old, new, words) in [
        ("{path: secret/shop}", "{path: secret/shop/*}", "spec.offer.0.path: it covers all below it"),
        ("secretRef: {name: vault}", "secretFrom: vault:secret/shop/token", "depend on one another: vault -> vault"),
    ] {
        Folder::with(&[("a.yaml", &CONNECTOR.replace(old, new))]).refuses("lint -f .", words);
    }
}
