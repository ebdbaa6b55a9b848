//! Triggers. One that would fire more often than in Harness is suspended.

use serde_json::{Map, Value, json};

use super::document::Field;
use super::scope::Scope;
use super::store::Owner;
use super::values::{self, merged, tidy};
use super::{artifact, given, input_set, names, paths};
use crate::expr::has_expression;

pub fn convert<'a>(scope: &mut Scope<'_, 'a>, body: &Field<'a>) {
    let Some(pipeline) = body.get("pipelineIdentifier").text() else {
        return body.give_up("it names no pipeline; set pipelineIdentifier");
    };
    let (name, source) = (names::in_pipeline(&pipeline, &values::identifier(body)), body.get("source.spec"));
    let event = match body.get("source.type").word().as_str() {
        "Scheduled" => cron(&source),
        "Artifact" => image(scope, &source),
        "Webhook" if let Some(event) = pull_request(scope, &source) => Some(event),
        "Webhook" => Some(webhook(scope, body, &name, &source)),
        _ => None,
    };
    let Some(event) = event else {
        return body.give_up("Reins has no such event; write a Trigger with cron, git, image or webhook");
    };
    let is_wider = !source.unread().is_empty();
    if is_wider {
        source.note("not all of it is imported, so the Trigger is suspended; complete it, and remove suspend");
    }
    let is_off = body.get("enabled").text().is_some_and(|enabled| enabled != "true");
    let stages = body.get("stagesToExecute");
    let spec = json!({
        "pipelineRef": {"name": names::object(&pipeline)},
        "inputs": inputs(scope, body, &names::object(&pipeline), &event),
        "inputsFrom": input_set::references(&pipeline, &body.get("inputSetRefs")),
        "stages": stages.at_most(100, stages.items().iter().filter_map(|item| Some(names::part(&item.text()?)))),
        "suspend": is_off || is_wider,
    });
    scope.project.add("Trigger", &name, tidy(merged(spec, event)), body);
}

fn inputs(scope: &mut Scope, body: &Field, pipeline: &str, event: &Value) -> given::Inputs {
    let read = |root: &Field| given::for_run(scope, &root.get("pipeline"), pipeline);
    let mut inputs = body.get("inputYaml").embedded(read).unwrap_or_default();
    // What the pipeline read from the event is an input of it now.
    for (variable, path) in scope.project.asked.get(pipeline).into_iter().flatten() {
        let is_of_pull = event.get("pullRequest").is_some();
        let known = paths::of_trigger(&Vec::from_iter(path.split('.')), is_of_pull);
        let is_offered = |known: &String| {
            is_of_pull || event.get("webhook").is_some() || event.get("image").is_some() && known == "trigger.tag"
        };
        match known.filter(is_offered) {
            _ if inputs.contains_key(variable) => {}
            Some(known) => drop(inputs.insert(variable.clone(), format!("<+{known}>"))),
            None if paths::is_of_event(path) || path.ends_with(".ref") => {
                body.note(format!("its event has no value for the Pipeline's new input {variable}; add one to inputs"));
            }
            None => {}
        }
    }
    inputs
}

fn cron(source: &Field) -> Option<Value> {
    let (spec, field) = (source.get("spec"), source.get("spec.expression"));
    [source.get("type"), spec.get("type")].iter().for_each(Field::skip);
    let text = field.text()?.replace('?', "*");
    let schedule = match Vec::from_iter(text.split_whitespace())[..] {
        ref five @ [_, _, _, _, _] => five.join(" "),
        // Quartz has seconds and a year, and counts Sunday as 1.
        ["0", minute, hour, day, month, weekday] | ["0", minute, hour, day, month, weekday, "*"] => {
            let shifted = |part: &str| match part.trim_end_matches([',', '-']).parse::<u8>() {
                Ok(number @ 1..=7) => {
                    Some(format!("{}{}", number - 1, &part[part.trim_end_matches([',', '-']).len()..]))
                }
                _ => (!part.contains(|c: char| c.is_ascii_digit())).then(|| part.to_owned()),
            };
            let weekday: String = weekday.split_inclusive([',', '-']).map(shifted).collect::<Option<_>>()?;
            [minute, hour, day, month, &weekday].join(" ")
        }
        _ => return None,
    };
    Some(json!({"cron": tidy(json!({"schedule": schedule, "timeZone": spec.first(&["timezone", "timeZone"]).text()}))}))
}

