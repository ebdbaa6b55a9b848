//! Notifications and the `email` step, against Mailpit.

use crate::support::mailpit::Mailpit;
use crate::support::walled::*;
use crate::support::*;

fn connector(s: &Scenario, name: &str, url: &str, entries: Value) {
    s.project.apply(&secret(name, entries));
    let email = json!({"from": "Reins <reins@acme.example>", "allowedRecipients": ["*@acme.example"], "to": ["ops@acme.example"]});
    s.define("Connector", name, json!({"type": "Smtp", "url": url, "secretRef": {"name": name}, "email": email}));
}

fn email(connector: &str, fields: Value) -> Value {
    json!({"email": fields.with("/connectorRef/name", connector)})
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn email_goes_encrypted_and_only_to_those_whom_the_connector_names() {
    let s = Scenario::in_sandbox();
    let [starting, wrapped, open] = ["starttls", "tls", ""].map(|tls| Mailpit::start(&s, tls));
    let url = format!("smtp://{}", starting.address);
    connector(&s, "mail", &url, login());
    connector(&s, "wrapped", &format!("smtps://{}", wrapped.address), login());
    connector(&s, "open", &format!("smtp://{}", open.address), login());
    connector(&s, "stale", &url, login().with("/password", "plover-slate-5521"));
    connector(&s, "unsure", &url, login().without("/ca.crt"));
    s.judges("Connector", "mail", "Valid", "connected");
    s.judges("Connector", "wrapped", "Valid", "connected");
    s.judges("Connector", "stale", "Authentication", "signing in");
    s.judges("Connector", "unsure", "Connectivity", "put ca.crt in the Secret");
    s.judges("Connector", "open", "InvalidDefinition", "does not offer STARTTLS");
    s.amend("Connector", "open", json!({"email": {"insecure": true}}));
    s.judges("Connector", "open", "Valid", "without TLS");

    let to = |addresses: Value| json!({"connectorRef": {"name": "mail"}, "events": ["Succeeded"], "to": addresses});
    let notifications = [to(json!([])), to(json!(["dev@acme.example", "<+pipeline.variables.who>"]))];
    let fields = json!({"to": ["a@acme.example, b@acme.example"], "cc": ["c@acme.example"], "subject": "Grüße\nBcc: d@acme.example", "body": "<+pipeline.name>\n.\n<b>é</b>"});
    let stages = [plain("a", &[email("wrapped", fields)])];
    s.define(
        "Pipeline",
        "web",
        json!({"variables": {"who": "<+input>"}, "stages": stages, "notifications": notifications}),
    );
    let run = s.start_with(json!({"inputs": {"who": "eve@other.example"}}));
    assert_eq!(run.succeeds().part("a/email").text("/message"), "sent to 3 addresses");
    let told = eventually("both results", || {
        Some(run.get()).filter(|run| run.at("/status/notifications/1/result").is_string())
    });
    assert_eq!(told.text("/status/notifications/0/result"), "Sent");
    assert_mentions(
        told.text("/status/notifications/1/result"),
        &["sent to 1 of 2", "may not write to eve@other.example"],
    );

    let addresses = |message: &Value, key: &str| {
        Vec::from_iter(message.items(key).iter().map(|own| own.text("/Address").to_owned()))
    };
    let ([letter], [first, second]) = (&wrapped.messages()[..], &starting.messages()[..]) else { panic!() };
    assert_eq!(
        (letter.text("/Subject"), letter.text("/Text").trim_end()),
        ("Grüße Bcc: d@acme.example", "web\r\n.\r\n<b>é</b>")
    );
    assert_eq!(
        ["/To", "/Cc", "/Bcc"].map(|key| addresses(letter, key).join(" ")),
        ["a@acme.example b@acme.example", "c@acme.example", ""]
    );
    assert_eq!([first, second].map(|own| addresses(own, "/To")), [["ops@acme.example"], ["dev@acme.example"]]);
    assert_eq!(first.text("/Subject"), format!("Run {} of {}/web has succeeded", run.name, s.project.name));
    assert_eq!((first.text("/From/Name"), first.text("/Username")), ("Reins", USER));

    let step_to = |address: &str| {
        s.define(
            "Pipeline",
            "web",
            json!({"stages": [plain("a", &[email("mail", json!({"subject": "a", "to": [address]}))])]}),
        );
        s.start()
    };
    step_to("eve@other.example").reports("Failed", "InvalidDefinition", &["email.to", "allowedRecipients"]);
    step_to("x@acme.example").says("Failed", &["Connector mail", "550"]);
    assert_eq!(starting.messages().len(), 2);

    // The server knows no x.
    let notifications = [to(json!(["x@acme.example", "\"Doe, Jo\" <jo@acme.example>"]))];
    s.define("Pipeline", "web", json!({"stages": stages, "notifications": notifications}));
    let run = s.start();
    let told =
        s.project.wait("PipelineRun", &run.name, "told", |run| run.at("/status/notifications/0/result").is_string());
    assert_mentions(told.text("/status/notifications/0/result"), &["sent to 1 of 2", "writing to x@acme.example"]);
    assert_eq!(addresses(&starting.messages()[2], "/To"), ["jo@acme.example"]);
    s.assert_hidden(PASSWORD);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_mail_server_is_reached_through_a_delegate() {
    let s = Scenario::in_sandbox();
    let walled = Walled::start(&s);
    let mail = walled.inside(|| Mailpit::start(&s, "starttls"));
    connector(&s, "mail", &format!("smtp://{}", mail.address), login());
    s.judges("Connector", "mail", "Connectivity", "");
    let url = s.take_delegates(&walled.outside);
    let _pod = walled.inside(|| Delegate::spawn(&s, "a", &url, &[&format!("--allow={}", mail.address)]));
    s.has_connected(&["a"]);
    s.amend("Connector", "mail", json!({"delegateSelector": ["private"]}));
    s.stages(json!([plain("a", &[email("mail", json!({"subject": "through"}))])]));
    s.start().succeeds();
    assert_eq!(walled.inside(|| mail.messages())[0]["Subject"], "through");
}
