//! The names in Harness's expressions, as Reins spells them.

use super::document::Field;
use super::scope::{Fate, Scope};
use super::{hosts, input_variables, literals, names};
use crate::api::shorten;
use crate::expr::{Error, Evaluator, Secrets};
use crate::plan::AnyRun;

/// The name of the one step in a Template that was a step template.
pub const ONLY_STEP: &str = "step";
/// Turns a phase into Harness's word for it, so that comparisons keep their meaning.
const AS_IN_HARNESS: &str = "status.replace(\"RolledBack\", \"Failed\").toUpperCase()";

/// Harness's words for a status that Reins gives as `FAILED` or `CANCELLED`.
const OTHER_STATUSES: [&str; 4] = ["APPROVAL_REJECTED", "IGNORE_FAILED", "EXPIRED", "ABORTED"];

/// The keys of a long path that an input's name can do without.
const FRAME: [&str; 7] = ["pipeline", "stages", "spec", "execution", "steps", "output", "outputVariables"];

/// `is_partial` is a path whose end is worked out in the run. `decides` is one in a condition.
pub fn translate(scope: &mut Scope, field: &Field, path: &str, is_partial: bool, decides: bool) -> String {
    let keys = Vec::from_iter(path.split('.'));
    if let Some(count) = rounds(field).filter(|_| path == "strategy.iterations") {
        return count.to_string();
    }
    if let Some(known) = on_hosts(field, &keys).or_else(|| name_in_harness(scope, field, &keys, decides)) {
        return known;
    }
    if let ["spec", "inputVariables", name] | ["step", "spec", "inputVariables", name] = keys[..]
        && let Some(known) = input_variables::read(field, name)
    {
        return known;
    }
    if let ["stepGroup", "variables", name] = keys[..]
        && let Some(groups) = groups_around(field).filter(|groups| !groups.is_empty())
    {
        return format!("stage.variables.{}", names::of_group(&groups, name));
    }
    if let Some(word) = OTHER_STATUSES.iter().find(|word| path.ends_with(".status") && field.peek().contains(*word)) {
        field.note(format!("a status is never {word} now, but FAILED or CANCELLED; compare it with those"));
    }
    let lacks_it = hosts::kind::around(field).is_some() && matches!(keys[..], ["artifact" | "artifacts", ..]);
    let known = if lacks_it {
        None
    } else if scope.is_in("trigger") {
        of_trigger(&keys, follows_pull_requests(&scope.body))
    } else {
        of_run(scope, &keys)
    };
    let shown = shorten(path, 200);
    let is_foreign = |known: &String| {
        !scope.is_in("trigger")
            && !["httpResponseCode", "httpResponseBody"].contains(&path)
            && fault(&format!("<+{known}{}>", if is_partial { "<+stage.name>" } else { "" })).is_some()
    };
    if let Some(known) = known.filter(|known| is_partial && !known.ends_with('.') || !is_foreign(known)) {
        let is_name = matches!(keys[..], ["env" | "service" | "infra" | "pipeline" | "stage", "name" | "identifier"]);
        if is_name && decides || scope.project.renamed.contains(path) {
            field.note(format!("<+{path}> now gives the name in Reins; check what is compared with it or made of it"));
        }
        return known;
    }
    if let Some(text) = literals::read(field, &keys).filter(|_| !is_partial) {
        return text;
    }
    let Some((variable, is_new)) = (!is_partial && path != "input").then(|| ask(scope, path)).flatten() else {
        field.note(format!("Reins has no <+{shown}> here; replace it, as with a variable"));
        return path.to_owned();
    };
    if is_new && !is_of_event(path) {
        field.note(format!("Reins has no <+{shown}>, so it reads the new input {variable}; give that a value"));
    }
    format!("pipeline.variables.{variable}")
}

/// The variable that stands for `path`, and whether it is new. Only a pipeline can declare one.
pub fn ask(scope: &mut Scope, path: &str) -> Option<(String, bool)> {
    let (asked, keys) = (scope.asked.as_mut()?, Vec::from_iter(path.split('.')));
    let says_something = |key: &&str| !FRAME.contains(key) || keys.len() <= 3;
    let short = names::variable(&Vec::from_iter(keys.iter().copied().filter(says_something)).join("_"));
    let variable = names::unused(&short, '_', |name| asked.get(name).is_some_and(|other| other != path));
    let is_new = asked.insert(variable.clone(), path.to_owned()).is_none();
    Some((variable, is_new))
}

/// Whether it is a value that came with each run in Harness too, from its event or from whoever started it.
pub fn is_of_event(path: &str) -> bool {
    const KEYS: [&str; 7] =
        ["branch", "sourceBranch", "targetBranch", "commitSha", "shortCommitSha", "tag", "prNumber"];
    match path.split_once('.') {
        Some(("trigger", "artifact.build") | ("pipeline", "branch") | ("codebase", "ref")) => true,
        Some(("trigger" | "codebase", key)) => KEYS.contains(&key),
        _ => false,
    }
}

