//! Steps that run a script.

use serde_json::{Map, Value, json};

use super::document::Field;
use super::scope::{Converted, Scope};
use super::tools::{BASH_IMAGE, KUBERNETES_IMAGE, Needs};
use super::values::{self, tidy};
use super::{codebase, delegates, endpoint, expression, names, questions, shell, tools};
use crate::api::shorten;
use crate::expr::has_expression;
use crate::expr::input::DECLARATION;

/// The variable that holds a script which the run gives.
pub const TEXT: &str = "SCRIPT";
/// The kind of step that runs a deployment template's script.
pub const FETCH: &str = "FetchInstanceScript";
const KUBECONFIG: &str = "HARNESS_KUBE_CONFIG_PATH";

pub fn convert(scope: &mut Scope, kind: &str, spec: &Field) -> Converted {
    let field = spec.first(&["source.spec.script", "command", "script", "store.spec.content"]);
    let text = field.verbatim().filter(|text| !text.trim().is_empty()).ok_or("its script is not inline")?;
    let text = text.trim_start().replace("\r\n", "\n");
    spec.get("source.type").skip();
    let is_open = [DECLARATION, &format!("{DECLARATION}{}", questions::LATER)].contains(&text.trim_end());
    let is_given =
        is_open && kind != FETCH && ["", "bash", "sh"].contains(&spec.get("shell").peek().to_lowercase().as_str());
    let text = if is_given { format!("eval \"${TEXT}\"") } else { text };
    if expression::length(&text) == Some(text.trim_end().len()) || values::is_input(&text) {
        return Err("its whole script is an expression, and Reins runs no value as code");
    }
    let is_on_host = spec.get("onDelegate").text().is_some_and(|text| text == "false");
    if is_on_host && !spec.get("executionTarget.host").is_empty() {
        return Err("it runs on another host");
    }
    let first_line = match spec.get("shell").word().to_lowercase().as_str() {
        _ if text.starts_with("#!") => "",
        "" if kind == "ShellScript" || kind == FETCH => "#!/usr/bin/env bash\n",
        "bash" => "#!/usr/bin/env bash\n",
        "" | "sh" => "",
        "python" => "#!/usr/bin/env python3\n",
        _ => return Err("it is not for sh or Bash"),
    };
    let text = format!("{first_line}{text}");
    let interpreter = text.lines().next().filter(|line| line.starts_with("#!")).unwrap_or("sh");
    let is_shell =
        interpreter.split([' ', '/']).any(|word| ["sh", "bash", "ash", "dash", "ksh", "zsh"].contains(&word));
    if !is_shell && (has_expression(&text) || !spec.get("outputVariables").is_empty()) {
        return Err("only a shell script's expressions and outputs can be moved");
    }
    let needs_cluster = scope.may_deploy && text.contains(KUBECONFIG);
    let text = if needs_cluster { text.replace(KUBECONFIG, "KUBECONFIG") } else { text.clone() };
    let list = spec.first(&["environmentVariables", "envVariables"]);
    let (mut env, renamed) = environment(scope, &list);
    if kind == FETCH {
        env.insert("INSTANCE_OUTPUT_PATH".into(), "/work/instances.json".into());
    }
    add_build_variables(spec, Some(&text), &mut env);
    let mut run = move_expressions(scope, &field, &text, &mut env);
    let has_files =
        kind == "Run" && scope.workspace.as_ref().is_some_and(|own| own.has_codebase || !own.clones.is_empty());
    let mut needs = match () {
        () if is_given => Needs { image: Some(KUBERNETES_IMAGE), program: None, ..Needs::unknown("", "") },
        () if is_shell => {
            tools::needs(&run, has_files, &|name| env.contains_key(name) || needs_cluster && name == "KUBECONFIG")
        }
        () => Needs::unknown("it is not for a shell", &run),
    };
    if is_given || needs.program.is_some() {
        add_build_variables(spec, None, &mut env);
    }
    let files = if kind == "Run" { codebase::files(scope, spec, &mut needs) } else { Vec::new() };
    if is_given {
        let text = values::text(scope, &field).filter(|text| !values::is_input(text));
        env.insert(TEXT.to_owned(), text.unwrap_or_else(|| format!("{DECLARATION}.regex((?s).*)")).into());
    }
    if !needs.is_self_contained() || needs.uses_cluster && !needs_cluster {
        delegates::matter_to(spec);
    }
    // A shell cannot read such a variable, but a program that it starts can.
    for name in renamed.iter().filter(|_| needs.program.is_some() || needs.doubt.is_some()) {
        list.note(format!("{name} cannot name a shell variable, so it is {}; check the script", names::variable(name)));
    }
    let image = own_image(scope, spec);
    check_needs(&field, &needs, image.is_some(), needs_cluster);
    let image = image.or(needs.image.or(interpreter.contains("bash").then_some(BASH_IMAGE)).map(str::to_owned));
    accept_pull_policy(&spec.get("imagePullPolicy"), image.as_deref());
    // The image has its Bash elsewhere.
    if let Some(rest) = run.strip_prefix("#!/bin/bash\n").filter(|_| image.as_deref() == Some(BASH_IMAGE)) {
        run = format!("#!/usr/bin/env bash\n{rest}");
    }
    let outputs = outputs(&spec.get("outputVariables"), &mut run);
    let limits = spec.first(&["resources.limits", "infrastructure.spec.resources.limits"]);
    let limits = ["cpu", "memory"].map(|key| (key, values::text(scope, &limits.get(key))));
    spec.get("infrastructure").skip();
    if spec.get("reports.spec.paths").is_empty() {
        spec.get("reports").skip();
    }
    let resources = tidy(json!({"limits": tidy(Value::from_iter(limits))}));
    Ok(json!({
        "run": run, "image": image, "env": env, "files": files, "outputs": outputs, "resources": resources,
        "clusterAccess": needs_cluster, "passwdEntry": needs.needs_user,
    }))
}

