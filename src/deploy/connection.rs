//! How a step reaches its stage's target: as a service account, or through a Connector.

use derive_more::{Deref, DerefMut};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;

use super::instances::InstanceNamespaces;
use super::{StepContext, inspection};
use crate::api::{Infrastructure, Reason, StageStatus};
use crate::client::Access;
use crate::error::{Failure, Result, bail};
use crate::plan::List;
use crate::target::{Account, StoredHistory, Target, TargetReader};

/// For a step that may read its stage's target, and not change it.
#[derive(Deref, DerefMut)]
pub struct ReadContext {
    #[deref]
    #[deref_mut]
    step: StepContext,
    pub(super) target: Option<Box<Target>>,
    /// The target's credential, if it is another cluster.
    remote: Option<Box<Access>>,
}

/// For a step that may change its stage's target.
#[derive(Deref, DerefMut)]
pub struct DeployContext(ReadContext);

/// One of the three contexts. The runner has the widest, and gives each step the part that it asks for.
pub trait Context: Send {
    fn within(whole: &mut DeployContext) -> &mut Self;
}

impl Context for StepContext {
    fn within(whole: &mut DeployContext) -> &mut Self {
        whole
    }
}

impl Context for ReadContext {
    fn within(whole: &mut DeployContext) -> &mut Self {
        whole
    }
}

impl Context for DeployContext {
    fn within(whole: &mut DeployContext) -> &mut Self {
        whole
    }
}

impl DeployContext {
    pub(super) fn new(step: StepContext) -> Self {
        Self(ReadContext { step, target: None, remote: None })
    }

    pub async fn target(&mut self) -> Result<&mut Target> {
        self.connected().await
    }

    pub async fn save(&mut self, history: &mut StoredHistory) -> Result<()> {
        self.connected().await?.save(history).await
    }
}

impl ReadContext {
    pub async fn reader(&mut self) -> Result<&mut TargetReader> {
        Ok(self.connected().await?)
    }

    pub async fn history(&mut self) -> Result<StoredHistory> {
        self.connected().await?.stored_history().await
    }

    /// Ends all watches, so that the next look is newer than every write so far.
    pub(super) fn forget(&mut self) {
        self.target.iter_mut().for_each(|target| target.forget());
        self.watches.forget();
    }

    /// The stage's target. It exists only for a stage that is past its gates and holds its lock, and for a preview.
    async fn connected(&mut self) -> Result<&mut Target> {
        let target = match self.target.take() {
            Some(target) => target,
            None => Box::pin(self.connect()).await?.into(),
        };
        Ok(self.target.insert(target))
    }

    async fn connect(&mut self) -> Result<Target> {
        let (plan, may) = (self.run.plan.clone(), self.stage_status().holds_lock || self.step().kind.is_preview());
        let (Some(key), Some(target), true) =
            (plan.target_key(self.stage()), &plan.stages[self.attempt.stage].target, may)
        else {
            bail!(Reason::InvalidDefinition, "this step needs a deploy stage");
        };
        let (project, infrastructure) = (&plan.run.project, &target.infrastructure);
        let (mut reached, mut user) = (None, infrastructure.service_account_name.clone());
        if self.needs_namespace(target) {
            let namespaces = InstanceNamespaces { client: &self.run.client, connectors: self.run.connectors() };
            Box::pin(namespaces.provide(project, &target.environment, infrastructure)).await?;
        }
        let (client, account, discovery) = match (&infrastructure.connector_ref, self.run.client.personal_client()) {
            (None, Some(client)) => (client, Account::personal(), self.run.discovery.clone()),
            (None, None) => {
                self.check_account(project, infrastructure).await?;
                let name = &infrastructure.service_account_name;
                let client = self.run.client.impersonate(project, name)?;
                (client, Account::service(project, name), self.run.discovery.clone())
            }
            (Some(connector), _) => {
                // A cluster that was never reached fails the step soon. One that has been written to is waited for.
                let has_written = self.attempt.list != List::Steps || self.step_status().state.is_some();
                let retry_if_written = |failure: Failure| Failure {
                    transient: failure.transient || has_written && failure.cause.reason == Reason::Connectivity,
                    ..failure
                };
                let cluster =
                    Box::pin(self.run.connectors().cluster(&connector.name)).await.map_err(retry_if_written)?;
                self.remote = Some(cluster.access.into());
                user = format!("{} {} {}", connector.name, cluster.id, cluster.user);
                reached = Some(cluster.id);
                (cluster.client, Account::remote(&connector.name, &cluster.user), Default::default())
            }
        };
        let checks = plan.deployment(self.stage()).map(|own| own.health_checks()).transpose()?.unwrap_or_default();
        let mut target = TargetReader::new(client, account, key, infrastructure, checks, discovery, self.stop.clone());
        target.labels.clone_from(&self.run.client.labels);
        target.logs = self.logs.clone();
        target.watches = self.run.client.watches(format!("{project} {user}"));
        if let Some(cluster) = reached {
            self.stay_in_one_cluster(&mut target, cluster).await?;
        }
        Ok(target.into())
    }

