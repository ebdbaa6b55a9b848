//! What each kind of step does.

use serde_json::{Map, Value, json};

use super::document::Field;
use super::scope::{Converted, Scope};
use super::values::{self, merged, tidy};
use super::{approval, custom, delegates, gitops, hosts, notifications, script, slack, terraform};
use crate::expr::has_expression;
use crate::expr::input::DECLARATION;

pub const UNKNOWN: &str = "Reins has no such kind";
const NO_WORKLOAD: &str = "it names no workload";

pub fn convert(scope: &mut Scope, kind: &str, spec: &Field) -> Converted {
    let (key, fields) = match kind {
        "ShellScript" | "Run" | "Container" => ("script", script::convert(scope, kind, spec)?),
        "Command" => ("script", hosts::command::convert(scope, spec)?),
        "TerraformApply" | "TerraformDestroy" => ("template", terraform::convert(scope, kind, spec)?),
        "GitClone" => return Err("a script's files take only a fixed repository, in the folder that it starts in"),
        "TerraformPlan" => return Err(terraform::why_not(spec)),
        script::FETCH => ("template", custom::fetch_step(scope, spec)?),
        "SlackNotify" => ("http", slack::convert(scope, spec)?),
        "Email" => ("email", email(scope, spec)?),
        "GitOpsUpdateReleaseRepo" if scope.may_deploy => {
            let fields = gitops::update(scope, spec)?;
            delegates::accept(spec);
            return Ok(json!({"gitUpdate": fields}));
        }
        "Http" => ("http", http(scope, spec)?),
        "HarnessApproval" => ("approval", approval::convert(scope, spec)),
        "Verify" => ("verify", verify(scope, spec)),
        "Barrier" => ("barrier", barrier(scope, spec)?),
        "Wait" => {
            let duration = values::duration(scope, &spec.get("duration")).ok_or("it has no duration")?;
            ("wait", json!({"duration": duration}))
        }
        _ if !scope.may_deploy && kind.starts_with("K8s") => return Err("its stage does not deploy"),
        _ if !scope.may_deploy => return Err(UNKNOWN),
        _ => on_target(scope, kind, spec).inspect(|_| command_flags(&spec.get("commandFlags")))?,
    };
    spec.enter();
    delegates::accept(spec);
    Ok(json!({key: tidy(fields)}))
}

fn barrier(scope: &mut Scope, spec: &Field) -> Converted {
    if spec.is_within("rollbackSteps") {
        return Err("a rollback waits at no barrier");
    }
    let name =
        values::text(scope, &spec.get("barrierRef")).filter(|name| !name.is_empty()).ok_or("it names no barrier")?;
    Ok(json!({"name": if has_expression(&name) { name } else { super::names::part(&name) }}))
}

/// Reins applies on the server's side and takes over conflicting fields, so those flags ask for nothing more.
fn command_flags(list: &Field) {
    for item in list.items() {
        let (command, flags) = (item.get("commandType").word(), item.get("flag").word());
        let is_implied = |flag: &&str| {
            command == "Apply" && ["--server-side", "--force-conflicts"].contains(&flag.trim_end_matches("=true"))
        };
        let others = Vec::from_iter(flags.split_whitespace().filter(|flag| !is_implied(flag))).join(" ");
        if !others.is_empty() {
            item.note(format!(
                "Reins takes no flags for kubectl or Helm, so {others} is left out; check that you can do without it"
            ));
        }
    }
}

