//! Which Secrets an expression may read, and where their values never show.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::support::*;

const PASSWORD: &str = "plover-quartz-4711";

fn password() -> Value {
    secret("db", json!({"password": PASSWORD}))
}

fn offered() -> Value {
    password().labeled("reins.dev/readable", "true")
}

/// A Service with these objects, and the Secret `credentials` that holds the password.
fn reading_it(objects: &[Value]) -> Value {
    let file = "apiVersion: v1\nkind: Secret\nmetadata: {name: credentials}\ndata:\n  PASSWORD: {{ b64enc .Values.password }}\n";
    manifests(objects)
        .with("/manifests/inline/credentials.yaml", file)
        .with("/values/password", r#"<+secrets.getValue("db/password")>"#)
}

/// What Reins has stored in a namespace, as text, so that compression hides nothing from the search. It must hold `known`.
pub fn stored(namespace: &Namespace, known: &str) -> String {
    let mut text = String::new();
    for record in namespace.list("Secret", "reins.dev/stores") {
        for data in record["data"].as_object().unwrap().values() {
            let bytes = BASE64_STANDARD.decode(data.as_str().unwrap()).unwrap();
            if flate2::read::GzDecoder::new(&bytes[..]).read_to_string(&mut text).is_err() {
                text += &String::from_utf8_lossy(&bytes);
            }
        }
    }
    assert!(text.contains(known), "it is stored in a form that this test cannot read");
    text
}

#[track_caller]
fn assert_nowhere(s: &Scenario, run: &Run) {
    let events = eventually("the run's last event", || Some(run.events()).filter(|events| events.len() >= 2));
    let resources = s.project.kubectl(&["get", "reins", "--output=json"]);
    let places = [
        ("status", resources),
        ("events", events.join("\n")),
        ("log", s.operator.log()),
        ("plan", stored(&s.project, "credentials")),
    ];
    for (place, text) in places {
        for form in [PASSWORD, &BASE64_STANDARD.encode(PASSWORD)] {
            assert!(!text.contains(form), "{form} is in the {place}: {text}");
        }
    }
}

#[test]
fn only_a_labeled_secret_can_be_read() {
    let s = Scenario::new();
    s.project.apply(&password());
    s.service(reading_it(&[idle("1")]));
    s.start().says("Failed", &["db", "reins.dev/readable"]);
    s.target.assert_empty();

    s.project.apply(&offered());
    let run = s.start();
    run.succeeds();
    assert_eq!(s.target.get("Secret", "credentials")["data"]["PASSWORD"], BASE64_STANDARD.encode(PASSWORD));
    assert_nowhere(&s, &run);
}

#[test]
fn a_secret_can_be_narrowed_to_some_environments() {
    let s = Scenario::new();
    s.project.apply(&offered().annotated("reins.dev/environments", "prod"));
    s.service(reading_it(&[idle("1")]));
    s.start().says("Failed", &["db", "reins.dev/environments"]);
    s.target.assert_empty();

    s.project.apply(&offered().annotated("reins.dev/environments", "prod,dev"));
    s.start().succeeds();
    assert!(s.target.has("Secret", "credentials"));
}

#[test]
fn a_crashing_pod_that_prints_the_secret_is_masked() {
    let s = Scenario::new();
    s.project.apply(&offered());
    let talkative =
        running(web("1"), r#"echo "login failed for $PASSWORD, $(printf %s "$PASSWORD" | base64)"; exit 1"#);
    s.service(reading_it(&[in_container(talkative, "/envFrom", json!([{"secretRef": {"name": "credentials"}}]))]));

    let run = s.start();
    run.reports("RolledBack", "RolloutFailed", &["login failed for ***"]);
    assert_nowhere(&s, &run);
}

#[test]
fn a_refusal_that_quotes_the_secret_is_masked() {
    let s = Scenario::new();
    s.project.apply(&offered());
    s.service(reading_it(&[web_service().with("/spec/type", "{{ .Values.password }}")]));

    let run = s.start();
    run.reports("Failed", "InvalidManifest", &["spec.type", "***"]);
    assert_nowhere(&s, &run);
}

#[test]
fn one_environments_history_holds_no_secret_of_another() {
    let s = Scenario::new();
    let prod = s.environment("prod");
    s.project.apply(&offered().with("/stringData/dev", "only-for-dev").with("/stringData/prod", "only-for-prod"));
    s.service(reading_it(&[idle("1")]).with("/values/password", r#"<+secrets.getValue("db/<+env.name>")>"#));
    s.stages(json!([stage("dev"), stage("prod")]));
    s.start().succeeds();

    for (namespace, own, other) in
        [(&s.target, "only-for-dev", "only-for-prod"), (&prod, "only-for-prod", "only-for-dev")]
    {
        let history = stored(namespace, "credentials");
        assert!(history.contains(own) && !history.contains(other), "{history}");
    }
}
