//! What all pages share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kube::Config;

use super::guard::Token;
use super::live::Live;
use super::memo::Memo;
use crate::api::{Person, PipelineRun};
use crate::client::typed::Typed;
use crate::client::{Collection, DynamicClient, ProjectClient, person};
use crate::error::ApiResult;

/// In one namespace, by deployment target: how many pods are ready, and how many are wanted. Or why that is not known.
pub type Pods = Result<Arc<BTreeMap<String, (i64, i64)>>, String>;

pub struct Dashboard {
    pub(super) client: Arc<ProjectClient>,
    /// Empty for all.
    pub(super) namespace: String,
    pub(super) me: Person,
    pub(super) token: Token,
    pub(super) live: Live,
    rights: Memo<bool>,
    pub(super) pods: Memo<Pods>,
}

impl Dashboard {
    /// Fails if the runs cannot be read.
    pub async fn open(config: Config, namespace: String, token: Token) -> ApiResult<Self> {
        let client = Arc::new(ProjectClient::personal(Some(config), Vec::new())?);
        DynamicClient(client.kube.clone()).probe(&Collection::of::<PipelineRun>(&namespace)).await?;
        let (me, live) = (person::whoami(&client.kube).await?, Live::follow(&client, &namespace).await);
        let (rights, pods) = (Memo::new(Duration::from_secs(15)), Memo::new(Duration::from_secs(2)));
        Ok(Self { client, namespace, me, token, live, rights, pods })
    }

    /// A question that the server does not answer counts as no.
    pub(super) async fn may<K: Typed>(&self, verb: &str, namespace: &str, name: &str) -> bool {
        let collection = Collection::of::<K>(namespace);
        let ask = async { person::may(&self.client.kube, verb, &collection, name).await.unwrap_or(false) };
        self.rights.of(format!("{verb} {} {namespace} {name}", collection.plural), ask).await
    }
}
