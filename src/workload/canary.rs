//! Makes a canary, and its baseline, from a Deployment.

use serde_json::Value;

use super::object::LABELS;
use super::track::{POD_LABELS, SELECTOR};
use super::{Object, ObjectId};
use crate::api::{self, labels, names};
use crate::plan::CanarySize;

pub const CANARY: &str = "canary";
pub const BASELINE: &str = "baseline";

/// The position of the Deployment that `wanted` names, or of the only one.
pub fn choose<'a>(objects: impl IntoIterator<Item = &'a Object>, wanted: Option<&str>) -> Result<usize, String> {
    let all: Vec<(usize, &Object)> =
        objects.into_iter().enumerate().filter(|(_, object)| object.id().is("apps", "Deployment")).collect();
    let choices = api::list(all.iter().map(|(_, object)| object.id().to_string()));
    let fits = |(_, object): &&(usize, &Object)| match wanted {
        Some(wanted) => wanted == object.name() || wanted.eq_ignore_ascii_case(&object.id().to_string()),
        None => all.len() == 1 || object.is_awaited(),
    };
    match (all.iter().filter(fits).collect::<Vec<_>>().as_slice(), wanted) {
        _ if all.is_empty() => {
            Err("the manifests have no Deployment to make a canary of; use rollingDeploy alone".to_owned())
        }
        ([(position, _)], _) => Ok(*position),
        ([], Some(wanted)) => {
            Err(format!("the manifests have no Deployment {wanted}; set workload to one of: {choices}"))
        }
        _ => Err(format!("the manifests have several Deployments; set workload to one of: {choices}")),
    }
}

pub fn replicas(size: CanarySize, manifest: &Object, live: Option<&Object>) -> u64 {
    match size {
        CanarySize::Count(count) => count.into(),
        CanarySize::Percentage(percentage) => {
            let stable = live.unwrap_or(manifest).given_replicas().unwrap_or(1);
            stable.saturating_mul(percentage.into()).div_ceil(100).max(1)
        }
    }
}

/// How many canary pods take about `percentage` of the requests beside `old` others. It is at most four for each.
pub fn replicas_for_share(percentage: u32, old: u64) -> u64 {
    let (share, old) = (u64::from(percentage), old.max(1));
    match share {
        0 => 0,
        100.. => old,
        _ => ((2 * old * share + 100 - share) / (2 * (100 - share))).clamp(1, 4 * old),
    }
}

pub fn id(stable: &ObjectId, track: &str) -> ObjectId {
    let limit = if stable.name.len() <= names::LABEL { names::LABEL } else { names::OBJECT };
    ObjectId { name: names::with_suffix(&stable.name, track, limit), ..stable.clone() }
}

/// `<name>-<track>`, whose selector cannot match the stable pods.
pub fn on_track(stable: &Object, track: &str, replicas: u64) -> Object {
    let mut object = stable.clone();
    object.drop_server_fields();
    for key in ["ownerReferences", "finalizers"] {
        object.remove_metadata(key);
    }
    object.remove_annotation(labels::DIRECT_APPLY);
    object.remove_annotation(labels::ALSO_SHIPPED_BY);
    object.remove_spec("paused");
    object.set_metadata("name", id(&stable.id(), track).name);
    object.set_spec("replicas", replicas);
    for path in [LABELS, SELECTOR, POD_LABELS] {
        object.set(path, labels::TRACK, track);
    }
    object
}

/// Whether a live Deployment is on `track`. One that merely has the name is someone's application.
pub fn is_on_track(live: &Object, track: &str) -> bool {
    live.at(SELECTOR)[labels::TRACK] == track
}

/// Whether these labels are those of a canary, a baseline or a color.
pub fn is_candidate(labels: &Value) -> bool {
    labels[labels::TRACK] == CANARY || labels[labels::TRACK] == BASELINE || labels[labels::COLOR].is_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deployment(name: &str, replicas: u64) -> Object {
        Object::from_yaml(&format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{replicas: {replicas}}}}}"
        ))
    }

    #[test]
    fn a_percentage_is_of_the_live_count_rounded_up_and_at_least_one() {
        for (percentage, live, expected) in [(25, None, 1), (25, Some(9), 3), (1, Some(0), 1), (100, Some(7), 7)] {
            let live = live.map(|count| deployment("web", count));
            assert_eq!(replicas(CanarySize::Percentage(percentage), &deployment("web", 4), live.as_ref()), expected);
        }
    }

    #[test]
    fn a_share_of_requests_is_approached_by_whole_pods() {
        let cases = [(0, 4, 0), (1, 4, 1), (10, 18, 2), (25, 4, 1), (30, 4, 2), (50, 4, 4), (99, 4, 16), (100, 4, 4)];
        for (percentage, old, expected) in cases {
            assert_eq!(replicas_for_share(percentage, old), expected, "{percentage}% beside {old}");
        }
    }

    #[test]
    fn several_deployments_need_a_choice() {
        let objects = [deployment("a", 1), deployment("b", 1)];
        assert!(choose(&objects, None).unwrap_err().ends_with("one of: Deployment/a, Deployment/b"));
        assert_eq!(choose(&objects, Some("Deployment/b")), Ok(1));
        assert!(choose(&objects, Some("c")).unwrap_err().contains("no Deployment c"));
        assert!(choose(&[], None).unwrap_err().contains("no Deployment"));
    }

    #[test]
    fn a_canary_has_its_track_in_its_selector_and_on_its_pods() {
        let canary = on_track(&deployment("web", 4), CANARY, 2);
        assert_eq!((canary.name(), canary.replicas()), ("web-canary", 2));
        assert!(is_on_track(&canary, CANARY) && canary.at(POD_LABELS)[labels::TRACK] == CANARY);
    }
}
