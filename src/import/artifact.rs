//! Container images.

use serde_json::{Map, Value, json};

use super::document::Field;
use super::names;
use super::store::Owner;
use super::values::{self, is_input, merged, tidy};
use crate::expr::has_expression;
use crate::expr::input::DECLARATION;

/// Each artifact's key in Reins, with its sources.
pub fn sources<'a>(artifacts: &Field<'a>) -> Vec<(String, Vec<Field<'a>>)> {
    let primary = artifacts.get("primary");
    let own = if primary.get("spec").is_empty() { primary.get("sources").items() } else { vec![primary] };
    let sidecars = artifacts.get("sidecars").items().into_iter().map(|item| item.get("sidecar"));
    let sidecars = sidecars.filter(|sidecar| !sidecar.is_empty()).map(|one| (values::identifier(&one), vec![one]));
    [("primary".to_owned(), own)].into_iter().chain(sidecars).collect()
}

/// The Service's `artifacts`, and its sources if there is a choice among them.
pub fn all(owner: &mut Owner, artifacts: &Field) -> Value {
    let (mut fixed, mut choices, pick) = (Map::new(), Map::new(), artifacts.get("primary.primaryArtifactRef"));
    for (key, sources) in sources(artifacts) {
        let has_choice = key == "primary" && (sources.len() > 1 || has_expression(pick.peek()));
        for source in &sources {
            let (name, converted) = (names::part(&source.get("identifier").word()), one(owner, &key, source));
            match has_choice {
                true => choices.extend(converted.map(|converted| (name, converted))),
                false => fixed.extend(converted.map(|converted| (key.clone(), converted))),
            }
        }
    }
    let pick = values::named(owner.scope, &pick, names::part).filter(|pick| !choices.is_empty() && pick.len() <= 512);
    let pick = match (pick, Vec::from_iter(choices.keys()).as_slice()) {
        // It stays an input, since stages and input sets give it.
        (Some(pick), [only]) if pick == DECLARATION => Some(format!("{DECLARATION}.default({only})")),
        (pick, _) => pick,
    };
    let [fixed, choices] = [fixed, choices].map(|all| Map::from_iter(artifacts.at_most(20, all)));
    json!({"artifacts": fixed, "artifactSources": choices, "artifactSource": pick})
}

fn one(owner: &mut Owner, key: &str, source: &Field) -> Option<Value> {
    let spec = source.get("spec");
    let Some(image) = image(owner, key, &source.get("type").word(), &spec) else {
        return source.refuse("it is no container image that Reins knows; add it with its whole imagePath");
    };
    let [tag, pattern, digest] =
        [spec.first(&["tag", "version"]), spec.first(&["tagRegex", "versionRegex"]), spec.get("digest")]
            .map(|field| values::text(owner.scope, &field));
    // Harness's forms leave the digest to the run, where it is optional.
    let digest = digest.filter(|digest| tag.is_none() || digest != DECLARATION);
    let (tag, pattern) = match tag.as_deref().and_then(newest_matching) {
        Some(pattern) => (None, Some(pattern)),
        None => (tag.or_else(|| (pattern.is_none() && digest.is_none()).then(|| DECLARATION.to_owned())), pattern),
    };
    Some(merged(image, tidy(json!({"tag": tag, "tagRegex": pattern, "digest": digest}))))
}

fn newest_matching(tag: &str) -> Option<String> {
    Some(tag.strip_prefix("<+lastPublished.tag>.regex(")?.strip_suffix(')')?.to_owned())
}

/// `imagePath` and `connectorRef`.
pub fn image(owner: &mut Owner, id: &str, kind: &str, spec: &Field) -> Option<Value> {
    let reference = spec.get("connectorRef");
    let registry = owner.scope.project.connector(&reference)["dockerRegistryUrl"].as_str();
    let (start, keys): (Option<String>, &[&str]) = match kind {
        "DockerRegistry" | "Dockerhub" => {
            let host = registry.and_then(|url| url.rsplit("://").next()?.split('/').next());
            if host.is_none() && !reference.is_empty() && !has_host(spec.get("imagePath").peek()) {
                reference
                    .note("unless the image is on Docker Hub, import the connector too, or add the host to imagePath");
            }
            let is_own = |host: &&str| !super::endpoint::is_docker_hub(host);
            (host.filter(is_own).map(str::to_owned), &["imagePath"])
        }
        "Ecr" => {
            spec.get("imagePath").note("the AWS account is not in the file; replace ACCOUNT in imagePath");
            let account =
                spec.get("registryId").text().filter(|id| !has_expression(id)).unwrap_or_else(|| "ACCOUNT".into());
            (Some(format!("{account}.dkr.ecr.{}.amazonaws.com", owner.text(id, &spec.get("region"))?)), &["imagePath"])
        }
        "Gcr" => (None, &["registryHostname", "imagePath"]),
        "Acr" => {
            spec.get("subscriptionId").skip();
            let registry = owner.text(id, &spec.get("registry"))?;
            (Some(format!("{}.azurecr.io", registry.trim_end_matches(".azurecr.io"))), &["repository"])
        }
        "GoogleArtifactRegistry" => {
            spec.get("repositoryType").skip();
            let region = owner.text(id, &spec.get("region"))?;
            (Some(format!("{region}-docker.pkg.dev")), &["project", "repositoryName", "package"])
        }
        "GithubPackageRegistry" if spec.get("packageType").word() == "container" => {
            (Some("ghcr.io".to_owned()), &["org", "packageName"])
        }
        "ArtifactoryRegistry" if spec.get("repositoryFormat").word() == "docker" => {
            spec.get("repository").skip();
            (None, &["repositoryUrl", "artifactPath"])
        }
        _ => return None,
    };
    let path = spec.get("imagePath");
    let path = if is_input(path.peek()) || has_host(path.peek()) {
        if is_input(path.peek()) && (start.is_some() || keys.len() > 1) {
            path.note("the input is now the whole path; give it with the registry's host");
        }
        spec.get("registryHostname").skip();
        values::text(owner.scope, &path)?
    } else {
        let parts = keys.iter().map(|key| owner.text(id, &spec.get(key))).collect::<Option<Vec<_>>>()?;
        Vec::from_iter(start.into_iter().chain(parts)).join("/")
    };
    Some(tidy(json!({"imagePath": path, "connectorRef": owner.connector(id, &reference, "Registry")})))
}

fn has_host(path: &str) -> bool {
    path.split_once('/').is_some_and(|(first, _)| first.contains(['.', ':']) && !has_expression(first))
}
