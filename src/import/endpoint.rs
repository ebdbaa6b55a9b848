//! What a Harness connector says about its server.

use serde_json::{Value, json};

use crate::expr::has_expression;

/// Harness's types, the type in Reins, and the field with the address.
const TYPES: [(&[&str], &str, &str); 6] = [
    (&["Git", "Github", "Gitlab", "GitLab", "Bitbucket", "AzureRepo"], "Git", "url"),
    (&["DockerRegistry"], "Registry", "dockerRegistryUrl"),
    (&["HttpHelmRepo"], "HelmRepository", "helmRepoUrl"),
    (&["OciHelmRepo"], "HelmRepository", "helmRepoUrl"),
    (&["K8sCluster"], "Kubernetes", "credential.spec.masterUrl"),
    (&["Prometheus"], "Prometheus", "url"),
];

/// The type and the address of the Connector that `connector` becomes.
pub fn of(connector: &Value) -> Option<(&'static str, String)> {
    let written = connector["type"].as_str()?;
    let (_, kind, keys) = TYPES.iter().find(|(types, ..)| types.contains(&written))?;
    let url = keys.split('.').fold(&connector["spec"], |value, key| &value[key]).as_str()?.trim().trim_end_matches('/');
    let place = url.rsplit("://").next()?;
    let url = match (written, place.split('/').next()?) {
        ("DockerRegistry", host) if is_docker_hub(host) => "docker.io".to_owned(),
        ("DockerRegistry", host) if url.starts_with("http://") => format!("http://{host}"),
        ("DockerRegistry", host) => host.to_owned(),
        ("OciHelmRepo", _) => format!("oci://{place}"),
        _ => url.to_owned(),
    };
    (place.len() > 3 && url.len() <= 2000 && !has_expression(&url)).then_some((kind, url))
}

pub fn is_docker_hub(host: &str) -> bool {
    ["docker.io", "docker.com"]
        .iter()
        .any(|domain| host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')))
}

/// Whether anyone can pull the image by this name.
pub fn is_well_known(image: &str) -> bool {
    const OFFICIAL: &str = "alpine amazoncorretto amazonlinux bash buildpack-deps busybox debian docker eclipse-temurin \
        golang gradle httpd maven mongo mysql nginx node openjdk php postgres python redis ruby rust ubuntu";
    const PUBLISHERS: &str = "library/ alpine/ amazon/ curlimages/ google/ hashicorp/ postman/ \
        mcr.microsoft.com/ public.ecr.aws/ registry.k8s.io/";
    let image = image.strip_prefix("docker.io/").unwrap_or(image);
    let name = image.split([':', '@']).next().filter(|_| !image.contains('/'));
    OFFICIAL.split_whitespace().any(|official| name == Some(official))
        || PUBLISHERS.split_whitespace().any(|publisher| image.starts_with(publisher))
}

pub fn is_anonymous(connector: &Value) -> bool {
    let spec = &connector["spec"];
    [&spec["auth"]["type"], &spec["authentication"]["spec"]["type"]].contains(&&json!("Anonymous"))
        || connector["type"] == "Prometheus" && spec["passwordRef"].is_null() && spec["headers"][0].is_null()
}
