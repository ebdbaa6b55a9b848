//! Inputs that are asked for during the run.

use super::*;

const LATER: &str = "<+input>.executionInput()";

fn with_variable(value: &str, fields: &str) -> Imported {
    let stage = json!({
        "identifier": "s", "type": "Custom", "variables": [{"name": "size", "default": 2, "value": value}],
        "spec": {"execution": {"steps": [step("a", "")]}},
    });
    let stages = json!([{"stage": crate::import::values::merged(stage, yaml(&format!("{{{fields}}}")))}]);
    let variables = json!([{"name": "v", "value": LATER}]);
    run(&json!({"pipeline": {"identifier": "p", "variables": variables, "stages": stages}}).to_string())
}

#[test]
fn a_stages_first_step_asks_for_its_variables() {
    let imported = with_variable(LATER, "");
    imported.assert_whole();
    assert_eq!(imported.spec("Pipeline", "p")["variables"], json!({"v": "<+input>"}));
    assert_eq!(imported.stage()["variables"], json!({"size": "<+stage.steps.stage_inputs.output.size>"}));
    let ask = json!({"name": "stage_inputs", "approval": {"message": "Give size.", "inputs": {"size": "2"}}});
    assert_eq!(imported.stage()["steps"], json!([ask, {"name": "a", "wait": {"duration": "1s"}}]));
}

#[test]
fn a_step_is_asked_for_just_before_it_and_under_its_condition() {
    let fields = format!("when: {{stageStatus: Failure}}, spec: {{duration: '{LATER}.default(5m)'}}");
    let script = typed("ShellScript", json!({"source": {"spec": {"script": LATER}}}));
    let imported = with_steps(json!([step("a", &fields), script]));
    imported.assert_whole();
    let steps = &imported.stage()["steps"];
    assert_eq!([&steps[0]["approval"]["inputs"]["duration"], &steps[0]["when"]["status"]], ["5m", "Failure"]);
    assert_eq!(steps[1]["wait"]["duration"], "<+stage.steps.a_inputs.output.duration>");
    assert_eq!(steps[3]["script"]["env"]["SCRIPT"], "<+stage.steps.ShellScript_inputs.output.script>");
}

#[test]
fn what_no_approval_can_ask_for_is_listed() {
    let looped = step("a", &format!("strategy: {{repeat: {{times: 2}}}}, spec: {{duration: '{LATER}'}}"));
    for imported in [
        with_variable(&format!("{LATER}.allowedValues(1,2)"), ""),
        with_variable(LATER, "when: {condition: <+stage.variables.size> == 2}"),
        with_steps(json!([looped])),
    ] {
        imported.assert_lists("inputs are given when the run starts");
    }
}
