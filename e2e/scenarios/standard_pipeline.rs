//! ClusterTemplates, Services that name their Pipeline, and Pipelines that are tried from a file.

use crate::support::*;

/// A ClusterTemplate with the project's name. Each version goes to dev and prod, and has a step named after it.
fn publish(s: &Scenario, labels: &[&str]) {
    let version = |label: &&str| {
        let step = json!({"name": format!("v{}", label.replace('.', "_")), "wait": {"duration": "<+inputs.pause>"}});
        let dev = stage("dev").with("/services/0/name", "<+inputs.service>").with("/steps", json!([step, rolling()]));
        let prod = json!({"name": "prod", "useFromStage": "dev", "environments": [{"name": "prod"}],
            "when": {"condition": "<+inputs.ship>"}});
        let inputs = json!({
            "service": {},
            "ship": {"type": "Boolean", "default": true},
            "pause": {"type": "Duration", "default": "1ms", "description": "How <b>long</b> to wait"},
        });
        json!({"version": label, "inputs": inputs, "pipeline": {"stages": [dev, prod]}})
    };
    let spec = json!({"versions": Vec::from_iter(labels.iter().map(version))});
    s.apply_global(&object("ClusterTemplate", &s.project.name, json!({"spec": spec})));
}

#[test]
fn a_team_writes_one_service_and_follows_the_versions_of_the_platform() {
    let s = Scenario::new();
    let (prod, _, name) = (s.environment("prod"), s.runner(), &s.project.name);
    s.project.delete("Pipeline", "web");
    let reference = json!({"name": name, "kind": "ClusterTemplate", "version": "<+input>.default(^1)"});
    s.service(manifests(&[idle("<+pipeline.name>-<+pipeline.sequenceId>")]).with("/pipelineRef", reference));
    let uses = |version: &str, ready: &str| {
        s.project.wait("rsvc", "web", "checked", |service| {
            service.text("/status/templates/0/version") == version && service.condition("Ready")["status"] == ready
        });
    };
    s.project.wait("rsvc", "web", "waiting", |service| service.condition("Ready")["reason"] == "MissingReference");
    publish(&s, &["1.0.0"]);
    uses("1.0.0", "True");
    s.reins("--as rita run web").ends(0, &["v1_0_0"]);
    assert_eq!([s.target.version(), prod.version()], ["web-1", "web-1"]);

    publish(&s, &["1.0.0", "1.1.0", "2.0.0"]);
    uses("1.1.0", "True");
    let listed = s.launch(&format!("reins templates {name} -A")).ends(0, &[]);
    let row = Vec::from_iter(listed.lines().nth(1).unwrap().split_whitespace()).join(" ");
    assert_eq!(row, format!("{name} ClusterTemplate/{name} 1.1.0 <+input>.default(^1) Service/web True"));

    let dashboard = Dashboard::start(&s, "--as rita");
    dashboard.shows("/start", &[&format!("{name}%2Fweb")]);
    let form = dashboard
        .shows(&format!("/start?pipeline={name}/web"), &["How &lt;b&gt;long", "A duration", "template.version"]);
    assert!(!form.contains("inputs.service"), "{form}");

    let chosen = s.start_with(json!({"inputs": {"template.version": "2.0.0", "ship": "false"}})).succeeds();
    assert_eq!(chosen.text("/status/template"), format!("ClusterTemplate/{name}@2.0.0"));
    assert_eq!([s.target.version(), prod.version()], ["web-2", "web-1"]);

    // It has only the project's rights.
    s.amend(
        "Environment",
        "dev",
        json!({"infrastructures": [{"name": "main", "namespace": prod.name, "serviceAccountName": "dev-deployer"}]}),
    );
    s.start().reports("Failed", "Authorization", &["dev-deployer"]);
    assert_eq!(prod.version(), "web-1");

    publish(&s, &["2.0.0"]);
    uses("", "False");
    s.reins("run wbe").ends(1, &["These Services name a Pipeline: web"]);
}

#[test]
fn a_promotion_takes_the_pipeline_that_the_service_names() {
    let s = Scenario::new();
    let prod = s.environment("prod");
    s.project.delete("Pipeline", "web");
    let to = |name: &str| stage(name).with("/services/0/name", "<+pipeline.variables.service>");
    let pipeline =
        json!({"variables": {"service": "<+input>"}, "allowStageExecutions": true, "stages": [to("dev"), to("prod")]});
    s.define("Pipeline", "shared", pipeline);
    s.define("Pipeline", "other", json!({"stages": [stage("prod")]}));
    s.service(manifests(&[idle("1")]).with("/pipelineRef/name", "shared"));
    s.start_with(json!({"stages": ["dev"]})).succeeds();

    s.reins("promote web --from dev --to prod --yes").ends(0, &["Pipeline web"]);
    assert_eq!(prod.version(), "1");
}

