//! Triggers that signed requests start.

use std::io::{Read, Write};

use crate::support::*;
use crate::triggers::{amend, run, runs, trigger};

const TOKEN: &str = "plover-basalt-5521";

/// The status code, and the body.
fn post(address: &str, path: &str, headers: &str, body: &str) -> (u16, Value) {
    let mut stream = std::net::TcpStream::connect(address).unwrap();
    let length =
        if headers.contains("Content-Length") { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
    write!(stream, "POST {path} HTTP/1.1\r\nHost: a\r\n{length}{headers}\r\n{body}").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    assert_mentions(head, &["content-type: application/json"]);
    (head[9..12].parse().unwrap(), body.parse().unwrap())
}

#[test]
fn a_signed_delivery_makes_one_run_and_any_other_request_makes_none() {
    let s = Scenario::without_operator();
    s.operator.restart_with(&["--webhook-address=127.0.0.1:0"]);
    s.service(versioned());
    let webhook = json!({"secretRef": {"name": "hook"}, "condition": "<+trigger.branch> != 'other'"});
    trigger(&s, json!({"inputs": {"version": "<+trigger.payload.version>"}, "historyLimit": 1, "webhook": webhook}));
    s.judges("Trigger", "auto", "MissingReference", "Secret hook does not exist");
    s.project.apply(&secret("hook", json!({"token": TOKEN})));
    let (address, path) = (s.operator.address("webhook"), format!("/hooks/{}/auto", s.project.name));
    let signed = |header: &str, id: &str, body: &str| {
        let digest = cluster().shell(&format!("printf %s '{body}' | openssl dgst -sha256 -hmac {TOKEN} -r"));
        post(&address, &path, &format!("{header}: sha256={}\r\nX-GitHub-Delivery: {id}\r\n", &digest[..64]), body)
    };
    let of_gitlab = |body: &str| post(&address, &path, &format!("X-Gitlab-Token: {TOKEN}\r\n"), body);
    let github = |id: &str| signed("X-Hub-Signature-256", id, r#"{"ref": "refs/heads/main", "version": "1"}"#);

    assert_eq!(
        post(&address, &path, "X-Gitlab-Token: wrong\r\n", "{}"),
        post(&address, "/hooks/absent/auto", "", "{}")
    );
    assert_eq!(post(&address, &path, "", "{}").0, 401);
    assert_eq!(post(&address, &path, "Content-Length: 1048577\r\n", "").0, 413);
    assert_eq!(
        [of_gitlab("version=1").0, of_gitlab("{}").0, of_gitlab(r#"{"ref": "refs/heads/other"}"#).0],
        [400, 422, 200]
    );
    let ignored = json!({"result": "ignored", "message": "ignored: the condition is false"});
    assert_eq!(of_gitlab(r#"{"ref": "refs/heads/other"}"#).1, ignored);
    assert_eq!(
        [of_gitlab("{}").1, post(&address, "/other", "", "").1].map(|body| body["result"].clone()),
        ["refused"; 2]
    );
    assert!(runs(&s).is_empty());

    let (made, repeated) = (github("a"), github("a"));
    let first = run(&s, 1);
    let naming = |result: &str, message: &str| {
        let message = format!("{message} run {}", first.name);
        json!({"result": result, "message": message, "namespace": s.project.name, "run": first.name})
    };
    assert_eq!(made, (201, naming("created", "made")));
    assert_eq!(repeated, (200, naming("duplicate", "delivered before, as")));
    first.succeeds();
    assert_eq!(signed("X-Signature", "b", r#"{"version": "2"}"#).0, 201);
    s.project.wait_gone("PipelineRun", &first.name);
    assert_eq!(github("a"), repeated);
    run(&s, 1).succeeds();
    assert_eq!(s.target.version(), "2");

    let (_, made) = of_gitlab(r#"{"version": "3\nkind: Secret"}"#);
    s.run_in(&s.project, made.text("/run")).reports("Failed", "InvalidDefinition", &["spec.inputs.version"]);
    s.stages(json!([stage("dev").with("/manual", true)]));
    amend(&s, json!({"concurrency": "Forbid"}));
    assert_eq!((github("c").0, github("d").0), (201, 202));
    s.assert_hidden(TOKEN);
}

/// Starts the operator with a webhook `auto`, and returns its path.
fn listen(s: &Scenario, concurrency: &str) -> String {
    s.operator.restart_with(&["--webhook-address=127.0.0.1:0"]);
    s.service(versioned());
    s.project.apply(&secret("hook", json!({"token": TOKEN})));
    let spec = json!({"inputs": {"version": "<+trigger.payload.version>"}, "webhook": {"secretRef": {"name": "hook"}}});
    trigger(s, spec.with("/concurrency", concurrency));
    s.judges("Trigger", "auto", "Valid", "");
    format!("/hooks/{}/auto", s.project.name)
}

fn push(address: &str, path: &str, version: &str) -> u16 {
    post(address, path, &format!("X-Gitlab-Token: {TOKEN}\r\n"), &json!({"version": version}).to_string()).0
}

#[test]
fn deliveries_to_two_replicas_at_once_make_one_run_under_forbid_and_the_latest_follows() {
    let s = Scenario::without_operator();
    s.steps(json!([pause("go"), rolling()]));
    let path = listen(&s, "Forbid");
    let standby = s.other_operator("standby", Some(&s.project.name), &["--webhook-address=127.0.0.1:0"]);
    standby.stand_by();
    let addresses = [s.operator.address("webhook"), standby.address("webhook")];

    let mut codes = std::thread::scope(|scope| {
        let (addresses, path) = (&addresses, &path);
        let sent = Vec::from_iter(
            (0..15).map(|number| scope.spawn(move || push(&addresses[number % 2], path, &number.to_string()))),
        );
        Vec::from_iter(sent.into_iter().map(|thread| thread.join().unwrap()))
    });
    codes.sort();
    assert_eq!(codes, [&[201][..], &[202; 14]].concat());
    let (code, queued) =
        post(&addresses[1], &path, &format!("X-Gitlab-Token: {TOKEN}\r\n"), r#"{"version": "latest"}"#);
    assert_eq!((code, queued.text("/result")), (202, "queued"));
    s.during(&run(&s, 1), "dev/go", || ());
    let second = run(&s, 2);
    assert_eq!(queued.text("/run"), second.name);
    s.during(&second, "dev/go", || ());
    second.succeeds();
    s.let_operator_catch_up();
    assert_eq!((runs(&s).len(), s.target.version()), (2, "latest".into()));
}

#[test]
fn a_signed_delivery_gets_through_a_flood_of_unsigned_ones() {
    let s = Scenario::without_operator();
    let path = listen(&s, "Allow");
    let address = s.operator.address("webhook");
    let flood = |path: &dyn Fn(usize) -> String| {
        (0..600).for_each(|number| assert_eq!(post(&address, &path(number), "", "{}").0, 401))
    };
    flood(&|number| format!("{path}-{number}"));
    assert_eq!(push(&address, &path, "1"), 201);
    flood(&|_| path.clone());
    assert_eq!(push(&address, &path, "2"), 201);
}
