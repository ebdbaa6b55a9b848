//! A real registry, behind a server that takes only the logins which the clouds have issued.

use super::{assert_all_hidden, retest};
use crate::support::clouds::{Cloud, Moto, REGION};
use crate::support::*;

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn each_clouds_registry_is_read_with_a_login_that_is_shared_renewed_and_never_deployed() {
    let s = Scenario::in_sandbox();
    let (moto, registry) = (Moto::start(&s), Registry::basic(&s));
    let cloud = Cloud::with_aws(&s, &moto);
    let front = cloud.front(&s, &format!("https://{}", registry.address));
    let digest = registry.publish("1.2.0", "a");
    s.project.apply(&secret("ca", json!({"ca.crt": authority()})));
    let connector = |kind: &str, url: &str, provider: &str, account: &str| {
        let identity = cloud.identity(&s, provider, account);
        let spec = json!({"type": kind, "url": url, "secretRef": {"name": "ca"}, "identity": identity});
        if provider == "Aws" { spec.with("/region", REGION) } else { spec }
    };
    let artifact = |name: &str| {
        let path = format!("{}/team/web", front.address);
        json!({"imagePath": path, "tag": "<+lastPublished.tag>", "connectorRef": {"name": name}})
    };
    let data = json!({"digest": "<+artifact.digest>", "pull": "[<+artifact.imagePullSecret>]"});
    let service = |name: &str| {
        let artifacts = json!({"primary": artifact(name), "second": artifact(name), "third": artifact(name)});
        s.service(manifests(&[config_map("images", data.clone()), idle("1")]).with("/artifacts", artifacts));
    };

    for (name, provider, exchange, refusal) in [
        (
            "ecr",
            "Aws",
            "GetAuthorizationToken",
            "AWS STS refused the role arn:aws:iam::123456789012:role/ecr (403 AccessDenied",
        ),
        ("acr", "Azure", "/oauth2/exchange", "Entra ID refused the client acr (401 invalid_client AADSTS700213"),
        (
            "gar",
            "Gcp",
            "generateAccessToken",
            "Google IAM refused the service account gar@acme.iam.gserviceaccount.com",
        ),
    ] {
        // A short rate limit is waited out.
        cloud.throttle(1, 1);
        s.define("Connector", name, connector("Registry", &front.url(""), provider, name));
        service(name);
        s.start().succeeds();
        s.judges("Connector", name, "Valid", "connected");
        assert_eq!(s.target.get("ConfigMap", "images")["data"], json!({"digest": digest, "pull": "[]"}));
        assert_eq!(cloud.count(exchange), 1, "{name}");

        // The registry refuses the cached login, and then the cloud refuses a new one.
        cloud.distrust(name);
        cloud.revoke_all();
        retest(&s, name);
        s.judges("Connector", name, "Authentication", refusal);
        let subject = s.user(name);
        s.start().reports("Failed", "Authentication", &[&format!("Connector {name}: "), refusal, &subject]);
        s.project.delete("Connector", name);
    }

    // Without a Google service account, the pool's own token is the password.
    let (chart, url) = (s.directory.join("web"), format!("oci://{}/charts", front.address));
    let template = config_map("from-chart", json!({})).to_string();
    write_files(&chart, &[("Chart.yaml", CHART_FILE), ("templates/a.yaml", &template)]);
    cluster().shell(&format!(
        "cd {} && helm package web && helm push web-1.0.0.tgz oci://{}/charts --username {USER} --password {PASSWORD} --ca-file {}",
        s.directory.display(),
        registry.address,
        pki("ca.crt")
    ));
    let charts = connector("HelmRepository", &url, "Gcp", "charts");
    s.project.kubectl(&["annotate", "serviceaccount", "charts", "iam.gke.io/gcp-service-account-"]);
    s.define("Connector", "charts", charts);
    let source = json!({"url": url, "chart": "web", "connectorRef": {"name": "charts"}});
    s.service(json!({"manifests": {"renderer": "Helm", "helmRepository": source}}));
    s.start().succeeds();
    assert!(s.target.has("ConfigMap", "from-chart") && cloud.count("charts@") == 0);

    cloud.throttle(usize::MAX, 120);
    s.define("Connector", "busy", connector("Registry", &front.url(""), "Azure", "busy"));
    s.judges("Connector", "busy", "Connectivity", "Entra ID throttles the calls for the client busy (429");
    s.project.delete("Connector", "busy");
    cloud.throttle(0, 0);
    cloud.set_lifetime(-60);
    s.define("Connector", "late", connector("Registry", &front.url(""), "Aws", "late"));
    s.judges("Connector", "late", "Authentication", "AWS STS gave a credential that expired at");
    assert_all_hidden(&s, &cloud);
}