/// The step of a plugin that has a rollback. Its one call is refused, which it ignores.
pub fn idle_plugin(s: &Scenario) -> Value {
    let steps = json!([on_failure(json!({"http": {"url": "http://127.0.0.1:1"}}), json!({"action": "Ignore"}))]);
    s.define(
        "Template",
        "idle",
        json!({"versions": [{"version": "1", "steps": steps, "rollbackSteps": [{"wait": {"duration": "1s"}}]}]}),
    );
    json!({"name": "plugin", "template": {"name": "idle"}})
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_plugin_gives_its_outputs_and_is_undone_with_the_stage_across_a_restart() {
    let (s, server) = (Scenario::in_sandbox(), Server::start());
    let call = |name: &str, path: &str| json!({"name": name, "http": {"url": server.url(path), "outputs": {"code": "<+httpResponseCode>"}}});
    let version = json!({
        "version": "1",
        "inputs": {"flag": {}},
        "steps": [call("on", "/on/<+inputs.flag>")],
        "outputs": {"result": "<+inputs.flag>-<+steps.on.output.code>"},
        "rollbackSteps": [call("off", "/off/<+inputs.flag>")],
    });
    s.define("Template", "flag", json!({"versions": [version]}));
    let flag = |name: &str| json!({"name": name, "template": {"name": "flag", "inputs": {"flag": name}}});
    s.deploy(&[idle("1")]).succeeds();
    s.steps(json!([
        flag("a"),
        rolling(),
        call("tell", "/<+steps.a.output.result>"),
        hold().with("/name", "hold"),
        flag("b")
    ]));

    let run = s.deploy(&[idle("2")]);
    run.sees("dev/hold", "Running");
    s.operator.restart();
    s.runner().fails(&run, "dev/hold");
    run.reaches("RolledBack");
    assert_eq!(server.uris(), ["/on/a", "/a-200", "/off/a"]);
    assert_eq!(s.target.version(), "1");

    s.steps(json!([rolling(), flag("c")]));
    let [older, newer] = ["3", "4"].map(|version| {
        let run = s.deploy(&[idle(version)]);
        run.succeeds();
        run
    });
    older.sequel(&s.runner().does(&older, "Rollback", "")).reports("Cancelled", "Superseded", &[&newer.name]);
    assert_eq!(server.uris()[3..], ["/on/c", "/on/c"]);
    newer.sequel(&s.runner().does(&newer, "Rollback", "")).succeeds();
    assert_eq!((&*s.target.version(), &server.uris()[5..]), ("3", &["/off/c".to_owned()][..]));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_plugins_rollback_never_undoes_what_another_run_has_changed_since() {
    let (s, server) = (Scenario::in_sandbox(), Server::start());
    let rita = s.runner();
    let call = |path: &str| json!([{"http": {"url": server.url(path)}}]);
    let vague = json!({
        "version": "1",
        "inputs": {"flag": {}},
        "steps": call("/on/<+inputs.flag>"),
        "rollbackSteps": call("/off/<+inputs.flag>"),
    });
    let exact = vague.clone().with("/version", "2").with("/changes", json!(["flag"]));
    s.define("Template", "flag", json!({"versions": [vague, exact]}));
    let flag = |version: &str, name: &str| json!({"name": "set", "template": {"name": "flag", "version": version, "inputs": {"flag": name}}});
    let start = |steps: &[Value]| {
        s.stages(json!([plain("dev", steps)]));
        s.start()
    };
    let finish = |version, name| {
        let run = start(&[flag(version, name)]);
        run.succeeds();
        run
    };
    let undone = || Vec::from_iter(server.uris().into_iter().filter(|uri| uri.starts_with("/off")));

    let [older, newer] = [finish("1", "a"), finish("1", "b")];
    let refused = older.sequel(&rita.does(&older, "Rollback", ""));
    refused.reports("Cancelled", "Superseded", &[&newer.name, "set the template's changes"]);
    [&newer, &older].iter().for_each(|run| drop(run.sequel(&rita.does(run, "Rollback", "")).succeeds()));
    assert_eq!(undone(), ["/off/b", "/off/a"]);

    // A stage without a target has no lock, so the other run may come before the failure.
    let failing = start(&[flag("2", "c"), hold()]);
    failing.sees("dev/hold", "Running");
    let [apart, same] = [finish("2", "d"), finish("2", "c")];
    rita.fails(&failing, "dev/hold");
    failing.says("Failed", &["the rollback failed", &same.name]);
    apart.sequel(&rita.does(&apart, "Rollback", "")).succeeds();
    assert_eq!(undone()[2..], ["/off/d"]);

    // A flag that is named in a Secret may be any.
    s.project.apply(&secret("flag", json!({"name": "quartz-heron"})).labeled("reins.dev/readable", "true"));
    let [plain_use, hidden] = [finish("2", "f"), finish("2", "<+secrets.getValue('flag/name')>")];
    plain_use.sequel(&rita.does(&plain_use, "Rollback", "")).reports("Cancelled", "Superseded", &[&hidden.name]);

    // In a deploy stage, the plugin is all that the runs have changed.
    s.service(json!({}));
    s.steps(json!([flag("1", "e")]));
    let [older, newer] = [(); 2].map(|()| {
        let run = s.start();
        run.succeeds();
        run
    });
    older.sequel(&rita.does(&older, "Rollback", "")).reports("Cancelled", "Superseded", &[&newer.name]);
    assert_eq!(undone().len(), 3);

    // Of two uses that overlap, the one that ends last is rolled back first.
    let steps = json!([pause("between"), call("/on/slow")[0]]);
    let slow = json!({"version": "1", "steps": steps, "rollbackSteps": call("/off/slow")});
    s.define("Template", "slow", json!({"versions": [slow]}));
    let [outer, inner] = [(); 2].map(|()| {
        let run = start(&[json!({"name": "set", "template": {"name": "slow"}})]);
        run.waits_at("dev/set_between", "WaitingForStart");
        run
    });
    for run in [&inner, &outer] {
        rita.does(run, "Start", "dev/set_between");
        run.succeeds();
    }
    inner.sequel(&rita.does(&inner, "Rollback", "")).reports("Cancelled", "Superseded", &[&outer.name]);
    [&outer, &inner].iter().for_each(|run| drop(run.sequel(&rita.does(run, "Rollback", "")).succeeds()));
}

#[test]
fn an_editor_tries_a_pipeline_from_a_file_and_the_gates_still_hold() {
    let s = Scenario::new();
    let (rita, _, alice) = (s.runner(), s.person("ed", "editor", &[]), s.approver("alice"));
    s.service(manifests(&[idle("1")]));
    s.amend("Environment", "dev", needs_approval());
    let stored = s.project.get("Pipeline", "web")["spec"].clone();
    let spec = json!({"stages": [stage("dev").with("/steps", json!([quick("tried"), rolling()]))]});
    let files = [
        object("Pipeline", "web", json!({"spec": spec})),
        object(
            "Environment",
            "dev",
            json!({"spec": s.project.get("Environment", "dev")["spec"].clone().without("/approval")}),
        ),
    ];
    write_files(&s.directory, &[("draft.yaml", &text_of(&files))]);

    s.reins("--as rita run -f draft.yaml").ends(1, &["the verb update on that Pipeline"]);
    s.reins("--as ed run -f draft.yaml --name draft --detach").ends(0, &["These are not applied: Environment dev"]);
    let run = s.run_in(&s.project, "draft");
    run.waits_at("dev", "WaitingForApproval");
    s.target.assert_empty();
    let edit = r#"{"spec": {"pipelineSpec": {"timeout": "1h"}}}"#;
    let patch = ["-n", &s.project.name, "patch", "rrun", "draft", "--type=merge", "-p", edit];
    assert_mentions(&cluster().try_kubectl(&patch, "").unwrap_err(), &["immutable"]);
    alice.does(&run, "Approve", "dev");
    assert_eq!(run.succeeds().step_phases("dev"), ["tried Succeeded", "rollingDeploy Succeeded"]);
    assert_eq!(s.project.get("Pipeline", "web")["spec"], stored);
    s.reins("get draft").ends(0, &["draft of Pipeline web"]);

    let retry = run.sequel(&rita.does(&run, "Retry", ""));
    assert_eq!(retry.waits_at("dev", "WaitingForApproval").text("/status/stages/0/steps/0/name"), "tried");
    let misspelled = json!({"pipelineSpec": spec.with("/stages/0/manaul", true), "triggeredBy": "ed"});
    s.start_with(misspelled).reports("Failed", "InvalidDefinition", &["spec.pipelineSpec.stages.0.manaul", "manual?"]);
}
