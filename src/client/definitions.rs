//! Feeds pure code the definitions and Secrets that it asks for.

use std::sync::Arc;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::Api;
use kube::core::{DeserializeGuard, PartialObjectMeta};

use super::dynamic::DynamicClient;
use super::{Collection, ProjectClient, Subscription, typed};
use crate::api::{self, API_VERSION, Metadata, PipelineStatus, Problem, labels};
use crate::error::ApiResult;
use crate::expr::{self, Needed, Redactor, SecretData, Secrets, StoredSecret};
use crate::plan::{self, Definitions, Gates, Kind, Reference};
use crate::workload::Object;

fn collection_of(kind: Kind, namespace: &str) -> Collection {
    let version = if matches!(kind, Kind::ConfigMap | Kind::ServiceAccount) { "v1" } else { API_VERSION };
    Collection::regular(version, &format!("{kind:?}"), kind.namespace(namespace))
}

impl ProjectClient {
    /// As JSON, in which planning names the field that does not fit.
    pub async fn definition(&self, namespace: &str, reference: &Reference) -> ApiResult<Option<Object>> {
        let collection = collection_of(reference.kind, namespace);
        match self.local.as_ref().and_then(|local| local.get(&collection, &reference.name)) {
            Some(answer) => answer,
            None => DynamicClient(self.kube.clone()).get(&collection, &reference.name).await,
        }
    }

    /// A definition without its status, which can be large. An instance has the spec that its pattern gives it now, so
    /// a new gate holds for it at once.
    pub async fn as_written(&self, namespace: &str, reference: &Reference) -> ApiResult<Option<Object>> {
        let Some(mut found) = self.without_status(namespace, reference).await? else { return Ok(None) };
        let instance = Some(&found.raw_spec()["instance"]).filter(|_| reference.kind == Kind::Environment);
        if let Some(instance) = instance.and_then(|own| api::decode::<api::Instance>("", own).ok()) {
            let pattern = self.without_status(namespace, &Reference::new(Kind::Environment, &instance.pattern)).await?;
            let Some(spec) = pattern.and_then(|pattern| instance.spec_from(pattern.raw_spec())) else {
                return Ok(None);
            };
            found.0["spec"] = spec;
        }
        Ok(Some(found))
    }

    /// Any number of runs that ask at once make two calls.
    async fn without_status(&self, namespace: &str, reference: &Reference) -> ApiResult<Option<Object>> {
        let read = async {
            let mut found = self.definition(namespace, reference).await?;
            if let Some(object) = &mut found {
                object.remove("", "status");
                object.remove_metadata("managedFields");
            }
            Ok(found)
        };
        self.reads.share(&format!("{namespace}/{:?}/{}", reference.kind, reference.name), read).await
    }

    /// Whether the Environment exists, and has an approval or a freeze, even one that cannot be read.
    pub async fn is_gated(&self, namespace: &str, environment: &str) -> ApiResult<bool> {
        let found = self.as_written(namespace, &Reference::new(Kind::Environment, environment)).await?;
        let gates = found.map(|object| Gates::read(environment, Some(&object.0)));
        Ok(gates.is_some_and(|gates| !gates.is_ok_and(|own| own.approval.is_none() && own.freezes.is_empty())))
    }

    pub async fn gates(&self, namespace: &str, environment: &str) -> ApiResult<Result<Gates, Problem>> {
        let found = self.as_written(namespace, &Reference::new(Kind::Environment, environment)).await?;
        Ok(Gates::read(environment, found.as_ref().map(|object| &object.0)))
    }

