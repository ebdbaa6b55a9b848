//! The repositories that a CI stage or a GitClone step clones. They become the `files` of the scripts that may read them.

use serde_json::{Map, Value, json};

use super::document::Field;
use super::scope::Scope;
use super::store::Owner;
use super::tools::Needs;
use super::values::{self, is_input, merged, tidy};
use super::{names, paths};
use crate::expr::has_expression;
use crate::expr::input::DECLARATION;

/// Where Harness's steps start, and find the code.
const WORKSPACE: &str = "/harness/";

/// Counts it as read if no stage that is left out may clone it.
pub fn accept_if_unused(pipeline: &Field) {
    if pipeline.get("template").is_empty() && !may_clone(&pipeline.get("stages")) {
        pipeline.get("properties.ci.codebase").skip();
    }
}

fn may_clone(node: &Field) -> bool {
    let kind = node.first(&["type", "template.templateInputs.type"]).peek();
    let never_does = ["Deployment", "Approval", "Custom", "Pipeline", "FeatureFlag"].contains(&kind);
    if node.key() == "stage" && node.get("type").peek() == "CI" && is_only_scripts(&node.get("spec")) {
        return false;
    }
    node.key() == "stage" && node.value.is_object() && !never_does && node.get("spec.cloneCodebase").value != false
        || kind == "GitClone" && node.get("spec.connectorRef").is_empty()
        || node.children().iter().any(may_clone)
}

/// Whether a CI stage only clones repositories and runs scripts, on Linux.
pub fn is_only_scripts(spec: &Field) -> bool {
    let system = spec.first(&["platform.os", "infrastructure.spec.os"]);
    let steps = spec.get("execution.steps");
    ["", "Linux"].contains(&system.peek()) && !steps.is_empty() && has_only_scripts(steps.value)
}

fn has_only_scripts(value: &Value) -> bool {
    match value {
        Value::Object(entries) => {
            let is_known = |step: &Value| {
                step["type"] == "Run" || step["type"] == "GitClone" && step["spec"]["connectorRef"].is_string()
            };
            entries.get("step").is_none_or(is_known)
                && !entries.contains_key("template")
                && entries.values().all(has_only_scripts)
        }
        Value::Array(items) => items.iter().all(has_only_scripts),
        _ => true,
    }
}

/// Whether it is a GitClone step whose repository the later scripts get in its place.
pub fn is_folded(scope: &mut Scope, step: &Field) -> bool {
    let spec = step.get("spec");
    // The groups count up to the one whose steps share the folder.
    let groups = step.outwards().into_iter().filter(|node| node.key() == "stepGroup");
    let mut around = groups.take_while(|group| group.get("stepGroupInfra").is_empty()).chain([step.clone()]);
    let is_plain = around.all(|node| ["when", "strategy"].iter().all(|key| node.get(key).is_empty()));
    if step.get("type").peek() != "GitClone" || !is_plain || scope.workspace.is_none() {
        return false;
    }
    let Some(folder) = folder(scope, &spec) else { return false };
    let id = names::variable(&values::identifier(step));
    let Some(git) = source(scope, &id, &spec) else { return false };
    scope.workspace.iter_mut().for_each(|workspace| workspace.clones.push(json!({"path": folder, "git": git})));
    ["type", "timeout", "spec.cloneDirectory", "spec.resources"].iter().for_each(|key| step.get(key).skip());
    true
}

/// Where a GitClone step puts the repository, from the workspace.
fn folder(scope: &Scope, spec: &Field) -> Option<String> {
    let folder = match spec.get("cloneDirectory").peek() {
        "" => {
            let url = scope.project.connector(&spec.get("connectorRef"))["url"].as_str();
            let name = Some(spec.get("repoName").peek()).filter(|name| !name.is_empty()).or(url)?;
            name.trim_end_matches('/').trim_end_matches(".git").rsplit('/').next()?
        }
        written => written.strip_prefix(WORKSPACE).unwrap_or(written),
    };
    let is_inside = !folder.starts_with('/') && !folder.contains("..") && !has_expression(folder);
    (is_inside && folder.len() <= 200).then(|| values::path(folder))
}

/// The branch, tag or commit of a `build`, if it is no pull request.
pub fn revision<'a>(build: &Field<'a>) -> Field<'a> {
    build.first(&["spec.branch", "spec.tag", "spec.commitSha"])
}

/// The `git` of an entry of `files`. What the file leaves open becomes a variable of the Pipeline, named after `id`.
fn source(scope: &mut Scope, id: &str, spec: &Field) -> Option<Value> {
    let (reference, build) = (spec.get("connectorRef"), spec.get("build"));
    let is_open = revision(&build).is_empty() || is_input(revision(&build).peek());
    let asks = is_open || is_input(reference.peek()) || is_input(spec.get("repoName").peek());
    if reference.is_empty() || asks && scope.asked.is_none() {
        return None;
    }
    let mut revision = values::text(scope, &revision(&build)).unwrap_or(DECLARATION.into());
    if is_open {
        let (variable, _) = paths::ask(scope, &format!("{id}.ref"))?;
        scope.added_variables.insert(variable.clone(), revision.into());
        revision = format!("<+pipeline.variables.{variable}>");
    }
    if !build.get("spec.number").is_empty() && !has_expression(build.get("spec.number").peek()) {
        build.note(format!("a run now names what to clone; give the input {id}_ref the pull request's commit"));
    }
    let strategy = spec.get("prCloneStrategy");
    if strategy.peek() == "SourceBranch" {
        strategy.skip();
    } else if build.get("type").peek() == "PR" {
        build.note(
            "a script gets the pull request's own commit, not its merge with the target; check that this will do",
        );
    }
    let mut owner = Owner { scope, name: "", variables: Map::new() };
    let git = json!({"url": owner.repository(id, spec), "connectorRef": owner.connector(id, &reference, "Git")});
    let (mut git, variables) = (tidy(git), owner.variables);
    values::replace(&mut git, "<+serviceVariables.", "<+pipeline.variables.");
    scope.added_variables.extend(variables);
    // The scripts get one commit's files, over a connection that is always verified.
    [build, spec.get("depth"), spec.get("sslVerify"), spec.get("repoName")].iter().for_each(Field::skip);
    Some(merged(git, json!({"ref": revision})))
}

/// The files that a Run step starts with. Sets the doubt of one that may miss some.
pub fn files(scope: &mut Scope, spec: &Field, needs: &mut Needs) -> Vec<Value> {
    let Some(workspace) = scope.workspace.as_mut().filter(|_| needs.may_read_files) else { return Vec::new() };
    if workspace.is_changed {
        needs.doubt.get_or_insert("it may read what an earlier step has written".into());
    }
    workspace.is_changed |= needs.may_write_files;
    let (has_codebase, clones) = (workspace.has_codebase, workspace.clones.clone());
    let own = has_codebase.then(|| {
        let pipeline = if scope.is_in("template") { scope.body.get("spec") } else { scope.body.clone() };
        let git = source(scope, "codebase", &pipeline.get("properties.ci.codebase"));
        scope.has_read_codebase |= git.is_some();
        git.or_else(|| {
            spec.note("the file does not say which repository it ran in; add that to the script's files");
            None
        })
    });
    spec.at_most(20, own.flatten().map(|git| json!({"path": ".", "git": git})).into_iter().chain(clones))
}