/// A CI stage gave its variables to each step. Those of the pipeline are added where the script's `text` names them.
/// Without a text, a program may read any.
fn add_build_variables(spec: &Field, text: Option<&str>, env: &mut Map<String, Value>) {
    let Some(stage) = spec.outwards().into_iter().find(|node| node.get("type").peek() == "CI") else { return };
    if text.is_none() {
        env.entry("CI").or_insert("true".into());
    }
    for (root, owner) in [("stage", stage), ("pipeline", spec.entity())] {
        for name in owner.get("variables").items().iter().map(|item| item.get("name").peek()) {
            let is_named = [format!("${name}"), format!("${{{name}")]
                .iter()
                .any(|read| text.is_none_or(|text| text.contains(read)));
            if names::variable(name) == name && (root == "stage" || is_named) {
                env.entry(name).or_insert(format!("<+{root}.variables.{name}>").into());
            }
        }
    }
}

/// The text of a script that a template or a run is given, as the value of [`TEXT`].
pub fn given(field: &Field) -> Option<String> {
    let text = field.verbatim().filter(|text| !text.trim().is_empty())?;
    if values::is_input(&text) {
        return None;
    } else if has_expression(&text) {
        return field.refuse("a value could become code here; pass it in a variable, and give the script without it");
    }
    check_needs(field, &tools::needs(&text, false, &|_| true), false, false);
    Some(text)
}

fn check_needs(field: &Field, needs: &Needs, has_image: bool, has_cluster: bool) {
    let (place, advice, doubt) = match has_image {
        true => ("it now runs in a Job of its own", "put that in the image, or pass it on", needs.doubt.as_ref()),
        false => (
            "it now runs in a container, not on a delegate",
            "set an image that has its tools, and pass on what it needs",
            needs.program.as_ref().or(needs.doubt.as_ref()),
        ),
    };
    if let Some(doubt) = doubt {
        field.note(format!("{place}, and {doubt}; {advice}"));
    }
    if needs.uses_cluster && !has_cluster {
        field
            .note(format!("{place}, so it has no cluster; in a deploy stage, set clusterAccess to give it the target"));
    }
}

/// Counts it as read if Kubernetes picks the same for a pod that names none.
fn accept_pull_policy(policy: &Field, image: Option<&str>) {
    let Some(name) = image.filter(|image| !has_expression(image)).and_then(|image| image.rsplit('/').next()) else {
        return;
    };
    let is_latest = name.ends_with(":latest") || !name.contains(':');
    if name.contains('@') && policy.peek() != "Never"
        || policy.peek() == if is_latest { "Always" } else { "IfNotPresent" }
    {
        policy.skip();
    }
}

