//! A note is for something that is left to do, and names just that.

use super::*;

fn script(text: &str) -> Imported {
    with_steps(json!([typed("ShellScript", json!({"shell": "Bash", "source": {"spec": {"script": text}}}))]))
}

#[test]
fn a_queue_gives_way_to_the_lock_and_is_noted_only_where_it_held_more() {
    let queue = |scope: &str| typed("Queue", json!({"key": "k", "scope": scope}));
    let imported = with_steps(json!([step("a", ""), queue("Stage"), step("b", "")]));
    imported.assert_whole();
    let wait = |name: &str| json!({"name": name, "wait": {"duration": "1s"}});
    assert_eq!(imported.stage()["steps"], json!([wait("a"), wait("b")]));
    // Its stage is the last, so the pipeline ends with that.
    with_steps(json!([queue("Pipeline"), step("a", "")])).assert_whole();

    let stage = |name: &str, kind: &str| {
        let targets = "{service: {serviceRef: web}, environment: {environmentRef: dev}}";
        let mut spec = yaml(if kind == "Deployment" { targets } else { "{}" });
        spec["execution"] = json!({"steps": [queue("Stage"), step("a", "")]});
        json!({"stage": {"identifier": name, "type": kind, "spec": spec}})
    };
    let stages = [stage("one", "Deployment"), stage("two", "Deployment"), stage("three", "Custom")];
    let imported = run(&json!({"pipeline": {"identifier": "p", "stages": stages}}).to_string());
    imported.assert_lists("stage one of p has this key too");
    imported.assert_lists("the Queue step Queue is now a manual one");
    let longer =
        json!({"pipeline": {"identifier": "p", "stages": stages}}).to_string().replace("\"Stage\"", "\"Pipeline\"");
    run(&longer).assert_lists("held for the whole pipeline");
}

#[test]
fn what_a_deploy_step_does_anyway_is_not_noted_and_the_rest_is_by_its_own_name() {
    let with = |spec: Value| with_steps(json!([typed("K8sRollingDeploy", spec)]));
    let flags = |flag: &str| json!({"commandFlags": [{"commandType": "Apply", "flag": flag}]});
    with(json!({"skipDryRun": false, "delegateSelectors": ["east"]})).assert_whole();
    with(flags("--server-side --force-conflicts")).assert_whole();
    with(flags("--server-side --validate=false")).assert_lists("--validate=false is left out");
    with(json!({"skipDryRun": false, "trafficRouting": {"provider": "smi"}})).assert_lists("spec.trafficRouting: ");
    with_steps(json!([typed("Http", json!({"url": "http://a", "delegateSelectors": ["east"]}))]))
        .assert_lists("only Connectors select a Delegate");
}

#[test]
fn a_script_gets_an_image_that_has_its_programs() {
    let gnu = "buildpack-deps:trixie-curl";
    for (text, image) in [
        ("echo shipped", "bash:5"),
        (
            "set -e # curl\nN=1\nif [ \"$N\" = 1 ]; then echo 'a; curl' \"<+pipeline.name> \\\" > b\" >&2; exit 1; fi",
            "bash:5",
        ),
        ("say() { echo \"$1\"; }\nA=(x y)\ncase $1 in\n a|b) say one ;;\n *) say $((1 << 2)) ;;\nesac", "bash:5"),
        ("[[ $1 =~ (a|b) && 1 < 2 ]] || for x in a b; do echo $x; done", "bash:5"),
        ("cat <<END >note\naws $(date)\nEND\ncat <<'END'\n$(aws)\nEND\ngrep -c /usr/ ./note", gnu),
        ("F=$(mktemp)\ncurl -s -o $F https://a.example/<+env.name> 2>/dev/null\ncut -d / -f 1 \"$F\"", gnu),
        ("echo a | jq --arg b c .", "alpine/k8s:1.33.4"),
        ("kubectl --kubeconfig=${HARNESS_KUBE_CONFIG_PATH} get pods", "alpine/k8s:1.33.4"),
    ] {
        let imported = script(text);
        imported.assert_whole();
        assert_eq!(imported.stage()["steps"][0]["script"]["image"], image, "{text}");
    }
}

