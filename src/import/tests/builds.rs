//! CI stages of scripts, and the repositories that those start in.

use super::*;

const CONNECTOR: &str = "connector: {identifier: code, type: Github, spec: {url: 'https://git.example/acme', \
    authentication: {spec: {type: Anonymous}}}}";

fn command(text: &str) -> Value {
    typed("Run", json!({"command": text}))
}

fn pipeline(build: &str, steps: Value) -> String {
    let spec = json!({"cloneCodebase": true, "runtime": {"type": "Cloud"}, "execution": {"steps": steps}});
    let stage = json!({"identifier": "s", "type": "CI", "variables": [{"name": "SIZE", "value": "3"}], "spec": spec});
    let properties = yaml(&format!("{{ci: {{codebase: {{connectorRef: code, repoName: shop, build: {build}}}}}}}"));
    json!({"pipeline": {"identifier": "p", "properties": properties, "stages": [{"stage": stage}]}}).to_string()
}

fn with_connector(build: &str, steps: Value, others: &str) -> Imported {
    run(&format!("{}\n---\n{CONNECTOR}\n---\n{others}", pipeline(build, steps)))
}

#[test]
fn a_script_that_reads_no_file_needs_no_clone_and_gets_its_stages_variables() {
    let imported = run(&pipeline("<+input>", json!([command("echo $SIZE | tr 3 4")])));
    imported.assert_whole();
    let script = &imported.stage()["steps"][0]["script"];
    assert_eq!((&script["files"], &script["env"]), (&Value::Null, &json!({"SIZE": "<+stage.variables.SIZE>"})));
    assert_eq!(imported.new_inputs, [""; 0]);
    run(&pipeline("<+input>", json!([command("echo $DRONE_COMMIT")]))).assert_lists("the variable DRONE_COMMIT");
}

#[test]
fn a_script_that_may_read_the_code_starts_in_it() {
    for text in ["cat README.md", "ls", "echo *", "[ -f go.mod ]", "echo a >docs/b"] {
        let imported = with_connector("<+input>", json!([command(text)]), "");
        imported.assert_whole();
        let git = json!({
            "url": "https://git.example/acme/shop", "ref": "<+pipeline.variables.codebase_ref>", "connectorRef": {"name": "code"},
        });
        assert_eq!(imported.stage()["steps"][0]["script"]["files"], json!([{"path": ".", "git": git}]), "{text}");
        assert_eq!(imported.new_inputs, ["p: codebase_ref"]);
        run(&pipeline("<+input>", json!([command(text)]))).assert_lists("the address is in Harness's connector");
    }
    let fixed = with_connector("{type: tag, spec: {tag: v1}}", json!([command("ls")]), "");
    assert_eq!(fixed.stage()["steps"][0]["script"]["files"][0]["git"]["ref"], "v1");
    let ruled = with_connector("{type: branch, spec: {branch: <+input>.default(main)}}", json!([command("ls")]), "");
    assert_eq!(ruled.spec("Pipeline", "p")["variables"]["codebase_ref"], "<+input>.default(main)");
}

#[test]
fn what_a_step_may_miss_of_the_shared_folder_is_listed() {
    let with = |steps: Value| with_connector("<+input>", steps, "");
    with(json!([command("cat a"), command("cat b")])).assert_whole();
    for first in ["echo a >b", "sed -i s/a/b/ b", "rm b", "curl -sO https://a.example/b"] {
        with(json!([command(first), command("cat b")])).assert_lists("what an earlier step has written");
    }
    with(json!([command("cat /harness/a")])).assert_lists("the file /harness/a");
    with(json!([command("make")])).assert_lists("it runs make");
    with(json!([command("ls"), typed("BuildAndPushECR", json!({}))])).assert_lists("Reins builds no code");
}

