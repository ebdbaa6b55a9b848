//! `reins rollback SERVICE -e ENVIRONMENT`

use std::collections::BTreeSet;
use std::sync::Arc;

use clap::Args;
use jiff::Timestamp;

use super::follow::Follower;
use super::launch::Launch;
use super::question::{comparison, confirm, gate_notes};
use super::session::{Globals, Session};
use super::{Outcome, Stop, output, project};
use crate::api::{
    self, DeploymentOutcome, DeploymentRecord, Environment, Metadata, PipelineRun, PipelineRunSpec, RecordSpec,
    RecordStatus, RecordedRevision, Rollback,
};
use crate::client::ProjectClient;
use crate::deploy;
use crate::engine::record::unpinned;
use crate::plan::{self, Request, RunInfo, TargetKey};
use crate::workload::history;

#[derive(Args)]
pub struct GoBack {
    /// The Environment in which the Service goes back
    #[arg(short, long, value_name = "NAME", conflicts_with = "target")]
    pub environment: Option<String>,
    /// The revision to go to, as history shows it. The default is the version before the live one
    #[arg(long, value_name = "REVISION", value_parser = clap::value_parser!(u32).range(1..))]
    to: Option<u32>,
    /// The infrastructure, if the Service runs in several of the Environment's
    #[arg(long, value_name = "NAME")]
    infrastructure: Option<String>,
    #[command(flatten)]
    launch: Launch,
}

/// What the person should know before they agree.
fn warnings(program: &str, record: &RecordStatus, to: &RecordedRevision) -> Vec<String> {
    let mut all = Vec::new();
    if let Some(entry) = record.half_deployed().filter(|entry| entry.outcome != DeploymentOutcome::InProgress) {
        all.push(format!("Run {} has failed here since the last revision, and was not undone.", entry.run));
    }
    if let Some(run) = record.in_progress().map(|entry| &entry.run) {
        all.push(format!(
            "Run {run} is deploying here. The rollback waits for it, and is cancelled if that changes the live revision.\n\
             To stop and undo that run instead: {program} cancel {run}"
        ));
    }
    if let Some(state @ ("Drifted" | "Drifted,Unhealthy" | "Modified")) = record.state() {
        let only = format!("To get revision {0} itself again, use --to {0}.", record.revision);
        all.push(format!("The target is {state}, so FROM is not quite what runs; {program} diff shows why. {only}"));
    }
    all.extend(unpinned(to));
    all
}

/// What would change in the cluster. It takes a deployer's rights, which a runner does not have.
async fn diff(session: &Session, spec: &PipelineRunSpec) -> Outcome<String> {
    let client = Arc::new(ProjectClient::personal(Some(session.config.clone()), Vec::new())?);
    let request = Request::of(RunInfo::any(&session.namespace, ""), spec.clone());
    let build = move |definitions: &plan::Definitions| plan::build(&request, definitions);
    let plan = project::resolve(&client, &session.namespace, build).await??;
    Ok(deploy::diff_offline(project::fetch(client, plan, &[], None).await?, 0).await?)
}

/// Waits for the run's first step, and prints what that has found.
async fn show_diff_of(session: &Session, run: PipelineRun) -> Outcome<PipelineRun> {
    let mut changes = Follower::of(session, run);
    loop {
        let first = changes.object.status_or_default().stages.first().and_then(|stage| stage.steps.first());
        if let Some(diff) = first.and_then(|step| step.outputs.get("diff")) {
            output::say(diff);
        }
        if changes.object.is_finished() || first.is_some_and(|step| step.phase.is_finished()) {
            return Ok(changes.object);
        }
        changes.next().await?;
    }
}

/// For a name that is no run's, but may be a Service's.
pub async fn ask_for_environment(session: &Session, name: &str) -> Option<Stop> {
    let records = session.records(Some(name), None).await.ok()?;
    let environments = BTreeSet::from_iter(records.iter().map(|record| &record.spec.environment));
    Some(Stop(match environments.is_empty() {
        true => format!("{name} is a Service, and has not been deployed, so there is nothing to roll back"),
        false => format!("{name} is a Service; add -e with the Environment to go back in: {}", api::list(environments)),
    }))
}

impl GoBack {
    /// Whether a flag is given that only this form of the command has.
    pub fn has_flags(&self) -> bool {
        self.to.is_some() || self.infrastructure.is_some() || self.launch.is_set()
    }

