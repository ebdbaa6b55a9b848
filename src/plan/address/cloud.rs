//! What a Connector's fields say about its cloud: the region, the cluster, and the endpoints of its services.

use regex::Regex;
use url::Url;

use crate::api::identity::{Identity, IdentityProvider};
use crate::api::{ConnectorSpec, ConnectorType, Problem};
use crate::error::bail;

type Result<T> = std::result::Result<T, Problem>;

const REGION: &str = r"[a-z]{2,4}(?:-[a-z]+)+-[0-9]{1,2}";
/// By how a region's name starts.
const AWS_DOMAINS: [(&str, &str); 7] = [
    ("cn-", "amazonaws.com.cn"),
    ("eusc-", "amazonaws.eu"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("us-isof-", "csp.hci.ic.gov"),
    ("eu-isoe-", "cloud.adc-e.uk"),
    ("", "amazonaws.com"),
];
const AWS_DUAL_STACK_DOMAINS: [&str; 2] = ["on.aws", "on.amazonwebservices.com.cn"];
const GOOGLE_REGISTRIES: [&str; 2] = ["pkg.dev", "gcr.io"];

pub struct AzureCloud {
    pub authority: &'static str,
    pub resource_manager: &'static str,
    domains: &'static [&'static str],
}

const AZURE_CLOUDS: [AzureCloud; 3] = [
    AzureCloud {
        authority: "https://login.microsoftonline.com",
        resource_manager: "https://management.azure.com",
        domains: &["azurecr.io", "vault.azure.net"],
    },
    AzureCloud {
        authority: "https://login.chinacloudapi.cn",
        resource_manager: "https://management.chinacloudapi.cn",
        domains: &["azurecr.cn", "azure.cn", "azk8s.cn", "chinacloudapi.cn", "microsoftonline.cn"],
    },
    AzureCloud {
        authority: "https://login.microsoftonline.us",
        resource_manager: "https://management.usgovcloudapi.net",
        domains: &["azurecr.us", "azure.us", "usgovcloudapi.net", "microsoftonline.us"],
    },
];

/// The groups of `pattern`, if it matches the whole of `text`.
pub fn groups<'a>(pattern: &str, text: &'a str) -> Option<Vec<&'a str>> {
    let found = Regex::new(&format!("^(?:{pattern})$")).ok()?.captures(text)?;
    Some(found.iter().skip(1).map(|group| group.map_or("", |group| group.as_str())).collect())
}

fn host(url: &str) -> String {
    let url = url.strip_prefix("oci://").unwrap_or(url);
    let url = Url::parse(&if url.contains("://") { url.to_owned() } else { format!("https://{url}") });
    url.ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default()
}

/// Whether the host of `url` is one of `domains`, or below one.
pub fn is_in<'a>(url: &str, domains: impl IntoIterator<Item = &'a str>) -> bool {
    let host = format!(".{}", host(url));
    domains.into_iter().any(|domain| host.ends_with(&format!(".{domain}")))
}

/// The region, which may be empty, and the name.
pub fn eks_cluster(spec: &ConnectorSpec) -> Result<(&str, &str)> {
    let pattern = format!("(?:arn:aws[a-z-]*:eks:({REGION}):[0-9]{{12}}:cluster/)?([0-9A-Za-z][0-9A-Za-z_-]*)");
    match groups(&pattern, spec.cluster.as_deref().unwrap_or_default()).as_deref() {
        Some(&[region, name]) => Ok((region, name)),
        _ => bail!("spec.cluster", "this is no EKS cluster; write arn:aws:eks:REGION:ACCOUNT:cluster/NAME"),
    }
}

/// The path of an AKS or a GKE cluster in its cloud's API, without a leading slash.
pub fn cluster_path(provider: IdentityProvider, cluster: &str) -> Result<&str> {
    let (service, form) = match provider {
        IdentityProvider::Azure => {
            ("AKS", "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.ContainerService/managedClusters/NAME")
        }
        _ => ("GKE", "projects/PROJECT/locations/LOCATION/clusters/NAME"),
    };
    let [parts, wanted] = [cluster, form].map(|path| Vec::from_iter(path.trim_start_matches('/').split('/')));
    let fits = |(part, wanted): (&&str, &&str)| match wanted.bytes().all(|byte| byte.is_ascii_uppercase()) {
        true => !part.trim_matches('.').is_empty() && part.chars().all(|c| c.is_alphanumeric() || "-_.:()".contains(c)),
        false => part.eq_ignore_ascii_case(wanted),
    };
    if parts.len() != wanted.len() || !parts.iter().zip(&wanted).all(fits) {
        bail!("spec.cluster", "this is no {service} cluster; write {form}");
    }
    Ok(cluster.trim_start_matches('/'))
}