fn own_image(scope: &mut Scope, spec: &Field) -> Option<String> {
    let (image, reference) = (values::text(scope, &spec.get("image"))?, spec.get("connectorRef"));
    let connector = scope.project.connectors.get(&names::object(reference.peek())).copied();
    let is_hub = |connector| endpoint::of(connector).is_some_and(|(_, url)| url == "docker.io");
    let is_public = connector.is_some_and(|connector| endpoint::is_anonymous(connector) && is_hub(connector))
        || connector.is_none_or(is_hub) && endpoint::is_well_known(&image);
    // Harness's own connector signs in nowhere.
    if reference.text().is_some_and(|name| name != "account.harnessImage") && !is_public {
        let advice = "if it is private, add a pull secret to the ServiceAccount default";
        scope.project.list_once(&reference, format!("{} is pulled by its own name; {advice}", shorten(&image, 200)));
    }
    Some(image)
}

/// With the names that a shell variable cannot have.
pub fn environment(scope: &mut Scope, list: &Field) -> (Map<String, Value>, Vec<String>) {
    let (mut env, mut renamed) = (Map::new(), Vec::new());
    for (name, value) in values::variables(scope, list) {
        let usable = names::variable(&name);
        if env.insert(usable.clone(), value).is_some() {
            list.note(format!("two variables are now named {usable}, and the last counts; rename one"));
        }
        renamed.extend((usable != name).then_some(name));
    }
    (env, renamed)
}

/// The variable of `env` that holds the expression `written` of the script `text`.
pub fn variable_for(
    scope: &mut Scope,
    field: &Field,
    written: &str,
    text: &str,
    env: &mut Map<String, Value>,
) -> String {
    if let Some(own) = own_variable(&scope.step, written).filter(|name| env.contains_key(name)) {
        return own;
    }
    let value = match written {
        DECLARATION => written.to_owned(),
        _ => expression::rewrite(scope, field, written),
    };
    let words = Vec::from_iter(written.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()));
    let name = names::variable(&format!("EXPR_{}", words[words.len().saturating_sub(3)..].join("_")).to_uppercase());
    let is_taken = |name: &str| text.contains(name) || env.get(name).is_some_and(|other| *other != value);
    let name = names::unused(&name, '_', |name| is_taken(&names::variable(name))).replace('-', "_");
    env.insert(name.clone(), value.into());
    name
}

pub fn move_expressions(scope: &mut Scope, field: &Field, text: &str, env: &mut Map<String, Value>) -> String {
    let moved = shell::substitute(text, &mut |written| variable_for(scope, field, written, text, env));
    if moved.has_unread_variable {
        field.note("a here-document with a quoted mark reads no variables; unquote the mark, and escape its other $");
    }
    moved.text
}

/// The name of the variable, if `written` only reads one of the step's own environment.
fn own_variable(step: &str, written: &str) -> Option<String> {
    let (owner, rest) = written.strip_suffix('>')?.split_once("spec.environmentVariables.")?;
    let name = rest.strip_prefix("get(\"").and_then(|rest| rest.strip_suffix("\")")).unwrap_or(rest);
    (["<+", "<+step."].contains(&owner) || owner.ends_with(&format!(".{step}."))).then(|| names::variable(name))
}

/// Harness gives an output a name of its own, beside the variable's.
fn outputs(list: &Field, run: &mut String) -> Vec<String> {
    let output = |item: &Field| {
        let name = item.get("name").text()?;
        let variable = item.get("value").text().unwrap_or_else(|| name.clone());
        if item.get("type").word() == "Secret" {
            return item.refuse("outputs show in status, so this secret one is left out; use a Secret");
        }
        if [&name, &variable].iter().any(|name| names::variable(name) != **name) {
            return item.refuse("it is left out; name it and its variable with letters, digits and _");
        }
        if name != variable {
            *run = format!("{}\n{name}=\"${{{variable}}}\"\n", run.trim_end());
        }
        Some(name)
    };
    list.at_most(100, list.items().iter().filter_map(output))
}
