//! A router whose CRD is older than the fields that a shift writes.

use crate::support::*;

const CRD: &str = "crd/virtualservices.networking.istio.io";

/// Takes `mirrors` from the CRD, under another name, for as long as it lives.
struct WithoutMirrors;

fn rename(from: &str, to: &str) {
    let versions = cluster().kubectl(&["get", CRD, "--output=jsonpath={.spec.versions[*].name}"]);
    let operation = |version| {
        let fields =
            format!("/spec/versions/{version}/schema/openAPIV3Schema/properties/spec/properties/http/items/properties");
        json!({"op": "move", "from": format!("{fields}/{from}"), "path": format!("{fields}/{to}")})
    };
    let patch = Value::from_iter((0..versions.split_whitespace().count()).map(operation));
    cluster().kubectl(&["patch", CRD, "--type=json", "--patch", &patch.to_string()]);
}

impl Drop for WithoutMirrors {
    fn drop(&mut self) {
        rename("hidden", "mirrors");
    }
}

#[test]
#[ignore = "make soak"]
fn a_mirror_that_the_crd_would_prune_is_refused_before_any_write() {
    let s = Scenario::alone();
    s.operator.start();
    install_routers();
    s.let_manage("networking.istio.io", "virtualservices");
    rename("mirrors", "hidden");
    let _restores = WithoutMirrors;
    let probe = virtual_service().with("/spec/http/0/mirrors", json!([])).to_string();
    eventually("the CRD to change", || {
        s.target.try_kubectl(&["create", "--dry-run=server", "--filename=-"], &probe).err()
    });
    s.steps(json!([canary(), {"trafficShift": {"mirror": {}}}, rolling()]));
    s.service(manifests(&[idle("1"), web_service(), virtual_service()]).with("/traffic", meshed()));
    for _ in ["only in the manifests", "live"] {
        s.start().reports("Failed", "InvalidDefinition", &["trafficShift.mirror", "mirrors", "upgrade its CRD"]);
        s.target.assert_empty();
        s.target.apply(&virtual_service());
    }
}
