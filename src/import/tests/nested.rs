//! Nested runs, rounds of loops, and requests.

use serde_json::{Value, json};

use super::{group, run, step, typed, with_steps};

#[test]
fn a_nested_run_names_its_input_sets() {
    let parent = "pipeline: {identifier: p, stages: [{stage: {identifier: s, type: Pipeline, \
        spec: {pipeline: Child, inputSetReferences: [one, two]}}}]}";
    let child = "\n---\npipeline: {identifier: Child, variables: [{name: a, value: <+input>}], stages: [{stage: \
        {identifier: s, type: Custom, spec: {execution: {steps: [{step: {type: Wait, spec: {duration: 1s}}}]}}}}]}";
    let set = |name: &str, variable: &str| {
        let variables = format!("[{{name: {variable}, value: x}}]");
        format!("\n---\ninputSet: {{identifier: {name}, pipeline: {{identifier: Child, variables: {variables}}}}}")
    };
    let sets = json!([{"configMapRef": {"name": "child-one"}}, {"configMapRef": {"name": "child-two"}}]);
    for others in [String::new(), child.to_owned(), format!("{child}{}{}", set("one", "a"), set("two", "b"))] {
        let imported = run(&format!("{parent}{others}"));
        imported.assert_whole();
        assert_eq!(imported.stage()["steps"][0]["pipeline"], json!({"name": "child", "inputsFrom": sets}));
    }
    run(&format!("{parent}{child}{}{}", set("one", "b"), set("two", "b"))).assert_lists("will not be Ready");
    run(&parent.replace("two", "<+input>")).assert_lists("an expression cannot choose an input set");
}

#[test]
fn a_round_of_a_group_reads_its_own_steps() {
    let with = |group_read: &str, on_failure: &str| {
        let path = format!("execution.steps.{group_read}<+stepGroup.identifierPostFix>.steps.a.status");
        let steps = [step("a", ""), step("b", &format!("when: {{condition: '<+{path}> == \"SUCCEEDED\"'}}"))];
        with_steps(json!([group(
            "g",
            &format!("strategy: {{repeat: {{items: [x, z]}}, onFailure: {on_failure}}}"),
            &steps
        )]))
    };
    let imported = with("g", "SkipQueued");
    imported.assert_whole();
    let condition = &imported.spec("Template", "p-s-g")["versions"][0]["steps"][1]["when"]["condition"];
    assert!(condition.as_str().unwrap().starts_with("<+steps.a.status"), "{condition}");
    with("other", "SkipQueued").assert_lists("identifierPostFix");
    with("g", "RunAll").assert_lists("strategy.onFailure");
}

#[test]
fn a_message_to_slack_is_a_request() {
    let spec = json!({"channel": "C1", "token": "Bot", "messageContent": "\"<+pipeline.variables.v>\"\nis live"});
    let imported = with_steps(json!([typed("SlackNotify", spec)]));
    let listed = imported.listed();
    assert!(matches!(&listed[..], [note] if note.contains("create the Secret bot")), "{listed:#?}");
    let request = &imported.stage()["steps"][0]["http"];
    assert_eq!(request["headers"]["Authorization"], "Bearer <+secrets.getValue(\"bot/value\")>");
    let body: Value = request["body"].as_str().unwrap().parse().unwrap();
    assert_eq!(body, json!({"channel": "C1", "text": "\"<+pipeline.variables.v>\"\nis live"}));
    with_steps(json!([typed("SlackNotify", json!({"email": "a@acme.example", "token": "Bot"}))]))
        .assert_lists("it names no channel");
}

#[test]
fn the_open_variables_of_a_request_are_inputs_of_its_template() {
    let template = "template: {identifier: tell, projectIdentifier: shop, versionLabel: v1, type: Step, spec: {type: Http, spec: {\
        url: 'https://chat.example', requestBody: '<+spec.inputVariables.who>: <+spec.inputVariables.what>', \
        inputVariables: [{name: who, type: String, value: Reins}, {name: what, type: String, value: <+input>}]}}}";
    let pipeline = "pipeline: {identifier: p, stages: [{stage: {identifier: s, type: Custom, spec: {execution: {steps: [\
        {step: {identifier: a, template: {templateRef: tell, versionLabel: v1, templateInputs: \
        {type: Http, spec: {inputVariables: [{name: what, type: String, value: 'Done, by <+pipeline.name>!'}]}}}}}]}}}}]}";
    let imported = run(&format!("{template}\n---\n{pipeline}"));
    imported.assert_whole();
    assert_eq!(imported.stage()["steps"][0]["template"]["inputs"], json!({"what": "Done, by <+pipeline.name>!"}));
    let version = &imported.spec("Template", "tell")["versions"][0];
    assert_eq!(version["inputs"], json!({"what": {"type": "String"}}));
    assert_eq!(version["steps"][0]["http"]["body"], "<+\"Reins\">: <+inputs.what>");
}
