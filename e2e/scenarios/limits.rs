//! A run past a limit fails at once and names it; one at the limits still ends.

use std::time::{Duration, Instant};

use crate::support::*;

fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|n| n.to_string()).collect()
}

#[track_caller]
fn assert_names_limit(run: &Run, limit: &str) {
    let failed = run.reports("Failed", "InvalidDefinition", &[]);
    assert_mentions(&failed.text("/status/message").replace(',', ""), &[limit]);
}

#[test]
fn too_many_written_stages_or_steps_are_refused_on_apply() {
    let s = Scenario::without_operator();
    let steps: Vec<_> = (0..101).map(|n| quick(&format!("s{n}"))).collect();
    let stages: Vec<_> = (0..101).map(|n| plain(&format!("s{n}"), &steps[..1])).collect();
    for stages in [stages, vec![plain("long", &steps)]] {
        let pipeline = object("Pipeline", "large", json!({"spec": {"stages": stages}}));
        assert_mentions(&s.project.kubectl_apply(&pipeline).unwrap_err(), &["at most 100"]);
    }
}

#[test]
fn too_many_instances_or_steps_after_expansion_fail_before_any_write() {
    let s = Scenario::new();
    s.service(manifests(&[idle("1")]));
    let square = |side| json!({"axes": {"x": numbers(side), "y": numbers(side)}});

    s.stages(json!([stage("dev"), plain("wide", &[quick("a")]).with("/matrix", square(32))]));
    assert_names_limit(&s.start(), "1000 instances");
    s.stages(json!([
        stage("dev"),
        plain("long", &[quick("a").with("/matrix", square(11))]).with("/matrix", square(10))
    ]));
    assert_names_limit(&s.start(), "10000 steps");
    s.target.assert_empty();
}

#[test]
fn templates_and_pipelines_nest_five_deep_at_most() {
    let s = Scenario::new();
    for depth in 0..7 {
        let [name, next] = [depth, depth + 1].map(|depth| format!("level-{}", char::from(b'a' + depth)));
        let step = |kind: &str| if depth == 6 { quick("a") } else { json!({"name": "a", kind: {"name": next}}) };
        s.define("Template", &name, json!({"versions": [{"version": "1", "steps": [step("template")]}]}));
        s.define("Pipeline", &name, json!({"stages": [plain("a", &[step("pipeline")])]}));
    }
    s.stages(json!([plain("a", &[json!({"name": "a", "template": {"name": "level-a"}})])]));
    assert_names_limit(&s.start(), " 5");

    s.start_with(json!({"pipelineRef": {"name": "level-a"}})).reaches("Failed");
    let nested =
        s.project.list("PipelineRun", "").into_iter().filter(|run| run["spec"]["pipelineRef"]["name"] != "web");
    let messages: Vec<_> = nested.map(|run| run.text("/status/message").to_owned()).collect();
    assert_mentions(&messages.join("\n"), &[" 5"]);
}

#[test]
fn replies_and_outputs_are_bounded() {
    let s = Scenario::new();
    let server = Server::start();
    let fetch = |name, bytes: usize| json!({"name": name, "http": {"url": server.url(&format!("/bytes/{bytes}"))}});
    s.stages(json!([plain("get", &[fetch("fits", 1 << 20), fetch("over", (1 << 20) + 1)])]));
    assert_eq!(s.start().says("Failed", &["1 MiB"]).step_phases("get"), ["fits Succeeded", "over Failed"]);

    let keep = |name| fetch(name, 40 << 10).with("/http/outputs/all", "<+httpResponseBody>");
    s.stages(json!([plain("get", &[keep("fits"), keep("over")])]));
    assert_eq!(s.start().says("Failed", &["64 KiB"]).step_phases("get"), ["fits Succeeded", "over Failed"]);
}