fn image(scope: &mut Scope, source: &Field) -> Option<Value> {
    let (spec, mut owner) = (source.get("spec"), Owner { scope, name: "", variables: Map::new() });
    let image = artifact::image(&mut owner, "", &source.get("type").word(), &spec)?;
    // These say where the tag goes, which the inputs say too.
    [spec.get("tag"), spec.get("version"), source.get("stageIdentifier"), source.get("artifactRef")]
        .iter()
        .for_each(Field::skip);
    let pattern = |condition: &Field| {
        let (value, operator) = (condition.get("value").text()?, condition.get("operator").peek());
        let escaped = regex::escape(&value);
        let pattern = match operator {
            "Regex" => value,
            "Equals" => format!("^{escaped}$"),
            "StartsWith" => format!("^{escaped}"),
            "EndsWith" => format!("{escaped}$"),
            "Contains" => escaped,
            "In" => format!("^({})$", Vec::from_iter(escaped.split(',').map(str::trim)).join("|")),
            _ => return None,
        };
        condition.skip();
        Some(pattern)
    };
    let pattern = spec.get("eventConditions").items().first().and_then(pattern);
    (!has_expression(&image.to_string())).then(|| json!({"image": merged(image, tidy(json!({"tagRegex": pattern})))}))
}

/// Only for a trigger on a pull request's opening and on its commits.
fn pull_request(scope: &mut Scope, source: &Field) -> Option<Value> {
    let (spec, reference) = (source.get("spec.spec"), source.get("spec.spec.connectorRef"));
    if !paths::follows_pull_requests(&scope.body) {
        return None;
    }
    let mut owner = Owner { scope, name: "", variables: Map::new() };
    let (url, connector) = (owner.repository("", &spec), owner.connector("", &reference, "Git")?);
    if has_expression(&url) || has_expression(&connector.to_string()) || url.len() > 2000 {
        return reference.refuse("a Trigger follows one fixed repository; write it out");
    }
    [source.get("type"), source.get("spec.type"), spec.get("actions")].iter().for_each(Field::skip);
    let is_on_target = |condition: &Field| {
        condition.get("key").peek() == "targetBranch" && ["Equals", "In"].contains(&condition.get("operator").peek())
    };
    let branches = spec.get("payloadConditions").items().into_iter().find(is_on_target).map(|condition| {
        condition.skip();
        condition.at_most(20, condition.get("value").word().split(',').map(|name| name.trim().to_owned()))
    });
    Some(json!({
        "pullRequest": tidy(json!({"url": url, "connectorRef": connector, "targetBranches": branches})),
        "concurrency": spec.get("autoAbortPreviousExecutions").flag(false).then_some("Replace"),
    }))
}

fn webhook(scope: &mut Scope, body: &Field, name: &str, source: &Field) -> Value {
    let is_custom = source.get("type").word() == "Custom";
    let spec = source.get(if is_custom { "spec" } else { "spec.spec" });
    if source.get("spec.type").peek() == "Push" {
        source.get("spec.type").skip();
    }
    ["connectorRef", "repoName"].iter().for_each(|key| spec.get(key).skip());
    let secret = body.get("encryptedWebhookSecretIdentifier").text().map_or(name.to_owned(), |id| names::object(&id));
    source.note(format!("create the Secret {secret}, and point the sender's webhook at Reins, for these events only"));

    let mut conditions = Vec::from_iter(spec.get("payloadConditions").items().iter().filter_map(comparison));
    let jexl = spec.get("jexlCondition");
    conditions.extend(values::condition(scope, &jexl).map(|condition| format!("({condition})")));
    let condition = (!conditions.is_empty()).then(|| conditions.join(" && "));
    json!({
        "webhook": tidy(json!({"secretRef": {"name": secret}, "condition": condition})),
        "concurrency": spec.get("autoAbortPreviousExecutions").flag(false).then_some("Replace"),
    })
}

fn comparison(condition: &Field) -> Option<String> {
    let key = condition.get("key").peek().trim_start_matches("<+").trim_end_matches('>');
    let keys = Vec::from_iter(["trigger"].into_iter().chain(key.trim_start_matches("trigger.").split('.')));
    let left = format!("<+{}>", paths::of_trigger(&keys, false)?);
    let value = condition.get("value").text()?;
    let quoted = |text: &str| json!(text.trim()).to_string().replace("<+", "\\<+");
    let list = format!("[{}]", Vec::from_iter(value.split(',').map(quoted)).join(", "));
    let (one, operator) = (quoted(&value), condition.get("operator").peek());
    let text = match operator {
        "Equals" => format!("{left} == {one}"),
        "NotEquals" => format!("{left} != {one}"),
        "In" => format!("{left} =~ {list}"),
        "NotIn" => format!("{left} !~ {list}"),
        "Regex" => format!("{left} =~ {one}"),
        "StartsWith" => format!("{left} =^ {one}"),
        "EndsWith" => format!("{left} =$ {one}"),
        "Contains" => format!("{left}.contains({one})"),
        "DoesNotContain" => format!("!{left}.contains({one})"),
        _ => return None,
    };
    condition.skip();
    Some(text)
}
