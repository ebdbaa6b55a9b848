//! How many of a deployment target's pods are ready.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use maud::{Markup, html};

use crate::api::labels;
use crate::client::{Collection, DynamicClient};
use crate::error::ApiResult;
use crate::plan::TargetKey;
use crate::ui::dashboard::PodCounts;
use crate::ui::memo::Ages;
use crate::ui::view::View;
use crate::workload::{Object, adopt, views};

const WORKLOADS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// By namespace, the counts of each kind that the viewer may list.
pub struct Pods(BTreeMap<String, ApiResult<Vec<PodCounts>>>);

async fn count(client: DynamicClient, collection: Collection) -> ApiResult<(PodCounts, Ages)> {
    let mut all = BTreeMap::<String, (i64, i64)>::new();
    let note = |workload: Object| {
        // What Helm writes has no label of ours.
        let owner = workload.label(labels::RELEASE).or(workload.annotation(adopt::HELM_OWNER));
        let counts = all.entry(owner.unwrap_or_default().to_owned()).or_default();
        let pods: views::PodCounts = workload.status();
        counts.0 += pods.ready_replicas;
        counts.1 += workload.given_replicas().map_or(pods.replicas, u64::cast_signed);
    };
    client.list(&collection, "", note).await?;
    Ok((Arc::new(all), Ages { fresh: 2, usable: 2, in_outage: 2 }))
}

impl View {
    /// The dashboard's own account has no right to workloads, so one viewer's call serves all who may make it.
    async fn count_kind(&self, kind: &str, namespace: &str) -> ApiResult<Option<PodCounts>> {
        let collection = Collection::regular("apps/v1", kind, namespace);
        if !self.viewer.right("list", collection.clone(), "").await? {
            return Ok(None);
        }
        let ask = || count(DynamicClient(self.viewer.client.kube.clone()), collection);
        self.ui.pods.get(format!("{kind} {namespace}"), ask).await.map(Some)
    }

    pub async fn pods(&self, namespaces: impl IntoIterator<Item = String>) -> Pods {
        let in_namespace = async |namespace: String| {
            let kinds = join_all(WORKLOADS.map(|kind| self.count_kind(kind, &namespace))).await;
            (namespace, kinds.into_iter().filter_map(Result::transpose).collect())
        };
        Pods(join_all(Vec::from_iter(namespaces.into_iter().map(in_namespace))).await.into_iter().collect())
    }
}

fn is_hidden(counts: &ApiResult<Vec<PodCounts>>) -> bool {
    counts.as_ref().is_ok_and(Vec::is_empty)
}

impl Pods {
    /// Once for all targets, since most viewers have no right to any workload.
    pub fn footnote(&self) -> Markup {
        html! { @if self.0.values().any(is_hidden) {
            p { small { "You may not see its pods, where a target has no count of them. That takes the right to list Deployments in its namespace." } }
        } }
    }

    /// Also says whether some pods are not ready.
    pub fn readiness(&self, key: &TargetKey, namespaces: &[String]) -> (Markup, bool) {
        // The second is the release's default name in Helm.
        let owners = [key.id(), format!("{}-{}", key.service, key.environment)];
        let found = Vec::from_iter(namespaces.iter().filter_map(|namespace| self.0.get(namespace)));
        let counts =
            found.iter().copied().flatten().flatten().flat_map(|all| owners.iter().filter_map(|owner| all.get(owner)));
        let sum = counts.copied().reduce(|one, other| (one.0 + other.0, one.1 + other.1));
        let text = html! {
            @if !key.cluster.is_empty() {
                span.dim { "In cluster " (key.cluster) }
            } @else if found.iter().any(|pods| pods.is_err()) {
                // The server's words may name another viewer.
                span.dim { "Its pods cannot be counted" }
            } @else if let Some((ready, wanted)) = sum.filter(|_| !found.iter().copied().any(is_hidden)) {
                span class=(if ready < wanted { "toned held" } else { "dim" }) { (ready) "/" (wanted) " pods ready" }
            }
        };
        (text, key.cluster.is_empty() && sum.is_some_and(|(ready, wanted)| ready < wanted))
    }
}