fn on_hosts(field: &Field, keys: &[&str]) -> Option<String> {
    let is_host =
        matches!(keys, ["repeat", "item"] | ["instance", "name" | "hostName"] | ["instance", "host", "hostName"]);
    let nearest = field.outwards().iter().map(|node| node.get("strategy")).find(|strategy| !strategy.is_empty())?;
    (is_host && hosts::loops::is_loop(&nearest)).then(|| "host.name".to_owned())
}

/// A name as Harness gave it, where another would change what runs or where files go.
fn name_in_harness(scope: &Scope, field: &Field, keys: &[&str], decides: bool) -> Option<String> {
    let [root, key @ ("name" | "identifier")] = keys else { return None };
    if !decides && !scope.project.renamed.contains(&keys.join(".")) && hosts::kind::around(field).is_none() {
        return None;
    }
    let entity = match *root {
        "service" if scope.may_deploy => {
            return Some(format!("(serviceVariables.{} ?? service.name)", names::kept(root, key)));
        }
        "env" if scope.may_deploy => return Some(format!("(env.variables.{} ?? env.name)", names::kept(root, key))),
        "pipeline" | "stage" if scope.is_in("pipeline") => {
            field.outwards().into_iter().find(|node| node.key() == *root)?
        }
        _ => return None,
    };
    let text = entity.get(key).peek();
    (!text.is_empty() && !text.contains(['"', '\\', '<', '>', '\n'])).then(|| format!("\"{text}\""))
}

/// The groups around `field`, the outermost first, if they are a stage's own and none has a loop.
pub fn groups_around<'a>(field: &Field<'a>) -> Option<Vec<&'a str>> {
    let all = field.outwards();
    let inside = &all[..all.iter().position(|node| node.key() == "execution")?];
    let groups = || inside.iter().rev().filter(|node| node.key() == "stepGroup");
    let is_plain = groups().all(|group| group.get("strategy").is_empty() && group.get("template").is_empty());
    is_plain.then(|| groups().map(|group| group.first(&["identifier", "name"]).peek()).collect())
}

/// How often the nearest loop around `field` repeats, if the file says so.
fn rounds(field: &Field) -> Option<u64> {
    let strategy = field.outwards().iter().map(|node| node.get("strategy")).find(|strategy| !strategy.is_empty())?;
    let items = strategy.get("repeat.items").value.as_array().map(|items| items.len() as u64);
    items.or(strategy.first(&["repeat.times", "parallelism"]).value.as_u64())
}

/// Whether a trigger fires just when Reins's does: as a pull request opens, opens again or gets a commit.
pub fn follows_pull_requests(trigger: &Field) -> bool {
    let source = trigger.get("source.spec");
    let mut actions = Vec::from_iter(source.get("spec.spec.actions").items().iter().map(Field::peek));
    actions.sort_unstable();
    matches!(
        (source.get("type").peek(), source.get("spec.type").peek(), &actions[..]),
        ("Github", "PullRequest", ["Open", "Reopen", "Synchronize"])
            | ("Gitlab", "MergeRequest", ["Open", "Reopen", "Sync"])
    )
}

pub fn of_trigger(keys: &[&str], is_of_pull: bool) -> Option<String> {
    let known = match keys {
        ["trigger" | "codebase", own @ ("prNumber" | "prTitle" | "sourceBranch" | "targetBranch")] if is_of_pull => own,
        ["trigger" | "codebase", "commitSha"] | ["codebase", "ref"] => "commitSha",
        ["codebase", "shortCommitSha"] => "commitSha.substring(0, 7)",
        // To Harness, a pull request's branch is its target.
        ["trigger" | "codebase", "branch"] if is_of_pull => "targetBranch",
        _ if is_of_pull => return None,
        ["trigger", "artifact", "build"] | ["trigger" | "codebase", "tag"] => "tag",
        ["trigger" | "codebase", "branch" | "targetBranch" | "sourceBranch"] => "branch",
        ["trigger", "payload", ..] => return Some(keys.join(".")),
        _ => return None,
    };
    Some(format!("trigger.{known}"))
}

