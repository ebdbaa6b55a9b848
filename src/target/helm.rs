//! Helm's own records of a release, which it keeps in Secrets.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::ObjectMeta;
use kube::core::PartialObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Target, TargetReader};
use crate::api::{self, Metadata, Reason};
use crate::client::{blob, typed};
use crate::error::{ApiError, ApiResult, Failure, Result};
use crate::expr::Redactor;
use crate::render::{self, Document};
use crate::workload::{Object, ObjectId, hooks};

/// Helm finds its records by this label's value `helm`. With [`REINS`] they are out of reach of `helm uninstall`.
const OWNER: &str = "owner";
const HELM: &str = "helm";
const REINS: &str = "reins";

/// Where a Helm release stands. Zero is no revision.
#[derive(Debug, Default)]
pub struct Standing {
    pub last: u64,
    /// The latest revision that succeeded and was not replaced.
    pub deployed: u64,
    pub is_pending: bool,
    superseded: u64,
    is_uninstalled: bool,
    /// Whether Reins has taken some of the records from Helm.
    pub is_taken_over: bool,
}

impl Standing {
    /// `secrets` reaches the release's namespace.
    pub async fn read(secrets: &Api<PartialObjectMeta<Secret>>, name: &str) -> ApiResult<Self> {
        let mut standing = Self::default();
        for secret in typed::list(secrets, &format!("{OWNER} in ({HELM},{REINS}),name={name}"), Some).await? {
            let number = secret.label("version").and_then(|text| text.parse().ok()).unwrap_or(0);
            let status = secret.label("status").unwrap_or_default();
            standing.is_taken_over |= secret.label(OWNER) == Some(REINS);
            if status == "deployed" {
                standing.deployed = standing.deployed.max(number);
            }
            if status == "superseded" {
                standing.superseded = standing.superseded.max(number);
            }
            if number > standing.last {
                standing.is_uninstalled = status == "uninstalled";
                standing.last = number;
                standing.is_pending = status.starts_with("pending-") || status == "uninstalling";
            }
        }
        Ok(standing)
    }

    /// The revision that is live. After some failures Helm calls none of them deployed.
    pub fn live(&self) -> u64 {
        if self.deployed > 0 || self.is_uninstalled { self.deployed } else { self.superseded }
    }
}

/// One revision.
pub struct Record {
    secret: Secret,
    body: Body,
}

