use serde_json::json;

use super::webhook::Delivery;
use super::*;
use crate::plan::testing::{Project, yaml};

const PIPELINE: &str = "{variables: {tag: '<+input>.allowedValues(1,2)'}, stages: [{name: dev, services: [{name: web}], environments: [{name: dev}]}]}";

fn trigger(fields: &str) -> TriggerSpec {
    api::decode("", &yaml(&format!("{{pipelineRef: {{name: p}}, {fields}}}"))).unwrap()
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

#[test]
fn a_trigger_whose_runs_could_not_work_is_refused() {
    let check =
        |fields: &str| Project::new(PIPELINE).resolve(|definitions| check("shop", &trigger(fields), definitions));
    check("image: {imagePath: web}, inputs: {tag: <+trigger.tag>}").unwrap();
    for (fields, words) in [
        ("onChange: {}", "missing pipeline.variables.tag"),
        ("onChange: {}, inputs: {tag: '3'}", "spec.inputs.tag"),
        ("image: {imagePath: web}, inputs: {tag: '1', tga: <+trigger.tag>}", "spec.inputs.tga"),
        ("image: {imagePath: web}, inputs: {tag: <+trigger.commitSha>}", "does not exist with image"),
        ("git: {url: 'https://a/b'}, inputs: {tag: <+trigger.comitSha>}", "did you mean commitSha?"),
        ("onChange: {}, inputs: {tag: '<+secrets.getValue(\"a/b\")>'}", "spec.inputs.tag"),
        ("git: {url: 'file:///a'}", "spec.git.url"),
        ("git: {url: 'https://a/b', interval: 10ms}", "spec.git.interval: give 1s or more"),
        ("git: {url: 'https://a/b', connectorRef: {name: c}}", "not yet: spec.git.connectorRef"),
        ("image: {imagePath: web, tagRegex: '('}", "spec.image.tagRegex"),
        ("cron: {schedule: '0 0 30 2 *'}", "never comes"),
        ("cron: {schedule: '* * * * *', timeZone: Mars}", "spec.cron.timeZone"),
        ("webhook: {secretRef: {name: s}, condition: <+trigger.brnch> == 'a'}", "spec.webhook.condition"),
    ] {
        let error = check(fields).unwrap_err();
        assert!(error.contains(words), "{fields}: {error}");
    }
}

#[test]
fn a_schedule_catches_up_once_and_runs_once_in_the_nights_when_the_clocks_change() {
    let cron = CronSource { schedule: "30 2 * * *".into(), time_zone: Some("Europe/Berlin".into()) };
    let (missed, next) = due(&cron, time("2027-01-01T00:00:00Z"), time("2027-01-05T12:00:00Z")).unwrap();
    assert_eq!((missed, next), (Some(time("2027-01-05T01:30:00Z")), time("2027-01-06T01:30:00Z")));
    for start in ["2027-03-27T12:00:00Z", "2027-10-30T12:00:00Z"] {
        let (mut seen, mut runs) = (time(start), 0);
        for now in (0..24 * 6).map(|step| time(start) + SignedDuration::from_mins(10 * step)) {
            due(&cron, seen, now).unwrap().0.iter().for_each(|time| (seen, runs) = (*time, runs + 1));
        }
        assert_eq!(runs, 1, "{start}");
    }
}

fn digests(project: &Project, fields: &str) -> watched::Digests {
    let spec = trigger(&format!("inputs: {{tag: '1'}}, {fields}"));
    let TriggerSource::OnChange(on_change) = &spec.source else { panic!() };
    project
        .resolve(|definitions| {
            check("shop", &spec, definitions).map(|()| watched::digests(&spec, on_change, definitions))
        })
        .unwrap()
}

#[test]
fn only_what_is_watched_is_a_change() {
    let files = |name: &str| format!("valuesFiles: [{{path: v.yaml, optional: true, configMapRef: {{name: {name}}}}}]");
    let overrides = format!("overrides: [{{{}}}, {{{}}}]", files("shared"), files("own"));
    let base = Project::new(PIPELINE).with(Kind::ConfigMap, "set", "a: b");
    let base = base.with(Kind::Service, "web", &files("shared")).with(Kind::Environment, "dev", &overrides);
    let with = |kind, name, fields| base.clone().with(kind, name, fields);
    for (watch, edited, expected) in [
        ("", with(Kind::Service, "web", "variables: {a: 1}"), Some("Service/web")),
        ("", with(Kind::ConfigMap, "set", "a: c"), Some("inputs")),
        ("", with(Kind::Environment, "dev", "variables: {a: 1}"), None),
        ("", with(Kind::ConfigMap, "shared", "v.yaml: 'a: 1'"), Some("ConfigMap/shared")),
        ("", with(Kind::ConfigMap, "own", "v.yaml: 'a: 1'"), None),
        ("", with(Kind::Pipeline, "p", "timeout: 1h"), None),
        ("watch: [Environment]", with(Kind::Environment, "dev", "variables: {a: 1}"), Some("Environment/dev")),
        ("watch: [Environment]", with(Kind::Environment, "dev", "approval: {}"), None),
        ("watch: [Environment]", with(Kind::Environment, "prod", "variables: {a: 1}"), None),
        ("watch: [Pipeline]", with(Kind::Pipeline, "p", "timeout: 1h"), Some("Pipeline/p")),
    ] {
        let fields = format!("inputsFrom: [{{configMapRef: {{name: set}}}}], onChange: {{{watch}}}");
        let changed = watched::changed(&digests(&base, &fields), &digests(&edited, &fields));
        assert_eq!(changed, expected.map(|name| format!("a change of {name}")), "{watch}");
    }
}

/// If this fails, an upgrade would start runs.
#[test]
fn format_1_of_what_a_trigger_has_seen_opens_whole_and_its_digests_and_names_stay() {
    let golden: serde_json::Value = include_str!("../../client/golden/triggers-1.json").parse().unwrap();
    for sample in golden["states"].as_array().unwrap() {
        let spec = trigger(sample["spec"].as_str().unwrap());
        assert_eq!(api::encode(&Memory::open(&sample["state"], &spec.source).unwrap()), sample["state"]);
    }
    let all = digests(&Project::new(PIPELINE), "onChange: {watch: [Inputs, Service, Environment, Pipeline]}");
    assert_eq!(api::encode(&all), golden["states"][0]["state"]["watched"]);
    assert_eq!(run_name("nightly", "u1", &Event { id: "3 a".into(), ..Event::default() }), golden["runName"]);
    assert!(Memory::open(&json!({"format": 2}), &trigger("onChange: {}").source).is_err());
}

fn headers(all: &[(&'static str, &str)]) -> http::HeaderMap {
    all.iter().map(|(name, value)| (http::HeaderName::from_static(name), value.parse().unwrap())).collect()
}

/// The first and the last are the examples in GitHub's documentation and in Standard Webhooks' test vectors.
#[test]
fn each_kind_of_signature_is_checked() {
    let hex = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    let (secret, standard_secret) = ("It's a Secret to Everybody", "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw");
    let standard = [
        ("webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek"),
        ("webhook-timestamp", "1614265330"),
        ("webhook-signature", "v1,AAAA v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="),
    ];
    let holds = |all: &[(&'static str, &str)], body: &str, secret: &str, late: i64| {
        Delivery { headers: &headers(all), body: body.as_bytes() }
            .is_authentic(secret, Timestamp::from_second(1_614_265_330 + late).unwrap())
    };
    for (all, body, secret) in [
        (&[("x-hub-signature-256", hex)][..], "Hello, World!", secret),
        (&[("x-signature", hex)], "Hello, World!", secret),
        (&standard, r#"{"test": 2432232314}"#, standard_secret),
    ] {
        assert!(
            holds(all, body, secret, 0) && !holds(all, "{}", secret, 0) && !holds(all, body, "other", 0),
            "{all:?}"
        );
    }
    assert!(!holds(&standard, r#"{"test": 2432232314}"#, standard_secret, 301));
    assert!(holds(&[("x-gitlab-token", "abc")], "", "abc", 0));
    for all in [&[][..], &[("x-gitlab-token", "ab")], &[("x-signature", "sha256=")], &[("x-signature", "sha256=zz")]] {
        assert!(!holds(all, "", "abc", 0), "{all:?}");
    }
}

#[test]
fn a_delivery_is_one_event_and_its_payload_is_data() {
    let event = |all: &[(&'static str, &str)], body: &str, unique: &str| {
        Delivery { headers: &headers(all), body: body.as_bytes() }.event(unique)
    };
    let id = |all: &[(&'static str, &str)], unique: &str| event(all, "{}", unique).unwrap().unwrap().id;
    assert_eq!(id(&[("x-github-delivery", "a")], "1"), id(&[("x-github-delivery", "a")], "2"));
    assert_ne!(id(&[("x-github-delivery", "a")], "1"), id(&[("x-github-delivery", "b")], "1"));
    assert_ne!(id(&[], "1"), id(&[], "2"));
    assert_eq!(event(&[("x-github-event", "ping")], "{}", ""), Ok(None));
    assert_eq!(event(&[], &json!({"after": "0".repeat(40)}).to_string(), ""), Ok(None));
    assert!(event(&[], "payload=a", "").is_err());

    let spec = trigger(
        "webhook: {secretRef: {name: s}, condition: <+trigger.branch> == 'main'},
         inputs: {a: <+trigger.commitSha>, b: '<+trigger.payload.list[0].name>', c: '<+trigger.payload.absent ?? \"none\">'}",
    );
    let push = |name: &str| json!({"ref": name, "after": "abc", "list": [{"name": "<+trigger.branch>"}]}).to_string();
    let of = |name: &str| {
        inputs(&spec, &event(&[], &push(name), "").unwrap().unwrap()).unwrap().map(|inputs| api::encode(&inputs))
    };
    assert_eq!(of("refs/heads/main"), Some(json!({"a": "abc", "b": "<+trigger.branch>", "c": "none"})));
    assert_eq!(of("refs/tags/main"), None);
}