fn on_target(scope: &mut Scope, kind: &str, spec: &Field) -> Result<(&'static str, Value), &'static str> {
    let flag = |key: &str| spec.get(key).flag(false);
    let deploy = || json!({"prune": flag("pruningEnabled"), "skipDryRun": flag("skipDryRun")});
    // An undo restores the stored revision whole, and these steps have no dry run to skip.
    let plain = |key| {
        spec.get("pruningEnabled").skip();
        spec.get("skipDryRun").skip();
        (key, json!({}))
    };
    // Reins always upgrades a release whose last revision has failed.
    spec.get("ignoreReleaseHistFailStatus").skip();
    if ["HelmCanaryDeploy", "HelmBGDeploy"].contains(&kind) {
        spec.note("a Helm release has no canary and no colors; set the Service's renderer to Helm");
    }
    Ok(match kind {
        "K8sRollingDeploy" | "HelmDeploy" => ("rollingDeploy", deploy()),
        "K8sRollingRollback" | "HelmRollback" => plain("rollingRollback"),
        "K8sCanaryDeploy" | "HelmCanaryDeploy" => {
            ("canaryDeploy", merged(size(scope, spec, 1, 100)?, json!({"skipDryRun": flag("skipDryRun")})))
        }
        "K8sCanaryDelete" | "HelmCanaryDelete" => plain("canaryDelete"),
        "K8sBlueGreenDeploy" | "HelmBGDeploy" => {
            ("blueGreenDeploy", merged(deploy(), json!({"skipIfUnchanged": flag("skipUnchangedManifest")})))
        }
        "K8sBGSwapServices" | "HelmBlueGreenSwapStep" => plain("blueGreenSwap"),
        "K8sBlueGreenStageScaleDown" => plain("blueGreenScaleDown"),
        "K8sDryRun" => plain("dryRun"),
        "K8sDiff" => plain("diff"),
        "K8sTrafficRouting" => ("trafficShift", traffic(scope, spec).ok_or("it is not one split of stable and new")?),
        "K8sApply" => {
            let paths = some(values::texts(scope, &spec.get("filePaths"), 50, values::path), "it names no files")?;
            ("apply", json!({"paths": paths, "skipSteadyState": flag("skipSteadyStateCheck")}))
        }
        "K8sScale" => {
            let workload = values::text(scope, &spec.get("workload")).ok_or(NO_WORKLOAD)?;
            ("scale", merged(size(scope, spec, 0, 10_000)?, json!({"workload": workload})))
        }
        "K8sPatch" => ("patch", patch(scope, spec)?),
        "K8sDelete" => ("delete", delete(scope, &spec.get("deleteResources"))?),
        "K8sRollout" if spec.get("command").word() == "restart" => {
            spec.get("resources.type").skip();
            match values::texts(scope, &spec.get("resources.spec.resourceNames"), 100, str::to_owned).as_slice() {
                [workload] => ("restart", json!({"workload": workload})),
                _ => return Err("restart takes one workload, by name"),
            }
        }
        "K8sRollout" => return Err("of the rollout commands, Reins has only restart"),
        _ => return Err(UNKNOWN),
    })
}

fn some(list: Vec<String>, why: &'static str) -> Result<Vec<String>, &'static str> {
    if list.is_empty() { Err(why) } else { Ok(list) }
}

fn size(scope: &mut Scope, spec: &Field, least: i64, most_percent: i64) -> Converted {
    let selection = spec.get("instanceSelection");
    if values::is_input(selection.peek()) {
        selection.give_up("the input is now a count of pods; write percentage in its place if you want that");
        return Ok(json!({"count": DECLARATION}));
    }
    let is_share = selection.get("type").word() == "Percentage" || selection.get("spec.count").is_empty();
    let (key, most) = if is_share { ("percentage", most_percent) } else { ("count", 10_000) };
    let size = values::count(scope, &selection.first(&[&format!("spec.{key}"), key]), least..=most);
    Ok(json!({key: size.ok_or("it has no valid number of pods")?}))
}

fn traffic(scope: &mut Scope, spec: &Field) -> Option<Value> {
    let routes = spec.first(&["trafficRouting.spec.routes", "trafficRouting.routes"]).items();
    let [route] = routes.as_slice() else { return None };
    let destinations =
        Vec::from_iter(route.get("route.destinations").items().iter().map(|item| item.get("destination")));
    let is_new = |to: &Field| {
        let host = to.get("host").peek();
        host.contains("canary") || ["stage", "stageService>"].iter().any(|end| host.ends_with(end))
    };
    let (new, old): (Vec<_>, Vec<_>) = destinations.into_iter().partition(is_new);
    let ([new], [old], true) = (new.as_slice(), old.as_slice(), route.get("route.rules").is_empty()) else {
        return None;
    };
    let weights = [new, old].map(|to| values::count(scope, &to.get("weight"), 0..=1_000_000));
    let [Some(own), other] = weights else { return None };
    let percentage = match (own.as_i64(), other.and_then(|other| other.as_i64())) {
        (Some(own), Some(other)) => (own * 100).checked_div(own + other)?.into(),
        (Some(101..), None) => return None,
        _ => own,
    };
    spec.give_up("only the new version's share is imported; write the route, and name it in the Service's traffic");
    Some(json!({"percentage": percentage}))
}

fn patch(scope: &mut Scope, spec: &Field) -> Converted {
    let workload = values::text(scope, &spec.get("workload")).ok_or(NO_WORKLOAD)?;
    spec.get("source.type").skip();
    let content = values::text(scope, &spec.get("source.spec.content")).ok_or("its patch is not inline")?;
    let kind = match spec.get("mergeStrategyType").word().to_lowercase().as_str() {
        "" | "strategic" => None,
        "merge" => Some("Merge"),
        "json" => Some("Json"),
        _ => return Err("its type of patch is not fixed"),
    };
    Ok(json!({"workload": workload, "patch": content, "type": kind}))
}

fn delete(scope: &mut Scope, field: &Field) -> Converted {
    let nothing = "it names nothing to delete";
    let mut list = |key: &str, limit, naming| some(values::texts(scope, &field.get(key), limit, naming), nothing);
    match field.get("type").word().as_str() {
        "ResourceName" => Ok(json!({"resources": list("spec.resourceNames", 100, str::to_owned)?})),
        "ManifestPath" => Ok(json!({"paths": list("spec.manifestPaths", 50, values::path)?})),
        "ReleaseName" => Ok(json!({"release": true, "deleteNamespace": field.get("spec.deleteNamespace").flag(false)})),
        _ => Err(nothing),
    }
}

fn email(scope: &mut Scope, spec: &Field) -> Converted {
    let subject = values::text(scope, &spec.get("subject")).ok_or("it has no subject")?;
    let to = values::text(scope, &spec.get("to")).ok_or("it names no address")?;
    let body = spec.get("body");
    if body.peek().contains("</") {
        body.note("an email is now plain text; take the HTML out");
    }
    Ok(json!({
        "connectorRef": notifications::mail_connector(scope, spec),
        "to": [to],
        "cc": Vec::from_iter(values::text(scope, &spec.get("cc"))),
        "subject": subject,
        "body": values::text(scope, &body),
    }))
}

fn http(scope: &mut Scope, spec: &Field) -> Converted {
    let url = values::text(scope, &spec.get("url")).ok_or("it has no URL")?;
    let outputs: Map<_, _> = values::text_variables(scope, &spec.get("outputVariables"));
    if spec.get("outputVariables").items().iter().any(|output| output.get("type").peek() == "Secret") {
        return Err("outputs show in status, and one of its outputs is secret");
    }
    delegates::matter_to(spec);
    Ok(json!({
        "url": url,
        "method": values::text(scope, &spec.get("method")),
        "headers": values::text_variables(scope, &spec.get("headers")),
        "body": values::text(scope, &spec.get("requestBody")),
        "assertion": values::condition(scope, &spec.get("assertion")),
        "outputs": outputs,
    }))
}

/// The query has no data, so the step cannot pass until someone has written one.
fn verify(scope: &mut Scope, spec: &Field) -> Value {
    let duration = values::duration(scope, &spec.first(&["spec.duration", "duration"]));
    spec.give_up("Harness keeps the queries elsewhere; create the Connector metrics, and write the step's metrics");
    json!({
        "connectorRef": {"name": "metrics"},
        "duration": duration.as_deref().unwrap_or("10m"),
        "metrics": [{"name": "errors", "query": "write_the_query_here", "failAbove": 0}],
    })
}
