//! Looks at the target that a promotion takes its version from.

use std::collections::{BTreeMap, BTreeSet};

use super::operator::Operator;
use crate::api::{self, EnvironmentSpec, RecordedRevision};
use crate::error::{Failure, Result};
use crate::expr::Redactor;
use crate::plan::TargetKey;
use crate::target::{Drifted, Inspection};
use crate::workload::conditions::Health;
use crate::workload::digests::{self, Running};
use crate::workload::images;

/// Fails unless `live` runs there, as it was deployed and in good health. Gives the digests that its pods have.
pub async fn check(
    operator: &Operator,
    key: &TargetKey,
    environment: &EnvironmentSpec,
    live: &RecordedRevision,
) -> Result<BTreeMap<String, String>> {
    let redactor = Redactor::default();
    let look = async {
        let (mut target, objects, inspection) = operator.inspector().look_once(key, environment, &redactor).await?;
        Ok::<_, Failure>((inspection, target.running_digests(&objects, Some(live.time)).await?))
    };
    let TargetKey { project, service, environment: name, .. } = key;
    let (inspection, running) = look.await.map_err(|failure| {
        let failure = operator.connectors.of(project, &redactor).masked(failure);
        failure.about(format!("{service} in {name} cannot be checked"))
    })?;
    let mut hidden = inspection.hidden_digests.clone();
    let is_shown = |image: &str| {
        live.provenance.digests.contains_key(image)
            || !redactor.holds_secret(image) && digests::find(&hidden, image).is_none()
    };
    let known = live.provenance.digests.clone().into_iter().chain(hidden.clone()).collect();
    if let Some(why) = objection(live, &inspection).or_else(|| other_content(&known, &running, is_shown)) {
        return Err(Failure::invalid(format!("{service} in {name} {why}")));
    }
    let (shown, others): (Vec<_>, Vec<_>) =
        digests::agreed(&running).into_iter().partition(|(image, _)| is_shown(image));
    for (image, digest) in others {
        hidden.extend([images::in_any_registry(&image), image].map(|name| (images::hidden(&name), digest.clone())));
    }
    Ok(shown.into_iter().chain(hidden).collect())
}

fn objection(live: &RecordedRevision, inspection: &Inspection) -> Option<String> {
    if inspection.revision != live.revision {
        return Some(format!(
            "has revision {}, and its record says {}; promote again",
            inspection.revision, live.revision
        ));
    } else if let Some(part) = inspection.standing {
        return Some(format!("is in mid-rollout: {part} is still there; finish that rollout, or undo it"));
    } else if let Some(why) = &inspection.overwritten {
        return Some(format!("is not as it was deployed: {why}"));
    } else if let Some(change) = &inspection.modified {
        return Some(format!("is not as it was deployed: {change}; deploy there again"));
    } else if let Some(change) = inspection.drifted.iter().find_map(change_of_version) {
        return Some(format!("is not as it was deployed: {change}; undo that, or deploy there again"));
    }
    match &inspection.health {
        Health::Failed(why) | Health::Progressing(why) => Some(format!("is unhealthy: {why}; promote once it is well")),
        _ => None,
    }
}

/// Labels, annotations and the number of pods are not part of a version. Without pods, nothing shows that it works.
fn change_of_version(drifted: &Drifted) -> Option<String> {
    let id = drifted.wanted.id();
    let Some(live) = &drifted.live else { return Some(format!("{id} is deleted")) };
    let is_harmless = |path: &String| path.starts_with("metadata.") || path == "spec.replicas" && live.replicas() > 0;
    let paths = drifted.fields.iter().map(|field| field.path.to_string()).filter(|path| !is_harmless(path));
    Some(api::list(paths)).filter(|paths| !paths.is_empty()).map(|paths| format!("{id} has drifted in {paths}"))
}

/// A pod that started after the deployment may have pulled what its tag names now.
fn other_content(
    known: &BTreeMap<String, String>,
    running: &Running,
    is_shown: impl Fn(&str) -> bool,
) -> Option<String> {
    let differs = |(image, digests): &(&String, &BTreeSet<String>)| {
        digests.len() > 1 || digests::find(known, image).is_some_and(|known| !digests.contains(known))
    };
    let (image, digests) = running.iter().find(differs)?;
    let image = if is_shown(image) { image } else { "an image whose name holds a secret" };
    let pulled = format!("its pods have pulled {} for {image}", api::list(digests));
    Some(format!("is not as it was deployed: {pulled}, since that tag has moved; deploy there again"))
}
