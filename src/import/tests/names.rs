//! Names in expressions that Reins lacks, and for which the file has a counterpart.

use super::*;

fn echo(identifier: &str, text: &str, fields: &str) -> Value {
    let mut spec = yaml(&format!("{{{fields}}}"));
    spec["source"] = json!({"spec": {"script": format!("A=1; echo {text}")}});
    json!({"step": {"identifier": identifier, "type": "ShellScript", "spec": spec}})
}

/// The value of the one expression in a step's script.
#[track_caller]
fn read(imported: &Imported, step: usize) -> &Value {
    imported.stage()["steps"][step]["script"]["env"].as_object().unwrap().values().next().unwrap()
}

#[test]
fn a_fixed_text_of_the_file_takes_its_expressions_place() {
    for (path, text) in [
        ("step.spec.shell", "Bash"),
        ("stage.type", "Deployment"),
        ("execution.steps.g.steps.w.spec.duration", "1s"),
        ("pipeline.stages.s.spec.environment.environmentRef", "dev"),
    ] {
        let group = json!({"parallel": [group("g", "", &[step("w", "")])]});
        let imported = with_steps(json!([group, echo("a", &format!("<+{path}>"), "shell: Bash")]));
        imported.assert_whole();
        assert_eq!(*read(&imported, 1), format!("<+\"{text}\">"), "{path}");
    }
    let open = step("w", "spec: {duration: <+input>}");
    with_steps(json!([open, echo("a", "<+execution.steps.w.spec.duration>", "")])).assert_lists("Reins has no");
}

#[test]
fn a_codebases_branch_is_its_fixed_one_or_that_of_the_input_set() {
    let with = |build: &str, others: &str| {
        let stage = json!({"identifier": "s", "type": "Custom", "spec": {"execution": {"steps": [echo("a", "<+codebase.branch>", "")]}}});
        let properties = yaml(&format!("{{ci: {{codebase: {{build: {build}}}}}}}"));
        let pipeline = json!({"pipeline": {"identifier": "p", "properties": properties, "stages": [{"stage": stage}]}});
        run(&format!("{pipeline}\n---\n{others}"))
    };
    let fixed = "{type: branch, spec: {branch: next}}";
    assert_eq!(read(&with(fixed, ""), 0), "<+\"next\">");
    let set = format!(
        "inputSet: {{identifier: i, pipeline: {{identifier: p, properties: {{ci: {{codebase: {{build: {fixed}}}}}}}}}}}"
    );
    assert_eq!(*with("<+input>", &set).spec("ConfigMap", "p-i"), json!({"codebase_branch": "next"}));
}

#[test]
fn a_groups_variables_become_the_stages() {
    let variables = "variables: [{name: size, value: <+input>}]";
    let inner = [echo("a", "<+stepGroup.variables.size>", "")];
    let imported =
        with_steps(json!([group("g", variables, &inner), echo("b", "<+execution.steps.g.variables.size>", "")]));
    imported.assert_whole();
    assert_eq!(imported.stage()["variables"], json!({"g_size": "<+input>"}));
    assert_eq!([read(&imported, 0), read(&imported, 1)], ["<+stage.variables.g_size>"; 2]);
    let looped = group("g", &format!("{variables}, strategy: {{repeat: {{times: 2}}}}"), &inner);
    with_steps(json!([looped])).assert_lists("stepGroup.variables: it has no counterpart");

    let set = run("inputSet: {identifier: i, pipeline: {identifier: p, stages: [{stage: {identifier: s, spec: \
        {execution: {steps: [{stepGroup: {identifier: g, variables: [{name: size, value: 3}]}}]}}}}]}}");
    set.assert_whole();
    assert_eq!(*set.spec("ConfigMap", "p-i"), json!({"stages.s.variables.g_size": "3"}));
}

#[test]
fn an_alias_reads_the_output_of_its_step() {
    let giver = |name: &str, reach: &str| {
        echo(name, "", &format!("outputVariables: [{{name: A}}], outputAlias: {{key: k, scope: {reach}}}"))
    };
    let reader = |reach: &str| echo("r", &format!("<+exportedVariables.getValue(\"{reach}.k.A\")>"), "");
    for (given, asked) in [("Pipeline", "pipeline"), ("Stage", "stage"), ("StepGroup", "stepGroup")] {
        let imported = with_steps(json!([group("g", "", &[giver("a", given), reader(asked)])]));
        imported.assert_whole();
        assert_eq!(read(&imported, 1), "<+stage.steps.g_a.output.A>");
    }
    let outside = json!([group("g", "", &[giver("a", "StepGroup")]), reader("stepGroup")]);
    with_steps(outside).assert_lists("Reins has no exportedVariables");
    with_steps(json!([giver("a", "Stage"), giver("b", "Stage")])).assert_lists("has this alias too");
}

#[test]
fn a_status_that_reins_never_gives_is_listed() {
    let reader = step("b", "when: {condition: '<+execution.steps.a.status> == \"IGNORE_FAILED\"'}");
    with_steps(json!([step("a", ""), reader])).assert_lists("a status is never IGNORE_FAILED");
}