#[test]
fn a_git_clone_becomes_the_files_of_the_later_scripts() {
    let clone = |folder: &str| {
        let build = json!({"type": "branch", "spec": {"branch": "main"}});
        typed(
            "GitClone",
            json!({"connectorRef": "code", "repoName": "tools", "cloneDirectory": folder, "build": build}),
        )
    };
    for (folder, path) in [("", "tools"), ("/harness/a/b/", "a/b")] {
        let imported = with_connector("<+input>", json!([clone(folder), command("ls")]), "");
        imported.assert_whole();
        let file = &imported.stage()["steps"][0]["script"]["files"][1];
        assert_eq!([&file["path"], &file["git"]["url"]], [path, "https://git.example/acme/tools"]);
    }
    with_connector("<+input>", json!([clone("/opt"), command("ls")]), "").assert_lists("GitClone is now a manual one");

    let inside = group("g", "stepGroupInfra: {type: KubernetesDirect}", &[clone(""), command("ls")]);
    let steps = with_steps(json!([inside, command("ls")])).stage()["steps"].clone();
    assert_eq!(
        [&steps[0]["script"]["files"][0]["path"], &steps[1]["script"]["files"]],
        [&json!("tools"), &Value::Null]
    );
}

#[test]
fn a_clone_that_is_not_what_a_script_would_get_is_listed() {
    let build = json!({"type": "branch", "spec": {"branch": "main"}});
    let clone = typed("GitClone", json!({"connectorRef": "code", "repoName": "tools", "build": build}));
    let sometimes = group("g", "when: {stageStatus: Success, condition: 'false'}", &[clone]);
    with_connector("<+input>", json!([sometimes, command("ls")]), "").assert_lists("GitClone is now a manual one");
    with_connector("<+input>", json!([command("cat .git/HEAD")]), "").assert_lists("the folder .git");

    let pull = "{type: PR, spec: {number: <+trigger.prNumber>}}";
    with_connector(pull, json!([command("ls")]), "").assert_lists("not its merge");
    with_connector(&format!("{pull}, prCloneStrategy: SourceBranch"), json!([command("ls")]), "").assert_whole();
}

#[test]
fn a_command_that_the_run_gives_starts_in_the_code() {
    let set = "inputSet: {identifier: i, pipeline: {identifier: p, stages: [{stage: {identifier: s, spec: {execution: \
        {steps: [{step: {identifier: Run, type: Run, spec: {command: echo a}}}]}}}}]}}";
    let imported = with_connector("<+input>", json!([command("<+input>")]), set);
    imported.assert_whole();
    let script = &imported.stage()["steps"][0]["script"];
    assert_eq!([&script["run"], &script["files"][0]["path"]], ["eval \"$SCRIPT\"", "."]);
    assert_eq!(*imported.spec("ConfigMap", "p-i"), json!({"stages.s.steps.Run.script.env.SCRIPT": "echo a"}));
    let python = typed("Run", json!({"command": "<+input>", "shell": "Python"}));
    with_connector("<+input>", json!([python]), "").assert_lists("runs no value as code");
}

#[test]
fn triggers_and_input_sets_give_what_came_with_a_run() {
    let with = |other: &str| with_connector("<+input>", json!([command("ls <+codebase.shortCommitSha>/..")]), other);
    let push = with(
        "trigger: {identifier: t, pipelineIdentifier: p, source: {type: Webhook, spec: {type: Github, spec: {type: Push}}}}",
    );
    let inputs = json!({"codebase_ref": "<+trigger.commitSha>", "codebase_shortCommitSha": "<+trigger.commitSha.substring(0, 7)>"});
    assert_eq!(push.spec("Trigger", "p-t")["inputs"], inputs);
    with("trigger: {identifier: t, pipelineIdentifier: p, source: {type: Scheduled, spec: {spec: {expression: 0 1 * * *}}}}")
        .assert_lists("no value for the Pipeline's new input codebase_ref");
    let set = with(
        "inputSet: {identifier: i, pipeline: {identifier: p, properties: {ci: {codebase: {build: {type: branch, spec: {branch: next}}}}}}}",
    );
    assert_eq!(*set.spec("ConfigMap", "p-i"), json!({"codebase_ref": "next"}));

    let alone = with_steps(json!([command("echo <+trigger.branch>")]));
    alone.assert_whole();
    assert_eq!(alone.new_inputs, ["p: trigger_branch"]);
    with_steps(json!([command("echo <+variable.region>")])).assert_lists("give that a value");
}