/// From `region`, from the cluster's ARN, or from the host in `url`.
pub fn aws_region(spec: &ConnectorSpec) -> Result<String> {
    let of_cluster = if spec.cluster.is_some() { eks_cluster(spec)?.0 } else { "" };
    let is_region = |text: &&str| groups(REGION, text).is_some();
    let host = host(&spec.url);
    let found = match spec.region.as_deref() {
        Some(region) if !is_region(&region) => bail!("spec.region", "this is no region; write one like eu-west-1"),
        Some(region) if !["", region].contains(&of_cluster) => {
            bail!("spec.region", "the cluster's ARN names {of_cluster}; remove region")
        }
        given => given.or(Some(of_cluster).filter(is_region)).or_else(|| host.rsplit('.').find(is_region)),
    };
    let missing = || Problem::new("spec.region", "neither url nor cluster names the AWS region; set it");
    found.map(str::to_owned).ok_or_else(missing)
}

/// The public endpoint of an AWS service, whose host starts with `prefix`.
pub fn aws_endpoint(prefix: &str, region: &str) -> String {
    let domain = AWS_DOMAINS.iter().find(|(start, _)| region.starts_with(start)).map_or("", |(_, domain)| domain);
    format!("https://{prefix}.{region}.{domain}")
}

/// The one that the Connector's addresses are in, or else the public one.
pub fn azure_cloud(spec: &ConnectorSpec) -> &'static AzureCloud {
    let endpoints = spec.identity.iter().flat_map(|own| own.endpoints.token.iter().chain(&own.endpoints.api));
    let of = |url: &String| AZURE_CLOUDS.iter().find(|cloud| is_in(url, cloud.domains.iter().copied()));
    endpoints.chain([&spec.url]).find_map(of).unwrap_or(&AZURE_CLOUDS[0])
}

/// Finds the mistakes that need no call.
pub fn check(spec: &ConnectorSpec) -> Result<()> {
    if spec.r#type == ConnectorType::AwsSecretsManager {
        aws_region(spec)?;
    }
    let Some(identity @ Identity { provider, endpoints, .. }) = &spec.identity else { return Ok(()) };
    let urls = [("token", &endpoints.token), ("api", &endpoints.api), ("impersonation", &endpoints.impersonation)];
    for (key, url) in urls {
        let is_base = |url: Url| {
            let has_more = url.query().is_some() || url.fragment().is_some() || url.authority().contains('@');
            matches!(url.scheme(), "http" | "https") && !has_more
        };
        if url.as_ref().is_some_and(|url| !Url::parse(url).is_ok_and(is_base)) {
            bail!(format!("spec.identity.endpoints.{key}"), "write a URL like https://host, with no user and no query");
        }
    }
    match spec.r#type {
        ConnectorType::Kubernetes => {
            let is_secure = |url: Url| url.scheme() == "https" && !url.authority().contains('@');
            if (!spec.url.is_empty() || spec.cluster.is_none()) && !Url::parse(&spec.url).is_ok_and(is_secure) {
                bail!("spec.url", "an identity's token goes only over TLS; write the API server as https://host");
            }
        }
        ConnectorType::Registry | ConnectorType::HelmRepository | ConnectorType::AzureKeyVault => {
            check_host(&spec.url, identity)?;
        }
        _ => {}
    }
    match (provider, &spec.cluster) {
        (IdentityProvider::Aws, _) => aws_region(spec).map(drop),
        (_, Some(cluster)) => cluster_path(*provider, cluster).map(drop),
        _ => Ok(()),
    }
}