#[test]
fn the_largest_pipeline_fails_everywhere_and_its_status_fits() {
    let s = Scenario::new();
    s.operator.cap_memory(512);
    let server = Server::start();
    let longest = |n: usize| format!("n{n:_<62}");
    let url = server.url("/status/500?<+pipeline.variables.padding>");
    let step = |n| json!({"name": longest(n), "http": {"url": url}, "when": {"status": "Always"}});
    let steps: Vec<_> = (0..5).map(step).collect();
    let stage = |n| plain(&longest(n), &steps).with("/matrix/axes/cell", json!(["a", "b"])).with("/parallel", n > 0);
    let stages: Vec<_> = (0..100).map(stage).collect();
    s.define("Pipeline", "web", json!({"variables": {"padding": "x".repeat(2000)}, "stages": stages}));

    let run = s.start();
    let ended = run.wait("its end", |run| {
        let size = run["status"].to_string().len();
        assert!(size < 512 << 10, "the status has {size} bytes");
        run.is("Finished")
    });
    assert_eq!(ended["status"]["reason"], "HttpFailed");
    let steps = ended.items("/status/stages").iter().flat_map(|stage| stage.items("/steps"));
    assert_eq!(steps.filter(|step| step["phase"] == "Failed").count(), 1000);
}

/// Asks for many times each limit, with the operator's memory capped. Returns how long each refusal took.
pub fn go_far_past_each_limit(s: &Scenario) -> Vec<(&'static str, Duration)> {
    s.operator.cap_memory(512);
    let cube = json!({"axes": Value::from_iter(('a'..='j').map(|axis| (axis.to_string(), numbers(50))))});
    for depth in 0..5 {
        let step = |n| match depth {
            4 => quick(&format!("s{n}")),
            _ => json!({"name": format!("s{n}"), "template": {"name": format!("fan-{}", depth + 1)}}),
        };
        let versions = json!([{"version": "1", "steps": Vec::from_iter((0..100).map(step))}]);
        s.define("Template", &format!("fan-{depth}"), json!({"versions": versions}));
    }
    let template = |name| json!({"name": "a", "template": {"name": name}});
    s.define("Template", "circle", json!({"versions": [{"version": "1", "steps": [template("circle")]}]}));
    let server = Server::start();
    let fetch = |path| json!({"name": "get", "http": {"url": server.url(path)}});
    let alone = |step: Value| (plain("a", &[step]), String::new());
    let deployed = |text: &str| (stage("dev"), text.to_owned());
    let aliases = String::from_iter((1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)));
    let part = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c{{ . }} }\n";
    let outputs = Value::from_iter(('a'..='t').map(|name| (name.to_string(), "<+httpResponseBody>")));
    let cases = [
        ("1000 instances", (plain("a", &[quick("a")]).with("/matrix", cube.clone()), String::new())),
        ("1000", alone(quick("a").with("/matrix", cube))),
        ("1000 steps", alone(template("fan-0"))),
        (" 5", alone(template("circle"))),
        (" 5 ", alone(json!({"name": "a", "pipeline": {"name": "web"}}))),
        ("2000", deployed(&format!("{{{{ range until 100000 }}}}\n{part}{{{{ end }}}}"))),
        ("20 MiB", deployed("kind: {{ range until 100000 }}{{ repeat 10000000 \"x\" }}{{ end }}")),
        (
            "over the limit",
            deployed(&format!(
                "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\na0: &a0 {}\n{aliases}",
                "x".repeat(100)
            )),
        ),
        ("64 KiB", alone(fetch("/bytes/1000000").with("/http/outputs", outputs))),
        ("1 MiB", alone(fetch("/endless"))),
    ];
    let refuse = |(limit, (stage, text)): (&'static str, (Value, String))| {
        s.service(json!({"manifests": {"inline": {"web.yaml": text}}}));
        s.stages(json!([stage]));
        let began = Instant::now();
        let ended = s.start().reaches("Failed");
        assert_mentions(&ended.text("/status/message").replace(',', ""), &[limit]);
        (limit, began.elapsed())
    };
    cases.into_iter().map(refuse).collect()
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn what_is_far_past_a_limit_is_refused_under_a_memory_cap() {
    let s = Scenario::new();
    assert_eq!(go_far_past_each_limit(&s).len(), 10);
    s.target.assert_empty();
}
