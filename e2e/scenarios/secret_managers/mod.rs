//! Secrets and credentials from Vault, AWS Secrets Manager and Azure Key Vault.

mod clouds;
mod credentials;
mod outages;
mod sign_in;
mod vault;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::managers::Vault;
use crate::support::*;

pub const VALUE: &str = "plover-quartz-4711";

fn get_value(reference: &str) -> String {
    format!("<+secrets.getValue('{reference}')>")
}

/// Sets the Service to one whose ConfigMap `read` holds these references' values, in a row, with `|` between them.
pub fn reading(s: &Scenario, references: &[&str]) {
    let text = Vec::from_iter(references.iter().map(|reference| get_value(reference))).join("|");
    let file = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: read}\ndata:\n  text: {{ quote .Values.text }}\n";
    s.service(manifests(&[idle("1")]).with("/manifests/inline/read.yaml", file).with("/values/text", text));
}

pub fn deployed(s: &Scenario) -> String {
    s.target.get("ConfigMap", "read").text("/data/text").to_owned()
}

#[track_caller]
fn reads(s: &Scenario, references: &[&str]) -> String {
    reading(s, references);
    s.start().succeeds();
    deployed(s)
}

/// The run ends before it has a plan, and so before any write.
#[track_caller]
fn is_refused(s: &Scenario, reference: &str, reason: &str, words: &str) {
    reading(s, &[reference]);
    let run = s.start().reports("Failed", reason, &["services.web.values.text", words]);
    assert!(run.at("/status/plan").is_null(), "{run}");
}

/// A Vault with [`VALUE`] at `secret/shop/db#password`, and its Connector with a token and this offer.
pub fn with_vault(s: &Scenario, offer: Value) -> Vault {
    let vault = Vault::start(s);
    vault.put("shop/db", json!({"password": VALUE}));
    vault.connect(s, json!({"token": vault.token(json!({}))}), json!({"offer": offer}));
    vault
}

/// Neither in a resource, an Event, the operator's log, a kept log nor a plan.
#[track_caller]
fn assert_nowhere(s: &Scenario, value: &str) {
    let shown =
        s.project.kubectl(&["get", "reins", "--output=json"]) + &crate::secrets::stored(&s.project, "\"stages\"");
    for form in [value, &BASE64_STANDARD.encode(value)] {
        s.assert_hidden(form);
        assert!(!shown.contains(form), "{form} is in: {shown}");
    }
}
