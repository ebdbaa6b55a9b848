//! Gets a run its plan: by freezing the definitions, or by reading back what was frozen.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::driver::{Driver, Interrupt};
use super::{linked, now, sleep_until};
use crate::api::{self, Action, Blob, PipelineRunSpec, Reason, RunStatus, StageStatus, Time};
use crate::engine::{self, Cause};
use crate::plan::{self, Definitions, Plan, Request, RunInfo};
use crate::render;
use crate::steps::RunContext;
use crate::store::Subscription;
use crate::store::blob::LoadError;
use crate::workload::Object;

/// GitOps tools apply a run and its definitions in any order.
const REFERENCE_TIME: SignedDuration = SignedDuration::from_mins(10);

pub(super) struct Started {
    pub context: RunContext,
    /// The status to go on from. For a new run it is not stored yet.
    pub status: RunStatus,
    pub halt: Option<Cause>,
}

enum Planned {
    Ready(Arc<Plan>, Vec<StageStatus>),
    NotYet(Cause, Timestamp),
    Never(Cause),
}

pub(super) fn info(run: &Object) -> RunInfo {
    let spec: PipelineRunSpec = api::decode("", run.at("/spec")).unwrap_or_default();
    let parent = spec.parent.map(|parent| (parent.depth.max(1), parent.in_deploy_stage)).unwrap_or_default();
    RunInfo {
        project: run.text("/metadata/namespace").to_owned(),
        pipeline: spec.pipeline_ref.name,
        name: run.name().to_owned(),
        uid: run.text("/metadata/uid").to_owned(),
        created: run.time("/metadata/creationTimestamp").unwrap_or_default(),
        sequence_id: 0,
        triggered_by: spec.triggered_by,
        depth: parent.0,
        in_deploy_stage: parent.1,
        undoes: spec.origin.filter(|origin| origin.action == Action::Rollback).and_then(|origin| origin.run_ref.uid),
    }
}

/// The engine relies on this, and someone may have edited the status.
pub(super) fn fits(plan: &Plan, status: &RunStatus) -> bool {
    plan.stages.len() == status.stages.len()
        && plan.stages.iter().zip(&status.stages).all(|(plan, status)| plan.steps.len() == status.steps.len())
}

impl Driver {
    /// `None` if the run has ended without a plan.
    pub(super) async fn start(&mut self) -> Result<Option<Started>, Interrupt> {
        let status = match api::decode::<Option<RunStatus>>("status", self.run.at("/status")) {
            Ok(status) => status.unwrap_or_default(),
            Err(problem) => return self.refuse(&RunStatus::default(), problem.into()).await,
        };
        if let Some(blob) = status.plan.clone() {
            return self.recall_secrets(self.thaw(&blob, status).await?).await.map(Some);
        }
        if let Some(cause) = self.deletion().or_else(|| status.halt.as_ref().map(Cause::from)) {
            return self.refuse(&status, cause).await;
        }
        let mut subscription = self.subscribe();
        match self.plan(&mut subscription).await? {
            Planned::Ready(plan, stages) => match self.operator.store.freeze(&self.run, &plan).await {
                Ok(blob) => self
                    .recall_secrets(self.started(plan, RunStatus { plan: Some(blob), stages, ..status }, None))
                    .await
                    .map(Some),
                Err(error) if error.is_transient() => Err(error.into()),
                Err(error) => {
                    self.refuse(&status, Cause::new(Reason::PlanLost, format!("the plan cannot be stored: {error}")))
                        .await
                }
            },
            Planned::NotYet(cause, until) => {
                self.wait_unstarted(engine::pending(&status, cause, now()), until).await?;
                Err(Interrupt::Again)
            }
            Planned::Never(cause) => self.refuse(&status, cause).await,
        }
    }

    fn started(&self, plan: Arc<Plan>, status: RunStatus, halt: Option<Cause>) -> Started {
        let context =
            RunContext::new(self.operator.store.clone(), self.operator.discovery.clone(), plan, self.redactor.clone());
        Started { context, status, halt }
    }

    async fn recall_secrets(&self, started: Started) -> Result<Started, Interrupt> {
        let (plan, status) = (started.context.plan.clone(), started.status.clone());
        if !status.stages.is_empty() && plan.mentions("getValue") {
            let recall = move |secrets: &_| render::recall_secrets(&plan, &status, secrets);
            self.operator.store.with_secrets(&self.claims.ticket.project, &self.redactor, recall).await?.ok();
        }
        Ok(started)
    }