#[test]
fn a_script_is_noted_if_it_may_miss_a_delegates_program_file_or_variable() {
    for (text, words) in [
        ("echo \"$(aws s3 ls)\"", "it runs aws"),
        ("echo \"${A:-`aws`}\"", "it runs aws"),
        ("cat <<END\n$(aws)\nEND", "it runs aws"),
        ("case a in a) aws ;; esac", "it runs aws"),
        ("while read a; do :; done < <(aws)", "it runs aws"),
        ("A=1 ./run", "it runs ./run"),
        ("$TOOL", "it runs $TOOL"),
        ("echo '#'; git pull", "it runs git"),
        ("[ -f /tmp/b ]", "the file /tmp/b"),
        ("sed s/a/b/ left-by-another", "the file left-by-another"),
        ("curl -d @body https://a.example", "the file body"),
        ("D=/opt/app\necho a > $D/b", "the file $D/b"),
        ("echo a > ~/.netrc", "the file ~/.netrc"),
        ("curl -H \"Key: $TOKEN\" https://a.example", "the variable TOKEN"),
        ("echo $HARNESS_BUILD_ID", "the variable HARNESS_BUILD_ID"),
        ("curl localhost:8080", "the delegate's own host"),
        ("echo 'a", "does not end"),
        ("kubectl get pods", "it has no cluster"),
    ] {
        script(text).assert_lists(words);
    }
}

#[test]
fn a_delegate_is_noted_only_where_a_step_may_depend_on_it() {
    let with = |steps: Value| {
        let stage = json!({"identifier": "s", "type": "Custom", "spec": {"execution": {"steps": steps}}});
        run(&json!({"pipeline": {"identifier": "p", "delegateSelectors": ["east"], "stages": [{"stage": stage}]}})
            .to_string())
    };
    let shell = |text: &str| typed("ShellScript", json!({"source": {"spec": {"script": text}}}));
    with(json!([step("a", ""), shell("echo a | tr a b")])).assert_whole();
    for reaching in [shell("curl https://inside.example"), step("a", "template: {templateRef: unknown}")] {
        with(json!([reaching])).assert_lists("pipeline.delegateSelectors: only Connectors");
    }
    let inside = |text: &str| {
        let step = typed("Run", json!({"image": "i", "connectorRef": "account.harnessImage", "command": text}));
        with(json!([group("g", "stepGroupInfra: {type: KubernetesDirect}", &[step])]))
    };
    inside("echo a").assert_whole();
    inside("cat shared").assert_lists("stepGroupInfra: each step is now a Job");
}

#[test]
fn a_codebase_is_noted_only_if_a_stage_may_clone_it() {
    let with = |stage: &str| {
        let codebase = "{ci: {codebase: {connectorRef: code, build: <+input>}}}";
        let steps = "execution: {steps: [{step: {identifier: a, type: Run, spec: {command: echo}}}]}";
        let stage = stage.replace("STEPS", steps);
        run(&format!(
            "pipeline: {{identifier: p, properties: {codebase}, stages: [{{stage: {{identifier: s, {stage}}}}}]}}"
        ))
    };
    with("type: Custom, spec: {STEPS}").assert_whole();
    with("type: CI, spec: {cloneCodebase: false, runtime: {type: Cloud}, STEPS}").assert_whole();
    with("type: CI, spec: {platform: {os: Windows}, STEPS}").assert_lists("pipeline.properties: Reins builds no code");
    with("template: {templateRef: any}").assert_lists("pipeline.properties: Reins builds no code");
}

#[test]
fn a_name_that_is_made_up_is_noted() {
    run("pipeline: {stages: [{stage: {identifier: s, type: CI}}]}").assert_lists("it has no identifier");
}

#[test]
fn a_name_that_is_taken_is_noted_only_if_something_may_mean_it() {
    with_steps(json!([step("a", ""), step("a", "")])).assert_whole();
    let reader = step("b", "when: {condition: '<+execution.steps.a.status> == \"SUCCEEDED\"'}");
    with_steps(json!([step("a", ""), step("a", ""), reader])).assert_lists("so this is a_2");
    with_steps(json!([step("a", ""), step("a", "timeout: <+input>")])).assert_lists("so this is a_2");
}

#[test]
fn an_image_is_noted_only_if_it_may_be_private() {
    let with = |image: &str| {
        with_steps(json!([typed("Run", json!({"image": image, "connectorRef": "hub", "command": "echo"}))]))
    };
    for image in ["alpine", "python:3.12-slim", "docker.io/library/nginx", "mcr.microsoft.com/azure-cli"] {
        with(image).assert_whole();
    }
    for image in ["acme/python", "shop", "node:5000/shop"] {
        with(image).assert_lists("if it is private");
    }
}