    /// An instance gets its namespace only before a stage's first write. One that is deleted later must fail the stage.
    fn needs_namespace(&self, target: &crate::plan::Target) -> bool {
        let is_instance = self.run.plan.environments.get(&target.environment).is_some_and(|own| own.instance.is_some());
        let has_written = self.has_saved || self.stage_status().steps.iter().any(|step| step.wrote);
        let is_of_a_run = self.run.client.personal_client().is_none() && self.run.plan.rollback.is_none();
        let has_namespace = !target.infrastructure.namespace.is_empty();
        is_instance && is_of_a_run && has_namespace && self.attempt.list == List::Steps && !has_written
    }

    /// A Connector can be edited, and so can a Delegate's tags. A rollback in another cluster would find nothing to undo.
    async fn stay_in_one_cluster(&mut self, target: &mut TargetReader, reached: String) -> Result<()> {
        let stage = self.stage_status();
        let known = if self.details.cluster.is_empty() { &stage.cluster } else { &self.details.cluster };
        let has_written = self.has_saved || stage.steps.iter().any(|step| step.wrote || step.state.is_some());
        // The stage's own entry in the history shows that another address leads to the same cluster.
        if has_written
            && !known.is_empty()
            && *known != reached
            && self.own_change(&*target.stored_history().await?).is_none()
        {
            let message = format!(
                "Connector {} now leads to another cluster than the one that this stage has changed; lead it back there",
                stage.connector
            );
            return Err(Failure::new(Reason::Connectivity, message).transient());
        }
        self.details.cluster = reached;
        Ok(())
    }

    /// Acting as a deleted account is right only to clean up after a deleted project.
    async fn check_account(&self, project: &str, infrastructure: &Infrastructure) -> Result<()> {
        let client = &self.run.client;
        let checked = inspection::check_account(client, project, &infrastructure.service_account_name).await;
        let is_missing = checked.as_ref().is_err_and(|failure| failure.api_error().is_none());
        if is_missing && self.attempt.list != List::Steps && client.is_terminating(project).await? {
            return Ok(());
        }
        checked
    }

    /// A deleted namespace takes its RoleBindings and histories along, so a step only learns that those are missing.
    pub async fn true_cause(&self, failure: Failure) -> Failure {
        let StageStatus { namespace, connector, .. } = self.stage_status();
        let is_local = connector.is_empty() && !namespace.is_empty() && self.run.client.personal_client().is_none();
        // One that never existed may be in the manifests, and then rights are what is missing.
        let has_existed = self.stage_status().steps.iter().any(|step| step.wrote) || self.has_saved;
        if !matches!(failure.cause.reason, Reason::Authorization | Reason::NotFound | Reason::HistoryLost)
            || !is_local
            || self.run.client.is_terminating(namespace).await != Ok(true)
        {
            return failure;
        }
        let message = format!(
            "the target namespace {namespace} does not exist, or is being deleted; create it, with the deployer's RoleBinding"
        );
        if has_existed { Failure::new(Reason::NotFound, message) } else { failure.about(message) }
    }

    /// The target's credential for Helm, or for the pod of a script that has this `secret`. It is never the operator's own.
    pub async fn access(&mut self, secret: Option<&Secret>) -> Result<Access> {
        self.connected().await?;
        if let Some(mut access) = self.remote.as_deref().cloned() {
            // A script's kubeconfig is written once, so its token must have its whole life ahead.
            if let Some(tokens) = access.tokens.take_if(|_| secret.is_some()) {
                access.user["token"] = tokens.issue(self.seconds_left(), &self.run.redactor).await?.into();
            }
            // The proxy is the operator's own, and its URL may hold a password.
            if let Some(cluster) = access.cluster.as_object_mut().filter(|_| secret.is_some()) {
                cluster.remove("proxy-url");
            }
            return Ok(access);
        }
        let (store, project) = (&self.run.client, &self.run.plan.run.project);
        let access =
            store.account_access(project, &self.stage_status().service_account_name, self.seconds_left(), secret).await;
        let mut access = access.map_err(|error| match error.code {
            403 => Failure::new(Reason::Authorization, format!("{error}; apply config/rbac again")),
            _ => error.into(),
        })?;
        crate::client::mask_user(&access.user, &self.run.redactor);
        if secret.is_some() {
            access.cluster = store.cluster_for_pods(project).await?;
        }
        Ok(access)
    }

    /// A time for work outside the operator, a little longer than the step has, so that the step's own timeout comes first.
    pub fn seconds_left(&self) -> i64 {
        self.step_status().deadline.unwrap_or_default().duration_since(Timestamp::now()).as_secs().max(0) + 60
    }
}