    /// The one infrastructure that is meant, and its record.
    fn pick(
        &self,
        service: &str,
        environment: &Environment,
        records: &[DeploymentRecord],
    ) -> Outcome<(String, RecordStatus)> {
        let (name, sites) = (environment.name(), &environment.spec.infrastructures);
        if let Some(wanted) =
            self.infrastructure.as_ref().filter(|wanted| sites.iter().all(|site| site.name != **wanted))
        {
            let advice = api::choices(wanted, sites.iter().map(|site| &site.name));
            return Err(Stop(format!("Environment {name} has no infrastructure {wanted}; {advice}")));
        }
        let mut meant = sites.iter().filter(|site| self.infrastructure.as_ref().is_none_or(|name| *name == site.name));
        if meant.all(|site| !site.hosts.is_empty()) {
            let remedy = "roll back the run that deployed there, or run the Pipeline with the earlier version";
            return Err(Stop(format!("Reins stores no version on the hosts of {name}; {remedy}")));
        }
        let record_of = |site: &api::Infrastructure| {
            let key = TargetKey::of_record("", &RecordSpec::of(service, name, site));
            let record = records.iter().find(|record| TargetKey::of_record("", &record.spec) == key)?;
            Some((site.name.clone(), record.status.clone().filter(|status| !status.revisions.is_empty())?))
        };
        let mut deployed = Vec::from_iter(sites.iter().filter(|site| site.hosts.is_empty()).filter_map(record_of));
        let names = api::list(deployed.iter().map(|(site, _)| site));
        deployed.retain(|(site, _)| self.infrastructure.as_ref().is_none_or(|wanted| wanted == site));
        let message = match (deployed.pop(), &self.infrastructure) {
            (Some((_, only)), _) if deployed.is_empty() && only.is_through_git() => {
                let run = only.current().map_or("RUN", |live| &live.run);
                format!("{service} in {name} is deployed through Git; revert its commit with: reins rollback {run}")
            }
            (Some(only), _) if deployed.is_empty() => return Ok(only),
            (Some(_), _) => format!(
                "{service} runs in several infrastructures of {name}; add --infrastructure with one of: {names}"
            ),
            (None, Some(site)) if !names.is_empty() => {
                format!("{service} has no revision in {name}/{site}; use one of: {names}")
            }
            (None, _) => format!("{service} has no revision in {name}, so there is nothing to go back to"),
        };
        Err(Stop(message))
    }

    pub async fn run(mut self, globals: &Globals, service: String, reason: Option<String>, yes: bool) -> Outcome {
        let (session, environment) = (globals.connect().await?, self.environment.clone().unwrap_or_default());
        self.launch.annotate("reason", reason);
        // What the flags leave open is as the first job has found it.
        let wanted = |existing: &PipelineRunSpec| {
            let found = existing.rollback.clone().unwrap_or_default();
            let rollback = Rollback {
                service: service.clone(),
                environment: environment.clone(),
                infrastructure: self.infrastructure.clone().or(found.infrastructure),
                to_revision: self.to.or(found.to_revision),
                from_revision: found.from_revision,
            };
            PipelineRunSpec { rollback: Some(rollback), ..PipelineRunSpec::default() }
        };
        if let Some(run) = self.launch.attach(&session, &wanted).await? {
            return self.launch.finish(&session, run, globals).await;
        }
        let records = session.records(Some(&service), Some(&environment)).await?;
        let place: Environment = super::session::readable(session.find(&environment).await?)?;
        let (infrastructure, record) = self.pick(&service, &place, &records)?;
        let target = format!("{service} in {environment}/{infrastructure}");
        let chosen = history::choose_recorded(&record, self.to.map(u64::from));
        let to = chosen.map_err(|why| format!("{target}: {why}"))?;

        let mut spec = wanted(&PipelineRunSpec::default());
        if let Some(rollback) = &mut spec.rollback {
            rollback.infrastructure = Some(infrastructure);
            rollback.to_revision.get_or_insert(to.revision.try_into().unwrap_or(u32::MAX));
            rollback.from_revision = Some(record.revision.try_into().unwrap_or(u32::MAX));
        }
        // Standard output is for programs then.
        let is_quiet = globals.output.is_some() || self.launch.detach;
        let tell = if is_quiet { output::note } else { output::say };
        tell(&format!(
            "Roll back {target}\n\n{}\n",
            comparison(["FROM", "TO"], record.current(), to, Timestamp::now())
        ));
        let changes = diff(&session, &spec).await.ok();
        match changes.as_deref() {
            Some("") => tell("No object would change."),
            Some(text) => tell(&format!("{text}\n")),
            None => {}
        }
        let undo = format!(
            "\nNo freeze holds up the undo of the last run that deployed here: {} rollback RUN",
            session.command
        );
        let notes = [warnings(&session.command, &record, to), gate_notes(&service, &place, &undo)];
        notes.iter().flatten().for_each(|note| tell(note));
        confirm(yes, "rolled back")?;
        let mut run = self.launch.create(&session, spec, &wanted).await?;
        if changes.is_none() && !is_quiet {
            output::say(&format!("Started run {}.", run.name()));
            run = show_diff_of(&session, run).await?;
        }
        self.launch.finish(&session, run, globals).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::typed;

    #[test]
    fn the_question_shows_both_versions_and_the_inputs_that_differ() {
        let from = typed(
            "{revision: 4, restores: 2, artifacts: {primary: 'web:2'}, commit: abc, run: b, time: '1970-01-01T00:59:00Z',
              inputs: {tag: '2', size: s}, withheldInputs: [key]}",
        );
        let to = typed(
            "{revision: 1, artifacts: {primary: 'web:1'}, commit: abc, run: a, inputs: {tag: '1', size: s},
              digests: {'web:1': 'sha256:0123456789abcdef'}}",
        );
        let expected = [
            "           FROM             TO",
            "revision   4 (restores 2)   1",
            "images     web:2            web:1",
            "digests    -                web:1@0123456789ab",
            "commit     abc              abc",
            "key        (not recorded)   -",
            "tag        2                1",
            "deployed   1m ago           1h ago",
            "run        b                a",
        ];
        assert_eq!(
            Vec::from_iter(comparison(["FROM", "TO"], Some(&from), &to, Timestamp::from_second(3600).unwrap()).lines()),
            expected
        );
        assert_eq!(warnings("reins", &RecordStatus::default(), &to), [""; 0]);
        assert!(warnings("reins", &RecordStatus::default(), &from)[0].contains("digest for web:2"));
    }
}