/// What Reins reads or writes of Helm's JSON. The rest goes back as it came.
#[derive(Serialize, Deserialize)]
struct Body {
    version: u64,
    #[serde(default)]
    manifest: String,
    #[serde(default)]
    hooks: Vec<Value>,
    info: Info,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Info {
    status: String,
    description: String,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Record {
    pub fn open(secret: Secret) -> Result<Self> {
        let packed = secret.data.as_ref().and_then(|data| BASE64_STANDARD.decode(&data.get("release")?.0).ok());
        let body = packed.and_then(|packed| serde_json::from_slice(&blob::unpack(&packed)?).ok());
        Ok(Self { body: body.ok_or_else(|| damaged(secret.name()))?, secret })
    }

    /// A field of Helm's JSON, such as `chart` or `config`.
    pub fn field(&self, name: &str) -> &Value {
        self.body.rest.get(name).unwrap_or(&Value::Null)
    }

    pub fn documents(&self) -> Result<Vec<Document>> {
        self.parse(&self.body.manifest)
    }

    fn parse(&self, text: &str) -> Result<Vec<Document>> {
        let documents = render::chart::objects(text, &[], &Redactor::default());
        let mut documents = documents.map_err(|_| damaged(self.secret.name()))?;
        // The record does not say what the server has named an object with `generateName`.
        documents.retain(|document| document.object["metadata"]["name"].is_string());
        Ok(documents)
    }
}

pub fn record_name(release: &str, number: u64) -> String {
    format!("sh.helm.release.v1.{release}.v{number}")
}

fn damaged(name: &str) -> Failure {
    Failure::new(Reason::HistoryLost, format!("Helm's Secret {name} cannot be read; delete it, and deploy again"))
}

impl TargetReader {
    fn explain_helm(&self, error: impl Into<ApiError>) -> Failure {
        self.explain(error.into(), &self.secrets(), "Helm's history")
    }

    pub async fn helm_standing(&self, name: &str) -> Result<Standing> {
        Standing::read(&self.secrets_api(), name).await.map_err(|error| self.explain_helm(error))
    }

    pub async fn helm_record(&self, release: &str, number: u64) -> Result<Record> {
        let name = record_name(release, number);
        let gone = || {
            let remedy = "deploy the version you want with a new run";
            let message = format!("Helm no longer has its revision {number} of {release}; {remedy}");
            Failure::new(Reason::HistoryLost, message)
        };
        let secret = typed::found(self.secrets_api::<Secret>().get(&name).await)
            .map_err(|error| self.explain_helm(error))?
            .ok_or_else(gone)?;
        Record::open(secret)
    }

    /// A revision's hooks for an event such as `pre-rollback`, in their order.
    pub async fn helm_hooks(&mut self, release: &str, number: u64, event: &str) -> Result<Vec<Object>> {
        self.helm_hooks_of(release, number, &[event]).await
    }

    pub(super) async fn helm_hooks_of(&mut self, release: &str, number: u64, events: &[&str]) -> Result<Vec<Object>> {
        let record = self.helm_record(release, number).await?;
        let texts = Vec::from_iter(record.body.hooks.iter().filter_map(|hook| hook["manifest"].as_str()));
        let mut documents = record.parse(&texts.join("\n---\n"))?;
        documents.retain(|document| events.iter().any(|event| hooks::runs_at(&document.object, event)));
        let mut objects = self.assign_namespaces(documents).await?.0;
        hooks::sort(&mut objects);
        Ok(objects)
    }

    /// The Jobs that Helm has started as hooks of a revision.
    pub async fn helm_started(&self, release: &str, number: u64) -> Result<Vec<ObjectId>> {
        let record = self.helm_record(release, number).await?;
        let has_run = |hook: &&Value| {
            hook["kind"] == "Job" && hook["last_run"]["phase"].as_str().is_some_and(|phase| !phase.is_empty())
        };
        let names = record.body.hooks.iter().filter(has_run).filter_map(|hook| hook["name"].as_str());
        Ok(names.map(|name| ObjectId::new("batch/v1", "Job", &self.key.namespace, name)).collect())
    }

    /// The objects of one revision, of the kinds that the cluster still serves.
    pub async fn helm_objects(&mut self, release: &str, number: u64) -> Result<Vec<Object>> {
        let mut served = Vec::new();
        for document in self.helm_record(release, number).await?.documents()? {
            if self.serves(&Object(document.object.clone()).id()).await? {
                served.push(document);
            }
        }
        Ok(self.assign_namespaces(served).await?.0)
    }
}

impl Target {
    async fn save_helm_record(&self, Record { mut secret, body }: Record) -> Result<()> {
        let encoded = BASE64_STANDARD.encode(blob::pack(api::encode(&body).to_string().as_bytes()));
        secret.data.get_or_insert_default().insert("release".to_owned(), ByteString(encoded.into()));
        let labels = [("status".to_owned(), body.info.status), ("version".to_owned(), body.version.to_string())];
        secret.metadata.labels.get_or_insert_default().extend(labels);
        self.put_secret(&secret).await.map(drop).map_err(|error| self.explain_helm(error))
    }

    /// Writes what `helm rollback` would into Helm's history, unless that has a rollback later than `after`.
    /// Returns the new revision. The objects are for the caller to restore.
    pub async fn helm_note_rollback(&self, release: &str, to: u64, after: u64) -> Result<u64> {
        let Standing { last, deployed, .. } = self.helm_unlock(release).await?;
        if deployed > after {
            return Ok(deployed);
        }
        if deployed > 0 {
            let mut replaced = self.helm_record(release, deployed).await?;
            replaced.body.info.status = "superseded".to_owned();
            self.save_helm_record(replaced).await?;
        }
        let (Record { mut secret, mut body }, number) = (self.helm_record(release, to).await?, last + 1);
        let name = Some(record_name(release, number));
        secret.metadata = ObjectMeta { name, labels: secret.metadata.labels, ..ObjectMeta::default() };
        body.version = number;
        body.info.status = "deployed".to_owned();
        body.info.description = format!("Rollback to {to}");
        body.info.rest.insert("last_deployed".to_owned(), json!(Timestamp::now()));
        self.save_helm_record(Record { secret, body }).await.map(|()| number)
    }

    /// Takes the release's records from Helm, or gives them back. They stay as they are but for one label.
    pub async fn helm_take_over(&self, release: &str, is_taken: bool) -> Result<()> {
        let (from, to) = if is_taken { (HELM, REINS) } else { (REINS, HELM) };
        let listed = typed::list(&self.secrets_api::<Secret>(), &format!("{OWNER}={from},name={release}"), Some).await;
        for mut secret in listed.map_err(|error| self.explain_helm(error))? {
            secret.metadata.labels.get_or_insert_default().insert(OWNER.to_owned(), to.to_owned());
            self.put_secret(&secret).await.map_err(|error| self.explain_helm(error))?;
        }
        Ok(())
    }

    /// Lets Helm work on the release: gives its records back, and marks an operation that never ended as failed.
    pub async fn helm_unlock(&self, release: &str) -> Result<Standing> {
        let standing = self.helm_standing(release).await?;
        if standing.is_taken_over {
            self.helm_take_over(release, false).await?;
        }
        if standing.is_pending {
            let mut record = self.helm_record(release, standing.last).await?;
            record.body.info.description =
                format!("Interrupted while {}; marked as failed by Reins", record.body.info.status);
            record.body.info.status = "failed".to_owned();
            self.save_helm_record(record).await?;
        }
        Ok(standing)
    }

    /// Takes out of a revision's manifest what Helm must not delete when it leaves that revision for one with `next`:
    /// what holds data, and what is in `kept`.
    pub async fn helm_disown(
        &self,
        release: &str,
        number: u64,
        next: &[Object],
        kept: &BTreeSet<ObjectId>,
    ) -> Result<()> {
        let (mut record, next) =
            (self.helm_record(release, number).await?, BTreeSet::from_iter(next.iter().map(Object::id)));
        let stays = |document: &Document| {
            let id = Object(document.object.clone()).id();
            // The manifest need not name the namespace.
            let readings = [ObjectId { namespace: self.key.namespace.clone(), ..id.clone() }, id.clone()];
            let is_in = |set: &BTreeSet<ObjectId>| {
                readings[usize::from(!id.namespace.is_empty())..].iter().any(|id| set.contains(id))
            };
            (id.is_protected() || is_in(kept)) && !is_in(&next)
        };
        let (staying, others): (Vec<Document>, Vec<Document>) = record.documents()?.into_iter().partition(stays);
        if staying.is_empty() {
            return Ok(());
        }
        let manifest = others.iter().map(|document| format!("---\n{}", render::to_yaml(&document.object)));
        record.body.manifest = manifest.collect();
        self.save_helm_record(record).await
    }
}
