//! All that a cluster serves: for a chart's capabilities, and for a kind that a user names as in kubectl.

use serde_json::Value;

use super::{Failure, Target};
use crate::api::{self, Problem};
use crate::plan::edits::Named;
use crate::workload::ObjectId;

/// Every group with its resources, in one reply.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

pub struct Capabilities {
    pub version: String,
    /// Each API version, and each as `version/Kind`.
    pub api_versions: Vec<String>,
}

fn items<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().map_or(&[], Vec::as_slice)
}

fn kind(resource: &Value) -> &str {
    resource["responseKind"]["kind"].as_str().unwrap_or_default()
}

impl Target {
    /// API versions with their resources, the core group and preferred versions first.
    async fn catalog(&self) -> Result<Vec<(String, Vec<Value>)>, Failure> {
        let mut all = Vec::new();
        for path in ["/api", "/apis"] {
            for group in self.rest.read(path, AGGREGATED).await?.items("/items") {
                for version in items(group, "versions") {
                    let name = [&group["metadata"]["name"], &version["version"]].into_iter().filter_map(Value::as_str);
                    all.push((Vec::from_iter(name).join("/"), items(version, "resources").to_vec()));
                }
            }
        }
        Ok(all)
    }

    pub async fn capabilities(&self) -> Result<Capabilities, Failure> {
        let mut api_versions = Vec::new();
        for (version, resources) in self.catalog().await? {
            api_versions.extend(resources.iter().map(|resource| format!("{version}/{}", kind(resource))));
            api_versions.push(version);
        }
        Ok(Capabilities {
            version: self.rest.read("/version", "application/json").await?.text("/gitVersion").to_owned(),
            api_versions,
        })
    }

    /// The objects that the field at `place` names. They need not exist.
    pub async fn identify(&self, place: &str, all: &[Named]) -> Result<Vec<ObjectId>, Failure> {
        let catalog = if all.is_empty() { Vec::new() } else { self.catalog().await? };
        let resources = || {
            catalog.iter().flat_map(|(version, resources)| resources.iter().map(move |resource| (version, resource)))
        };
        let identify = |named: &Named| {
            let (word, group) =
                named.kind.split_once('.').map_or((named.kind.as_str(), None), |(word, group)| (word, Some(group)));
            let is_meant = |(version, resource): &(&String, &Value)| {
                let mut words = items(resource, "shortNames")
                    .iter()
                    .chain([&resource["resource"]])
                    .filter_map(Value::as_str)
                    .chain([kind(resource)]);
                group.is_none_or(|group| api::names::api_group(version) == group)
                    && words.any(|known| known.eq_ignore_ascii_case(word))
            };
            let Some((version, resource)) = resources().find(is_meant) else {
                let advice = api::suggest(word, resources().map(|(_, resource)| kind(resource)));
                return Err(Problem::new(place, format!("the cluster has no kind {}; {advice}", named.kind)));
            };
            let namespace = named.namespace.as_ref().unwrap_or(&self.release.namespace);
            self.check_namespace(namespace).map_err(|message| Problem::new(place, message))?;
            Ok(ObjectId::new(
                version,
                kind(resource),
                if resource["scope"] == "Namespaced" { namespace } else { "" },
                &named.name,
            ))
        };
        Ok(all.iter().map(identify).collect::<Result<_, _>>()?)
    }
}
