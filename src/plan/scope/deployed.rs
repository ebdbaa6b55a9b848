//! A deploy stage's service, environment and artifacts, as expressions see them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{RunScope, value, variables};
use crate::api::{self, names};
use crate::expr::Entry;
use crate::plan::Deployment;
use crate::plan::names::group;

impl<'a> RunScope<'a> {
    pub(super) fn deployed(&self, path: &[&str]) -> Option<Entry<'a>> {
        let Some(deployment) = self.deployment() else {
            return Some(Entry::Unavailable("exists only in a deploy stage; use it in one".into()));
        };
        let target = deployment.target;
        let infra_key = || {
            names::digest(format!(
                "{}/{}/{}/{}",
                self.plan.run.project, target.service, target.environment, target.infrastructure.name
            ))
        };
        let artifacts = &deployment.service.artifacts;
        let fixed = |name: &str| self.status?.stages.get(self.stage?)?.artifacts.get(name).map(String::as_str);
        match path {
            ["service", "name"] => value(target.service.as_str()),
            ["serviceVariables"] => {
                let names: BTreeSet<&String> =
                    deployment.layers().iter().flat_map(|layer| layer.variables.keys()).collect();
                Some(Entry::UserGroup(names.into_iter().cloned().collect()))
            }
            ["serviceVariables", name] => deployment.variable(name).map(|(place, value)| Entry::Field(place, value)),
            ["env", "name"] => value(target.environment.as_str()),
            ["env", "type"] => value(api::encode(&deployment.environment.r#type)),
            ["env", "variables", rest @ ..] => {
                variables(&format!("environments.{}", target.environment), &deployment.environment.variables, rest)
            }
            ["infra", "name"] => value(target.infrastructure.name.as_str()),
            ["infra", "namespace"] => value(target.infrastructure.namespace.as_str()),
            ["infra", "releaseName"] => {
                Some(Entry::Computed(Box::new(move |evaluator| deployment.release_name(evaluator).map(Value::from))))
            }
            ["INFRA_KEY"] => value(&infra_key()[..40]),
            ["INFRA_KEY_SHORT_ID"] => value(&infra_key()[..6]),
            ["artifacts", "primary"] if !artifacts.contains_key("primary") => {
                Some(Entry::Unavailable(format!("is not set; add it to Service {}", target.service)))
            }
            ["artifacts", "primary", rest @ ..] => artifact(deployment, "primary", fixed("primary"), rest),
            ["artifacts", "sidecars"] => {
                Some(Entry::UserGroup(artifacts.keys().filter(|name| *name != "primary").cloned().collect()))
            }
            ["artifacts", "sidecars", name, rest @ ..] => artifact(deployment, name, fixed(name), rest),
            _ => group(path),
        }
    }
}

/// Once a stage has `fixed` an image, its fields are not evaluated again.
fn artifact<'a>(deployment: Deployment<'a>, name: &str, fixed: Option<&str>, path: &[&str]) -> Option<Entry<'a>> {
    let (name, artifact) = deployment.service.artifacts.get_key_value(name)?;
    if let (Some(image), [key]) = (fixed, path) {
        let (rest, digest) = image
            .rsplit_once('@')
            .filter(|_| artifact.digest.is_some())
            .map_or((image, None), |(rest, digest)| (rest, Some(digest)));
        // A tag may have a digest after it, and a registry a port.
        let name_start = rest.split('@').next().and_then(|name| name.rfind('/')).unwrap_or(0);
        let colon = rest[name_start..].find(':').filter(|_| artifact.tag.is_some()).map(|at| name_start + at);
        let (image_path, tag) = colon.map_or((rest, None), |at| (&rest[..at], Some(&rest[at + 1..])));
        let parts = [("image", Some(image)), ("imagePath", Some(image_path)), ("tag", tag), ("digest", digest)];
        if let Some((_, Some(text))) = parts.into_iter().find(|(part, _)| part == key) {
            return Some(Entry::Data(text.into()));
        }
    }
    let field = |key: &str, text: Option<&String>| {
        let place = format!("{}.artifacts.{name}.{key}", deployment.service_place());
        Some(match text.cloned() {
            Some(text) => Entry::Computed(Box::new(move |evaluator| evaluator.text(&place, &text).map(Value::from))),
            None => Entry::Unavailable(format!("is not set; set {place}")),
        })
    };
    match path {
        [] => group(&["artifacts", "primary"]),
        ["imagePath"] => field("imagePath", Some(&artifact.image_path)),
        ["tag"] => field("tag", artifact.tag.as_ref()),
        ["digest"] => field("digest", artifact.digest.as_ref()),
        // An artifact without a credential needs no pull secret, and templates test for the empty text.
        ["imagePullSecret"] => value(""),
        ["image"] => Some(Entry::Computed(Box::new(move |evaluator| {
            deployment.image(name, artifact, evaluator).map(Value::from)
        }))),
        _ => None,
    }
}
