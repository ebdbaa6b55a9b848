//! `pipeline`: makes a nested run, and ends as that does.

use serde::{Deserialize, Serialize};

use crate::api::{self, ChildRun, Metadata, Parent, Phase, PipelineRun, PipelineRunSpec, Reason};
use crate::deploy::{Poll, Progress, Step, StepContext};
use crate::error::{Failure, Result, bail};
use crate::plan;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// The nested run's, once it is made. Without it, a restart could not tell a deleted run from one to make.
    uid: String,
}

impl ChildRun {
    async fn create(&self, cx: &StepContext) -> Result<PipelineRun> {
        let run = &cx.run.plan.run;
        let (pipeline, inputs) = cx.evaluate(|_, evaluator| plan::child_request(evaluator, &cx.field_path(), self))?;
        let in_deploy_stage = run.in_deploy_stage || cx.stage().target.is_some();
        let (name, uid) = (run.name.clone(), run.uid.clone());
        let parent = Parent { name, uid, rank: cx.rank().to_owned(), depth: run.depth + 1, in_deploy_stage };
        let spec = PipelineRunSpec {
            inputs,
            inputs_from: self.inputs_from.clone(),
            triggered_by: run.triggered_by.clone(),
            parent: Some(parent),
            release: run.release.clone().map(|release| api::ReleaseRef { lifecycle: false, ..release }),
            ..PipelineRunSpec::of(&pipeline)
        };
        Ok(cx.create_nested_run(spec).await?)
    }

    async fn look(&self, cx: &mut StepContext) -> Result<Option<PipelineRun>> {
        let child = cx.nested_run().await?;
        let status = child.as_ref().and_then(|child| child.status.clone()).unwrap_or_default();
        // A run that has rolled back or was cancelled is as its own Pipeline wants it left.
        let stands = |stage: &api::StageStatus| {
            stage.phase == status.phase && stage.steps.iter().any(|step| step.wrote || step.needs_undo)
        };
        cx.leaves_changes =
            matches!(status.phase, Phase::Succeeded | Phase::Failed) && status.stages.iter().any(stands);
        Ok(child)
    }
}

impl Step for ChildRun {
    type Context = StepContext;
    type State = State;
    type Memory = ();

    async fn poll(&self, cx: &mut StepContext, state: &State, _: &mut ()) -> Poll<State> {
        if state.uid.is_empty() {
            return Ok(Progress::Save(State { uid: self.create(cx).await?.uid().to_owned() }));
        }
        let name = cx.nested_run_name();
        let Some(child) = self.look(cx).await?.filter(|child| child.uid() == state.uid) else {
            bail!(Reason::UserMarkedFailure, "run {name} was deleted");
        };
        cx.details.run.clone_from(&name);
        let status = child.status_or_default();
        let message = format!("run {name}: {}", status.message);
        match (status.phase, status.reason.unwrap_or(Reason::Unknown)) {
            (Phase::Succeeded, _) => Ok(Progress::done(format!("run {name} succeeded")).with_output("run", name)),
            (Phase::Waiting, _) => Ok(Progress::Hold(message)),
            (phase, _) if !phase.is_finished() => Ok(Progress::wait(message, None)),
            (_, reason) if reason.cancels() && reason != Reason::Superseded => {
                Err(Failure::new(Reason::UserMarkedFailure, message))
            }
            (_, reason) => Err(Failure::new(reason, message)),
        }
    }

    async fn stop(&self, cx: &mut StepContext, _: &State) -> Result<()> {
        while let Some(child) = self.look(cx).await? {
            cx.details.run = child.name().to_owned();
            if child.is_finished() {
                break;
            }
            cx.cancel_nested_run(&child).await?;
            cx.wake.notified().await;
        }
        Ok(())
    }
}
