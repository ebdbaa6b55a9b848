//! Gets a run its plan: by freezing the definitions, or by reading back what was frozen.

use std::sync::Arc;

use jiff::SignedDuration;
use tokio::sync::Notify;

use super::driver::{Driver, Interrupt};
use super::{now, sleep_until};
use crate::api::{self, PipelineRunSpec, Reason, RunStatus, Time};
use crate::engine::{self, Cause};
use crate::plan::{self, Definitions, Plan, Request, RunInfo};
use crate::render;
use crate::store::Subscription;
use crate::store::blob::LoadError;
use crate::workload::Object;

/// GitOps tools apply a run and its definitions in any order.
const REFERENCE_TIME: SignedDuration = SignedDuration::from_mins(10);

pub(super) struct Started {
    pub plan: Arc<Plan>,
    /// The status to go on from. For a new run it is not stored yet.
    pub status: RunStatus,
    pub halt: Option<Cause>,
}

enum Refusal {
    NotYet(Cause),
    Never(Cause),
}

fn info(run: &Object) -> RunInfo {
    RunInfo {
        project: run.text("/metadata/namespace").to_owned(),
        pipeline: run.text("/spec/pipelineRef/name").to_owned(),
        name: run.name().to_owned(),
        uid: run.text("/metadata/uid").to_owned(),
        created: run.time("/metadata/creationTimestamp").unwrap_or_default(),
        sequence_id: 0,
    }
}

impl Driver {
    /// `None` if the run has ended without a plan.
    pub(super) async fn start(&mut self) -> Result<Option<Started>, Interrupt> {
        let status = match api::decode::<Option<RunStatus>>("status", self.run.at("/status")) {
            Ok(status) => status.unwrap_or_default(),
            Err(problem) => return self.refuse(&RunStatus::default(), problem.into()).await,
        };
        if let Some(blob) = &status.plan {
            let lost = match self.operator.store.thaw(&self.run, blob).await {
                Ok(plan) if fits(&plan, &status) => {
                    return Ok(Some(Started { plan: Arc::new(plan), status, halt: None }));
                }
                Ok(_) => "it does not fit the status".to_owned(),
                Err(LoadError::Lost(why)) => why,
                Err(LoadError::Call(error)) => return Err(error.into()),
            };
            let halt = Cause::new(Reason::PlanLost, format!("the frozen plan is lost: {lost}; create a new run"));
            return Ok(Some(Started {
                plan: Arc::new(Plan::salvage(info(&self.run), &status)),
                status,
                halt: Some(halt),
            }));
        }
        if let Some(cause) = self.deletion() {
            return self.refuse(&status, cause).await;
        }

        let changed = Arc::new(Notify::new());
        let wake = changed.clone();
        let mut subscription = self.operator.store.changes.subscribe(move || wake.notify_one());
        let give_up = Time::after(info(&self.run).created, REFERENCE_TIME);
        match self.plan(&mut subscription).await? {
            Ok(plan) => match self.operator.store.freeze(&self.run, &plan).await {
                Ok(blob) => Ok(Some(Started { plan, status: RunStatus { plan: Some(blob), ..status }, halt: None })),
                Err(error) if error.is_transient() => Err(error.into()),
                Err(error) => {
                    self.refuse(&status, Cause::new(Reason::PlanLost, format!("the plan cannot be stored: {error}")))
                        .await
                }
            },
            Err(Refusal::NotYet(cause)) if now() < give_up => {
                self.claims.arrived();
                self.persist(engine::pending(&status, cause, now())).await?;
                tokio::select! {
                    () = changed.notified() => {}
                    () = self.poke.notified() => {}
                    () = sleep_until(Some(give_up)) => {}
                }
                Err(Interrupt::Again)
            }
            Err(Refusal::NotYet(cause) | Refusal::Never(cause)) => self.refuse(&status, cause).await,
        }
    }

    async fn refuse(&mut self, status: &RunStatus, cause: Cause) -> Result<Option<Started>, Interrupt> {
        let cause = Cause { message: self.redactor.redact(&cause.message), ..cause };
        self.persist(engine::refuse(status, cause, now())).await.map(|()| None)
    }

    /// Plans and renders all stages, so that a mistake in any of them stops the run before its first write.
    async fn plan(&self, subscription: &mut Subscription) -> Result<Result<Arc<Plan>, Refusal>, Interrupt> {
        let store = &self.operator.store;
        let request = match api::decode::<PipelineRunSpec>("spec", self.run.at("/spec")) {
            Ok(spec) => Request { run: info(&self.run), inputs: Some(spec.inputs) },
            Err(problem) => return Ok(Err(Refusal::Never(problem.into()))),
        };
        let project = request.run.project.clone();
        let build = move |definitions: &Definitions| plan::build(&request, definitions);
        let mut plan = match store.with_definitions(&project, subscription, Definitions::default(), build).await? {
            Ok(plan) => plan,
            Err(plan::Error::Missing(problem)) => {
                return Ok(Err(Refusal::NotYet(Cause::new(Reason::MissingReference, problem.to_string()))));
            }
            Err(plan::Error::Invalid(problem)) => return Ok(Err(Refusal::Never(problem.into()))),
            Err(plan::Error::Fetch(_)) => return Err(Interrupt::Again),
        };
        // Counting costs a write to the Pipeline, so only runs that use the number pay it.
        if plan.uses_sequence_id() {
            plan.run.sequence_id = store.next_sequence_id(&project, &plan.run.pipeline).await?;
        }
        let plan = Arc::new(plan);
        let checked = plan.clone();
        let rendered =
            store.with_secrets(&project, &self.redactor, move |secrets| render::check_plan(&checked, secrets)).await?;
        Ok(rendered.map(|()| plan).map_err(|error| Refusal::Never(error.into_problem("spec").into())))
    }
}

/// The engine relies on this, and someone may have edited the status.
pub(super) fn fits(plan: &Plan, status: &RunStatus) -> bool {
    plan.stages.len() == status.stages.len()
        && plan.stages.iter().zip(&status.stages).all(|(plan, status)| plan.steps.len() == status.steps.len())
}
