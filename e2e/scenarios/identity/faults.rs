//! What takes minutes, because client-go reads a token's file only once a minute.

use super::{cloud_cluster, complete, deploy_through};
use crate::support::clouds::{AKS_CLUSTER, AKS_SCOPE, Cloud, is_valid};
use crate::support::*;

#[test]
#[ignore = "make soak"]
fn helm_outlasts_its_token() {
    let s = Scenario::in_sandbox();
    let cloud = Cloud::start(&s);
    let (remote, _discovery) = cloud_cluster(&s, &cloud);
    cloud.set_lifetime(150);
    let identity = cloud.identity(&s, "Azure", "aks");
    s.define("Connector", "aks", json!({"type": "Kubernetes", "cluster": AKS_CLUSTER, "identity": identity}));
    deploy_through(&s, "aks");
    s.service(chart("HelmRelease", &[idle("1"), job("migrate", "true").annotated("helm.sh/hook", "pre-install")]));
    let run = s.start();
    eventually("the hook", || remote.try_kubectl(&["get", "job", "migrate"], "").ok());
    let tokens = cloud.issued();
    eventually("Helm's token to expire", || tokens.iter().all(|token| !is_valid(token, AKS_SCOPE)).then_some(()));
    complete(&remote, "migrate");
    run.succeeds();
    let releases = remote.kubectl(&["get", "secrets", "-l", "owner=helm", "--output=name"]);
    assert_eq!((releases.lines().count(), cloud.late_uses()), (1, 0));
}
