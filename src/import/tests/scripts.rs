//! Scripts, whose expressions must become variables.

use std::process::Command;

use super::*;

fn script(spec: Value) -> Imported {
    let spec = crate::import::values::merged(json!({"image": "i"}), spec);
    with_steps(json!([{"step": {"identifier": "a", "type": "Run", "spec": spec}}]))
}

#[test]
fn a_value_stays_text_wherever_its_expression_stood() {
    let value = "it's  \"$(exit 1)\" * `x`";
    for (text, expected) in [
        ("printf %s @", "@"),
        ("printf %s \"a @ 'b'\" 'c @ \"d\"'", "a @ 'b'c @ \"d\""),
        ("# it's @\nprintf %s \"$(printf %s '@' @)\"", "@@"),
        ("cat <<END\nit's @\nEND\nprintf %s \\'@ $((1 << 2))", "it's @\n'@4"),
        ("printf %s \"a\\@\"", "a\\@"),
        ("cat << 'END' | cat\n$A `b` \\@ \\\n$(c)\nEND\ncat <<'END'\n$A\nEND", "$A `b` \\@ \\\n$(c)\n$A\n"),
        ("cat <<-\"END\"\n\t@\n\tEND", "@\n"),
    ] {
        let imported = script(json!({"command": text.replace('@', "<+pipeline.variables.v>")}));
        imported.assert_whole();
        let step = &imported.stage()["steps"][0]["script"];
        assert_eq!(step["env"], json!({"EXPR_PIPELINE_VARIABLES_V": "<+pipeline.variables.v>"}));
        let mut shell = Command::new("sh");
        let output = shell.args(["-c", step["run"].as_str().unwrap()]).env("EXPR_PIPELINE_VARIABLES_V", value).output();
        assert_eq!(String::from_utf8(output.unwrap().stdout).unwrap(), expected.replace('@', value), "{text}");
    }
}

#[test]
fn what_cannot_be_moved_is_listed() {
    script(json!({"command": "cat <<'E*D'\n<+pipeline.name>\nE*D"})).assert_lists("here-document");
    script(json!({"command": "<+pipeline.variables.v>"})).assert_lists("runs no value as code");
    script(json!({"command": "print('<+pipeline.name>')", "shell": "Python"})).assert_lists("only a shell script's");
    let secret = script(json!({"command": "A=1", "outputVariables": [{"name": "A", "type": "Secret"}]}));
    secret.assert_lists("outputs show in status");
    assert!(secret.stage()["steps"][0]["script"]["outputs"].is_null());
}

#[test]
fn a_script_reads_its_own_variable_and_its_kubeconfig_as_reins_gives_them() {
    let command = "echo <+execution.steps.a.spec.environmentVariables.A> $HARNESS_KUBE_CONFIG_PATH";
    let imported = script(json!({"command": command, "envVariables": {"A": "1"}}));
    let expected = json!({"image": "i", "env": {"A": "1"}, "run": "echo \"${A}\" $KUBECONFIG", "clusterAccess": true});
    assert_eq!(imported.stage()["steps"][0]["script"], expected);
}