fn of_run(scope: &Scope, keys: &[&str]) -> Option<String> {
    let under = |head: &str, rest: &[&str]| Some([&[head], rest].concat().join("."));
    match keys {
        [owner @ ("org" | "project"), "identifier"] => {
            let identifier = scope.body.get(&format!("{owner}Identifier")).peek();
            (names::part(identifier) == identifier).then(|| format!("\"{identifier}\""))
        }
        ["pipeline", "tags", key] if scope.is_in("pipeline") => {
            let tag = scope.body.get("tags").get(key);
            tag.value.as_str().filter(|text| !text.contains(['"', '\\', '<', '\n'])).map(|text| format!("\"{text}\""))
        }
        ["step", "identifier"] if scope.is_in("pipeline") => {
            (names::part(&scope.step) == scope.step).then(|| format!("\"{}\"", scope.step))
        }
        ["pipeline", "stages", name, rest @ ..] | ["stages", name, rest @ ..] if !name.is_empty() => {
            of_stage(scope, &names::part(name), rest)
        }
        ["stage", rest @ ..] => of_stage(scope, &scope.stage, rest),
        ["execution", "steps", rest @ ..] => of_step(scope, &scope.stage, &[], rest),
        ["steps", rest @ ..] | ["stepGroup", "steps", rest @ ..] => of_step(scope, &scope.stage, &scope.groups, rest),
        ["repeat", "item"] => under("matrix.item", &[]),
        ["strategy", "iteration"] => under("matrix.iteration", &[]),
        ["strategy", "matrix", rest @ ..] => under("matrix", rest),
        ["pipeline", "triggeredBy", "email"] => under("pipeline.triggeredBy.name", &[]),
        ["service" | "serviceVariables" | "env" | "infra" | "artifact" | "artifacts", ..] if !scope.may_deploy => None,
        ["service", "variables", rest @ ..]
        | ["serviceConfig", "serviceDefinition", "spec", "variables", rest @ ..] => under("serviceVariables", rest),
        ["serviceConfig", "artifacts", rest @ ..] => under("artifacts", rest),
        ["envVariables", rest @ ..] => under("env.variables", rest),
        ["infra", "variables", name] => under("serviceVariables", &[&names::of_infrastructure(name)]),
        ["infra", "infraIdentifier"] => under("infra.name", &[]),
        ["artifact", "metadata", key @ ("image" | "tag")] => under("artifact", &[key]),
        ["artifact", "dockerConfigJsonSecret"] | ["artifacts", "primary", "dockerConfigJsonSecret"] => {
            under("artifact.imagePullSecret", &[])
        }
        _ => Some(keys.join(".")),
    }
}

fn of_stage(scope: &Scope, stage: &str, keys: &[&str]) -> Option<String> {
    let (prefix, is_own) = (scope.prefix_of(stage), stage == scope.stage);
    match keys {
        ["spec", "execution", "steps", rest @ ..] | ["execution", "steps", rest @ ..] => {
            of_step(scope, stage, &[], rest)
        }
        ["status"] => Some(format!("{prefix}.{AS_IN_HARNESS}")),
        ["matrix", rest @ ..] if is_own => of_run(scope, &[&["matrix"], rest].concat()),
        ["spec", "infrastructure", "output", rest @ ..]
        | ["spec", "infrastructure", "infrastructureDefinition", "spec", rest @ ..]
            if is_own =>
        {
            of_run(scope, &[&["infra"], rest].concat())
        }
        ["spec", rest @ ..] if is_own && !rest.is_empty() => of_run(scope, rest),
        _ => Some([&[prefix.as_str()], keys].concat().join(".")),
    }
}

fn of_step(scope: &Scope, stage: &str, groups: &[String], mut keys: &[&str]) -> Option<String> {
    let mut groups = groups.to_vec();
    while let [group, "steps", rest @ ..] = keys {
        groups.push((*group).to_owned());
        keys = rest;
    }
    let (identifier, rest) = keys.split_first().filter(|(identifier, _)| !identifier.is_empty())?;
    if let ["variables", name] = rest {
        groups.push((*identifier).to_owned());
        return Some(format!("{}.variables.{}", scope.prefix_of(stage), names::of_group(&groups, name)));
    }
    let name = names::step(&groups, identifier);
    let name = match scope.fate(stage, &name) {
        Some(Fate::Manual) if rest != ["status"] || scope.fate(stage, "").is_some() => return None,
        Some(Fate::FromTemplate) => format!("{name}_{ONLY_STEP}"),
        _ => name,
    };
    let member = match rest {
        ["status"] => AS_IN_HARNESS.to_owned(),
        ["name" | "identifier"] => "name".to_owned(),
        ["output", "canaryWorkload"] => "output.workload".to_owned(),
        ["output", "outputVariables" | "approverInputs", key] => format!("output.{key}"),
        _ => return None,
    };
    Some(format!("{}.steps.{name}.{member}", scope.prefix_of(stage)))
}

/// Why Reins cannot evaluate `text`, whatever the run.
pub fn fault(text: &str) -> Option<String> {
    match Evaluator::new(&AnyRun, Some(&Secrets::deferred())).value("", text) {
        Err(Error::Invalid(problem)) => Some(problem.message),
        _ => None,
    }
}
