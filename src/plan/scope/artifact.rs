//! One artifact, as expressions see it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{Published, RunScope};
use crate::api::{Artifact, Problem};
use crate::expr::{Entry, Error, Evaluator, Result};
use crate::plan::fields::connector_name;
use crate::plan::names::group;
use crate::plan::{Deployment, Image, Login, Plan, address};

impl<'a> RunScope<'a> {
    /// Once a stage has fixed an image, its fields are not evaluated again.
    pub(super) fn artifact(&self, deployment: Deployment<'a>, name: &str, path: &[&str]) -> Option<Entry<'a>> {
        let (name, artifact) = deployment.service.artifacts.get_key_value(name)?;
        let images = self.images.or_else(|| Some(&self.status?.stages.get(self.stage?)?.artifacts));
        let fixed = images.and_then(|images| images.get(name));
        if let (Some(image), [key]) = (fixed, path) {
            // A tag or a path that was written with more in it is given back as it was written.
            let has_own_digest = artifact.digest.is_some() || self.plan.pins(artifact);
            let parts = image.rsplit_once('@').filter(|_| has_own_digest);
            let (rest, digest) = parts.map_or((image.as_str(), None), |(rest, digest)| (rest, Some(digest)));
            let path = if artifact.tag_text().is_some() { Image::parse(rest).path } else { rest };
            let tag = rest[path.len()..].strip_prefix(':');
            let parts = [("image", Some(image.as_str())), ("imagePath", Some(path)), ("tag", tag), ("digest", digest)];
            if let Some((_, Some(text))) = parts.into_iter().find(|(part, _)| part == key) {
                return Some(Entry::Data(text.into()));
            }
        }
        let (scope, field_path) = (self.in_artifact(Published::Later), deployment.artifact_path(name));
        let field = |key: &str, text: Option<&'a str>| {
            let field_path = format!("{field_path}.{key}");
            Some(match text {
                Some(text) => Entry::Computed(Box::new(move |evaluator| {
                    evaluator.with_scope(&scope).text(&field_path, text).map(Value::from)
                })),
                None => Entry::Unavailable(format!("is not set; set {field_path}")),
            })
        };
        // Planning cannot tell yet whether a digest will be read.
        let may_be_pinned = self.plan.pin_artifacts || artifact.connector_ref.is_some();
        match path {
            [] => group(&["artifacts", "primary"]),
            ["imagePath"] => field("imagePath", Some(&artifact.image_path)),
            ["tag"] => field("tag", artifact.tag_text()),
            ["digest"] if artifact.digest.is_none() && may_be_pinned && fixed.is_none() => Some(Entry::Later),
            ["digest"] => field("digest", artifact.digest.as_deref()),
            ["imagePullSecret"] => Some(Entry::Computed(Box::new(move |evaluator| {
                pull_secret(scope.plan, evaluator, &field_path, artifact).map(Value::from)
            }))),
            ["image"] => Some(Entry::Computed(Box::new(move |evaluator| {
                deployment.image(name, artifact, &evaluator.with_scope(&scope)).map(Value::from)
            }))),
            _ => None,
        }
    }
}

/// A Docker configuration in base64. An artifact without a credential needs none, and templates test for the empty text.
fn pull_secret(plan: &Plan, evaluator: &Evaluator, field_path: &str, artifact: &Artifact) -> Result<String> {
    let Some(name) = connector_name(evaluator, field_path, artifact.connector_ref.as_ref())? else {
        return Ok(String::new());
    };
    let connector = plan.registries.get(&name).ok_or(Error::Later)?;
    // An identity's login expires within hours, and a pod that starts later could not pull. Nodes use their own.
    if connector.identity.is_some() {
        return Ok(String::new());
    }
    if connector.secret_ref.is_none() && connector.secret_from.is_none() {
        return Ok(String::new());
    }
    let server = address::of(connector).map_err(|why| Problem::new(field_path, why))?;
    evaluator.made_of_credential(connector, |data| {
        let login = Login::read(data, &server).map_err(|why| format!("the credential of Connector {name}: {why}"))?;
        Ok(login
            .map(|login| (BASE64_STANDARD.encode(login.docker_config(&server)), vec![login.encoded(), login.password]))
            .unwrap_or_default())
    })
}
