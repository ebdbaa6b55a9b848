//! `pipeline`: makes a nested run, and ends as that does.

use std::sync::Arc;

use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::{Cx, Poll, Progress, Step};
use crate::api::{self, LiteralRef, Metadata, Parent, Phase, PipelineRun, PipelineRunSpec, Reason, labels, names};
use crate::client::Subscription;
use crate::error::Failure;
use crate::plan::{self, Kind, Reference};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// The nested run's, once it is made. Without it, a restart could not tell a deleted run from one to make.
    uid: String,
}

pub struct Pipeline {
    spec: api::ChildRun,
    subscription: Option<Subscription>,
    leaves_changes: bool,
}

fn child_name(cx: &Cx) -> String {
    names::with_suffix(&cx.run.plan.run.name, &cx.attempt_id()[..8], names::LABEL)
}

impl Pipeline {
    pub fn new(spec: api::ChildRun) -> Self {
        Self { spec, subscription: None, leaves_changes: false }
    }

    async fn create(&self, cx: &Cx) -> Result<PipelineRun, Failure> {
        let (run, name) = (&cx.run.plan.run, child_name(cx));
        let (pipeline, inputs) = cx.evaluate(|_, evaluator| plan::child_request(evaluator, &cx.place(), &self.spec))?;
        let in_deploy_stage = run.in_deploy_stage || cx.stage().target.is_some();
        let parent = Parent {
            name: run.name.clone(),
            uid: run.uid.clone(),
            rank: cx.rank().to_owned(),
            depth: run.depth + 1,
            in_deploy_stage,
        };
        let spec = PipelineRunSpec {
            pipeline_ref: LiteralRef { name: pipeline },
            inputs,
            triggered_by: run.triggered_by.clone(),
            parent: Some(parent),
            release: run.release.clone().map(|release| api::ReleaseRef { lifecycle: false, ..release }),
            ..PipelineRunSpec::default()
        };
        let owner_references = Some(vec![api::owner_reference::<PipelineRun>(&run.name, &run.uid, true)]);
        let metadata = ObjectMeta { owner_references, ..api::labeled(&name, labels::PARENT, &run.name) };
        Ok(cx.run.client.create_run(&run.project, metadata, spec).await?)
    }

    /// The nested run. From the first look on, the step is woken when it changes.
    async fn look(&mut self, cx: &Cx) -> Result<Option<PipelineRun>, Failure> {
        let (run, name) = (&cx.run.plan.run, child_name(cx));
        self.subscription.get_or_insert_with(|| {
            let wake = cx.wake.clone();
            let mut subscription = cx.run.client.subscriptions.subscribe(Arc::new(move || wake.notify_one()));
            subscription.add(&run.project, &Reference::new(Kind::PipelineRun, &name));
            subscription
        });
        let child = cx.run.client.get_run(&run.project, &name).await?;
        let child = child.filter(|child| child.spec.parent.as_ref().is_some_and(|parent| parent.uid == run.uid));
        let status = child.as_ref().and_then(|child| child.status.clone()).unwrap_or_default();
        // A run that has rolled back or was cancelled is as its own Pipeline wants it left.
        let stands =
            |stage: &api::StageStatus| stage.phase == status.phase && stage.steps.iter().any(|step| step.wrote);
        self.leaves_changes =
            matches!(status.phase, Phase::Succeeded | Phase::Failed) && status.stages.iter().any(stands);
        Ok(child)
    }
}

impl Step for Pipeline {
    type State = State;

    async fn poll(&mut self, cx: &mut Cx, state: &State) -> Poll<State> {
        if state.uid.is_empty() {
            return Ok(Progress::Save(State { uid: self.create(cx).await?.uid().to_owned() }));
        }
        let name = child_name(cx);
        let Some(child) = self.look(cx).await?.filter(|child| child.uid() == state.uid) else {
            return Err(Failure::new(Reason::UserMarkedFailure, format!("run {name} was deleted")));
        };
        cx.details.run.clone_from(&name);
        let status = child.status_or_default();
        let message = format!("run {name}: {}", status.message);
        match (status.phase, status.reason.unwrap_or(Reason::Unknown)) {
            (Phase::Succeeded, _) => Ok(Progress::Done {
                message: format!("run {name} succeeded"),
                outputs: [("run".to_owned(), name)].into(),
            }),
            (Phase::Waiting, _) => Ok(Progress::Hold(message)),
            (phase, _) if !phase.is_finished() => Ok(Progress::Wait { message, until: None }),
            (_, reason) if reason.cancels() && reason != Reason::Superseded => {
                Err(Failure::new(Reason::UserMarkedFailure, message))
            }
            (_, reason) => Err(Failure::new(reason, message)),
        }
    }

    fn leaves_changes(&self) -> bool {
        self.leaves_changes
    }

    async fn stop(&mut self, cx: &mut Cx, _: &State) -> Result<(), Failure> {
        while let Some(child) = self.look(cx).await? {
            cx.details.run = child.name().to_owned();
            if child.is_finished() {
                break;
            }
            cx.run
                .client
                .cancel_run(&child, cx.rank(), format!("cancelled by its parent, run {}", cx.run.plan.run.name))
                .await?;
            cx.wake.notified().await;
        }
        Ok(())
    }
}