/// A slip in `url` or `provider` must not send a cloud's token to another company's server.
fn check_host(url: &str, identity: &Identity) -> Result<()> {
    let is_own = match identity.provider {
        IdentityProvider::Aws => {
            is_in(url, AWS_DOMAINS.map(|(_, name)| name).into_iter().chain(AWS_DUAL_STACK_DOMAINS))
        }
        IdentityProvider::Azure => is_in(url, AZURE_CLOUDS.iter().flat_map(|cloud| cloud.domains).copied()),
        IdentityProvider::Gcp => is_in(url, GOOGLE_REGISTRIES),
        IdentityProvider::Kubernetes => false,
    };
    if identity.endpoints.token.is_none() && (!is_own || url.starts_with("http://")) {
        let remedy = "correct url or the provider, or set identity.endpoints.token if you mean this server";
        bail!("spec.url", "this is no HTTPS address of {:?}, so it gets no token; {remedy}", identity.provider);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn spec(kind: &str, provider: &str, mut fields: Value) -> ConnectorSpec {
        fields["type"] = kind.into();
        fields["identity"]["provider"] = provider.into();
        fields["identity"]["serviceAccountName"] = "a".into();
        crate::api::decode("", &fields).unwrap()
    }

    #[test]
    fn the_region_and_its_partition_come_from_what_the_connector_names() {
        let sts = |fields| aws_region(&spec("Registry", "Aws", fields)).map(|region| aws_endpoint("sts", &region));
        for (fields, host) in [
            (json!({"url": "111122223333.dkr.ecr.eu-west-1.amazonaws.com/us-east-1"}), "eu-west-1.amazonaws.com"),
            (json!({"url": "oci://111122223333.dkr-ecr.us-gov-west-1.on.aws"}), "us-gov-west-1.amazonaws.com"),
            (json!({"url": "https://vpce-1-a.secretsmanager.eu-west-3.vpce.amazonaws.com"}), "eu-west-3.amazonaws.com"),
            (json!({"cluster": "arn:aws-cn:eks:cn-north-1:111122223333:cluster/a"}), "cn-north-1.amazonaws.com.cn"),
            (json!({"cluster": "prod", "region": "us-isob-east-1"}), "us-isob-east-1.sc2s.sgov.gov"),
        ] {
            assert_eq!(sts(fields), Ok(format!("https://sts.{host}")));
        }
        for fields in [
            json!({"cluster": "prod"}),
            json!({"region": "evil.example/"}),
            json!({"cluster": "arn:aws:eks:eu-west-1:111122223333:cluster/a", "region": "us-east-1"}),
        ] {
            assert_eq!(sts(fields).unwrap_err().field, "spec.region");
        }
    }

    #[test]
    fn azures_cloud_is_that_of_the_connectors_addresses() {
        for (fields, authority) in [
            (json!({"url": "acme.azurecr.io"}), "https://login.microsoftonline.com"),
            (json!({"url": "acme.azurecr.cn"}), "https://login.chinacloudapi.cn"),
            (json!({"url": "https://a.vault.usgovcloudapi.net"}), "https://login.microsoftonline.us"),
            (
                json!({"identity": {"endpoints": {"api": "https://management.chinacloudapi.cn"}}}),
                "https://login.chinacloudapi.cn",
            ),
        ] {
            assert_eq!(azure_cloud(&spec("Registry", "Azure", fields)).authority, authority);
        }
    }

    #[test]
    fn a_clouds_token_goes_to_no_other_companys_registry_by_a_slip() {
        let passes = |provider, url: &str| check(&spec("Registry", provider, json!({"url": url}))).is_ok();
        assert!(passes("Gcp", "europe-docker.pkg.dev/acme") && passes("Gcp", "gcr.io") && passes("Gcp", "eu.gcr.io"));
        assert!(passes("Azure", "acme.azurecr.io") && passes("Aws", "1.dkr.ecr.eu-west-1.amazonaws.com"));
        for url in ["docker.io", "evilgcr.io", "gcr.io.evil.example", "gcr.io@evil.example", "http://gcr.io"] {
            assert!(!passes("Gcp", url), "{url}");
        }
        assert!(!passes("Azure", "gcr.io"));
        let meant = json!({"url": "mirror.example", "identity": {"endpoints": {"token": "https://sts.example"}}});
        assert_eq!(check(&spec("Registry", "Gcp", meant)), Ok(()));
    }

    #[test]
    fn a_cluster_is_named_in_its_clouds_form_and_reached_over_tls() {
        let field = |provider, fields| check(&spec("Kubernetes", provider, fields)).err().map(|problem| problem.field);
        let aks = "/subscriptions/1/resourcegroups/a(b)/providers/Microsoft.ContainerService/managedClusters/c";
        assert_eq!(field("Azure", json!({"cluster": aks})), None);
        assert_eq!(field("Gcp", json!({"cluster": "projects/a.example:p/locations/l/clusters/c"})), None);
        for cluster in ["prod", "projects/../locations/l/clusters/c", "projects/p/locations/l/clusters/c?a", aks] {
            assert_eq!(field("Gcp", json!({"cluster": cluster})).unwrap(), "spec.cluster");
        }
        assert_eq!(field("Aws", json!({"cluster": "a/b", "region": "eu-west-1"})).unwrap(), "spec.cluster");
        assert_eq!(field("Kubernetes", json!({"url": "http://a.example"})).unwrap(), "spec.url");
        let endpoint = json!({"url": "https://a.example", "identity": {"endpoints": {"api": "a.example"}}});
        assert_eq!(field("Gcp", endpoint).unwrap(), "spec.identity.endpoints.api");
    }
}