    /// Runs `work` until it asks for no more objects, and subscribes to each that it read.
    pub async fn with_definitions<T: Send + 'static>(
        &self,
        namespace: &str,
        subscription: &mut Subscription,
        mut definitions: Definitions,
        work: impl Fn(&Definitions) -> plan::Result<T> + Send + Sync + 'static,
    ) -> ApiResult<plan::Result<T>> {
        let work = Arc::new(work);
        loop {
            let work = work.clone();
            let result;
            (result, definitions) = self.compute(namespace, move || (work(&definitions), definitions)).await;
            let Err(plan::Error::Fetch(references)) = result else { return Ok(result) };
            // Subscribing first leaves no gap in which a change could be missed.
            references.iter().for_each(|reference| subscription.add(namespace, reference));
            let objects =
                futures::future::try_join_all(references.iter().map(|reference| self.as_written(namespace, reference)))
                    .await?;
            for (reference, object) in references.into_iter().zip(objects) {
                definitions.insert(reference, object.map(|object| object.0));
            }
        }
    }

    /// What an evaluation starts with. Without a cluster, it gets no secret's value.
    pub fn no_secrets_yet(&self, namespace: &str, redactor: &Redactor) -> Secrets {
        if self.local.as_ref().is_some_and(|local| !local.has_cluster) {
            Secrets::masked().asking_for_offers()
        } else {
            Secrets::new(namespace, redactor.clone())
        }
    }

    /// Runs `work` until it asks for no more Secrets. It may still ask for a secret manager's.
    pub async fn with_secrets<T: Send + 'static>(
        &self,
        namespace: &str,
        mut secrets: Secrets,
        work: Arc<impl Fn(&Secrets) -> expr::Result<T> + Send + Sync + 'static>,
    ) -> ApiResult<(expr::Result<T>, Secrets)> {
        loop {
            let work = work.clone();
            let result;
            (result, secrets) = self.compute(namespace, move || (work(&secrets), secrets)).await;
            let Err(expr::Error::NeedsSecret(Needed::Secret(name))) = result else { return Ok((result, secrets)) };
            let secret = typed::found(self.api::<Secret>(namespace).get(&name).await)?;
            secrets.insert(name, secret.map(stored_secret));
        }
    }

    /// A Connector's Secret, which need not be offered to expressions.
    pub async fn secret(&self, namespace: &str, name: &str) -> ApiResult<Option<SecretData>> {
        Ok(self.whole_secret(namespace, name).await?.map(entries))
    }

    /// A Secret with the rules on who may read it.
    pub async fn stored_secret(&self, namespace: &str, name: &str) -> ApiResult<Option<StoredSecret>> {
        Ok(self.whole_secret(namespace, name).await?.map(stored_secret))
    }

    async fn whole_secret(&self, namespace: &str, name: &str) -> ApiResult<Option<Secret>> {
        match self.local.as_ref().and_then(|local| local.get(&Collection::of::<Secret>(namespace), name)) {
            Some(answer) => Ok(answer?.map(|object| object.view())),
            None => typed::found(self.api::<Secret>(namespace).get(name).await),
        }
    }

    /// The project's Connectors, but for those that cannot be decoded.
    pub async fn connectors(&self, namespace: &str) -> ApiResult<Vec<api::Connector>> {
        let mut all = self.local.as_ref().map(|local| local.connectors(namespace)).unwrap_or_default();
        if self.local.as_ref().is_none_or(|local| local.has_cluster) {
            let is_new = |stored: &api::Connector| all.iter().all(|own| own.name() != stored.name());
            let stored = |DeserializeGuard(connector): DeserializeGuard<api::Connector>| connector.ok().filter(is_new);
            all.extend(typed::list(&self.api(namespace), "", stored).await?);
        }
        Ok(all)
    }

    pub async fn is_terminating(&self, namespace: &str) -> ApiResult<bool> {
        let found = typed::found(Api::<PartialObjectMeta<Namespace>>::all(self.kube.clone()).get(namespace).await)?;
        Ok(found.is_none_or(|namespace| namespace.is_deleted()))
    }

    /// Counts one more run of the Pipeline, or of the Service that stands for one. A crash may skip a number, but none is given twice.
    pub async fn next_sequence_id(&self, namespace: &str, pipeline: &str) -> ApiResult<i64> {
        match self.count_in::<api::Pipeline>(namespace, &Reference::new(Kind::Pipeline, pipeline)).await? {
            0 => self.count_in::<api::Service>(namespace, &Reference::new(Kind::Service, pipeline)).await,
            number => Ok(number),
        }
    }

    /// It gives 0 if there is no such object.
    async fn count_in<K: typed::Typed>(&self, namespace: &str, reference: &Reference) -> ApiResult<i64> {
        let Some(object) = self.definition(namespace, reference).await? else { return Ok(0) };
        let mut status: PipelineStatus = object.status();
        status.last_sequence_id = status.last_sequence_id.saturating_add(1);
        typed::replace_status::<K>(&self.kube, &object.metadata(), &status).await.map(|_| status.last_sequence_id)
    }
}

fn entries(secret: Secret) -> SecretData {
    // Only a Secret that the command line has read from a file has `stringData`.
    let texts = secret.string_data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
    secret.data.into_iter().flatten().map(|(key, ByteString(bytes))| (key, bytes)).chain(texts).collect()
}

fn stored_secret(secret: Secret) -> StoredSecret {
    let readable = secret.label(labels::READABLE) == Some("true");
    let environments = secret.annotation(labels::ENVIRONMENTS).map(Into::into);
    let uid = secret.uid().to_owned();
    StoredSecret { uid, readable, environments, data: if readable { entries(secret) } else { SecretData::default() } }
}