    async fn thaw(&self, blob: &Blob, status: RunStatus) -> Result<Started, Interrupt> {
        let lost = match self.operator.store.thaw(&self.run, blob).await {
            Ok(plan) if fits(&plan, &status) => return Ok(self.started(Arc::new(plan), status, None)),
            Ok(_) => "it does not fit the status".to_owned(),
            Err(LoadError::Lost(why)) => why,
            Err(LoadError::Call(error)) => return Err(error.into()),
        };
        let halt = Cause::new(Reason::PlanLost, format!("the frozen plan is lost: {lost}; create a new run"));
        Ok(self.started(Arc::new(Plan::salvage(info(&self.run), &status)), status, Some(halt)))
    }

    async fn wait_unstarted(&mut self, status: RunStatus, until: Timestamp) -> Result<(), Interrupt> {
        self.claims.arrived();
        self.persist(status.clone()).await?;
        if self.letter.is_none() {
            tokio::select! {
                letter = self.inbox.recv() => self.letter = letter,
                () = self.claims.changed.notified() => {}
                () = self.poke.notified() => {}
                () = sleep_until(Some(until)) => {}
            }
        }
        if let Some((command, _)) = &self.letter {
            let (status, verdict) = engine::judge_unstarted(&status, command, now());
            self.persist(status).await?;
            self.answer(Some(verdict));
        }
        Ok(())
    }

    async fn refuse(&mut self, status: &RunStatus, cause: Cause) -> Result<Option<Started>, Interrupt> {
        let cause = Cause { message: self.redactor.redact(&cause.message), ..cause };
        self.persist(engine::refuse(status, cause, now())).await.map(|()| None)
    }

    async fn plan(&self, subscription: &mut Subscription) -> Result<Planned, Interrupt> {
        let spec: PipelineRunSpec = match api::decode("spec", self.run.at("/spec")) {
            Ok(spec) => spec,
            Err(problem) => return Ok(Planned::Never(problem.into())),
        };
        if let Some(time) = spec.start_at.filter(|time| *time > now()) {
            return Ok(Planned::NotYet(Cause::new(Reason::Scheduled, format!("scheduled for {time:.0}")), time));
        }
        if let Some(origin) = &spec.origin {
            match linked::inherit(&self.operator.store, &self.run, origin).await? {
                Ok(Some((plan, stages))) => return Ok(Planned::Ready(Arc::new(plan), stages)),
                Ok(None) => {}
                Err(cause) => return Ok(Planned::Never(cause)),
            }
        }
        self.plan_anew(spec, subscription).await
    }

    /// Plans and renders all stages, so that a mistake in any of them stops the run before its first write.
    async fn plan_anew(&self, spec: PipelineRunSpec, subscription: &mut Subscription) -> Result<Planned, Interrupt> {
        let (store, run) = (&self.operator.store, info(&self.run));
        let (project, give_up) =
            (run.project.clone(), Time::after(run.created.max(spec.start_at.unwrap_or_default()), REFERENCE_TIME));
        let input_sets = spec.inputs_from.into_iter().map(|set| set.config_map_ref.name).collect();
        let request = Request { run, inputs: Some(spec.inputs), input_sets, stages: spec.stages };
        let build = move |definitions: &Definitions| plan::build(&request, definitions);
        let mut plan = match store.with_definitions(&project, subscription, Definitions::default(), build).await? {
            Ok(plan) => plan,
            Err(plan::Error::Missing(problem)) => {
                let cause = Cause::new(Reason::MissingReference, problem.to_string());
                return Ok(if now() < give_up { Planned::NotYet(cause, give_up) } else { Planned::Never(cause) });
            }
            Err(plan::Error::Invalid(problem)) => return Ok(Planned::Never(problem.into())),
            Err(plan::Error::Fetch(_)) => return Err(Interrupt::Again),
        };
        // Counting costs a write to the Pipeline, so only runs that use the number pay it.
        if plan.mentions("sequenceId") {
            plan.run.sequence_id = store.next_sequence_id(&project, &plan.run.pipeline).await?;
        }
        let plan = Arc::new(plan);
        let checked = plan.clone();
        let rendered = store
            .with_secrets(&project, &self.redactor, move |secrets| {
                render::check_plan(&checked, &secrets.before_gates())
            })
            .await?;
        Ok(rendered.map_or_else(
            |error| Planned::Never(error.into_problem("spec").into()),
            |()| Planned::Ready(plan, Vec::new()),
        ))
    }
}
