//! `reins lint` refuses what a run refuses before its first write, in the same words.

use crate::support::*;

/// `reins lint` on the project's definitions as the cluster has them.
fn lint(s: &Scenario, flags: &str) -> Reins {
    let all = ["rsvc", "Environment", "Pipeline", "Connector"].map(|kind| s.project.list(kind, ""));
    let list = json!({"kind": "List", "items": all.concat()});
    std::fs::write(s.directory.join("all.json"), list.to_string()).unwrap();
    s.reins(&format!("lint -f all.json --strict {flags}"))
}

#[track_caller]
fn both_refuse(s: &Scenario, service: Value, steps: Value, words: &str) {
    s.service(service);
    s.steps(steps);
    lint(s, "").ends(1, &["all.json:1: ", words]);
    s.start().says("Failed", &[words]);
}

fn elsewhere() -> Value {
    idle("1").with("/metadata/namespace", "elsewhere")
}

#[test]
fn lint_and_a_run_refuse_the_same_manifests() {
    let s = Scenario::new();
    let kustomization = json!({"kustomization.yaml": "{namespace: elsewhere, resources: [web.yaml]}", "web.yaml": text_of(&[idle("1")])});
    let hook = |object: Value| object.with("/metadata/annotations/helm.sh~1hook", "pre-install");
    let outside = "namespace elsewhere is outside the infrastructure";
    for (service, words) in [
        (manifests(&[elsewhere()]), outside),
        (json!({"manifests": {"renderer": "Kustomize", "inline": kustomization}}), outside),
        (
            json!({"manifests": {"renderer": "Kustomize", "inline": {"kustomization.yaml": "{resources: [a.yaml]}", "a.yaml": "a: b"}}}),
            "kustomize: ",
        ),
        (chart("Helm", &[idle("1"), hook(elsewhere())]), outside),
        (chart("Helm", &[hook(idle("1"))]), "the manifests give no objects"),
        (chart("HelmRelease", &[page("a", "{{ fail `no size` }}")]), "no size"),
        (manifests(&[idle("1"), idle("2")]), "it is already defined at"),
        (manifests(&[idle("1").with("/metadata/annotations/reins.dev~1failure-grace", "soon")]), "is not a duration"),
    ] {
        both_refuse(&s, service, json!([rolling()]), words);
    }
    s.service(chart("Helm", &[idle("1"), hook(idle("1").with("/metadata/name", "early"))]));
    lint(&s, "").ends(0, &["No mistakes"]);
    assert_eq!(s.target.inventory(), [""; 0]);
}

#[test]
fn lint_and_a_run_refuse_the_same_steps() {
    install_routers();
    let s = Scenario::new();
    s.let_manage("networking.istio.io", "virtualservices");
    let (as_canary, as_color) = (json!([canary(), rolling()]), json!([new_color(), swap()]));
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let single_writer = [
        in_pod(idle("1"), "/volumes", volumes),
        web_service(),
        claim().with("/spec/accessModes/0", "ReadWriteOncePod"),
    ];
    for (objects, steps, words) in [
        (&[web_service()][..], &as_canary, "no Deployment to make a canary of"),
        (&[idle("1"), as_app(idle("1"), "api")], &as_canary, "several Deployments"),
        (&[idle("1").with("/spec/strategy/type", "Recreate")], &as_canary, "its strategy is Recreate"),
        (&single_writer, &as_color, "takes one writer"),
        (&[idle("1")], &as_color, "blue/green needs a Service"),
        (&[idle("1")], &json!([{"scale": {"workload": "elsewhere/Deployment/web", "count": 1}}]), "is outside"),
        (&[idle("1")], &json!([{"delete": {"resources": ["ns/other"]}}]), "set deleteNamespace: true"),
        (&[elsewhere()], &json!([{"apply": {"paths": ["web.yaml"]}}]), "is outside"),
    ] {
        both_refuse(&s, manifests(objects), steps.clone(), words);
    }
    let astray = [idle("1"), web_service().with("/spec/selector/app", "api"), virtual_service()];
    let twin = [idle("1"), web_service(), web_service().with("/metadata/name", "web-canary"), virtual_service()];
    let renamed = [idle("1"), web_service().with("/metadata/name", "front"), virtual_service()];
    for (objects, steps, words) in [
        (&astray[..], &as_canary, "no rule of VirtualService/web sends requests to a Service that selects"),
        (&twin, &as_canary, "Reins makes it itself for the route"),
        (&renamed, &as_color, "no rule of VirtualService/web sends requests to Service/front"),
    ] {
        both_refuse(&s, manifests(objects).with("/traffic", meshed()), steps.clone(), words);
    }
    let affinity = ingress(&s).with("/metadata/annotations/nginx.ingress.kubernetes.io~1affinity", "cookie");
    let behind_nginx = manifests(&[idle("1"), web_service(), affinity]).with("/traffic", through("ingressRef"));
    for (step, words) in [
        (json!({"trafficShift": {"mirror": {}}}), "trafficShift.mirror: NGINX's canary annotations cannot mirror"),
        (sticky(10), "trafficShift.cookie: Ingress/web: its affinity annotation"),
    ] {
        both_refuse(&s, behind_nginx.clone(), json!([canary(), step, rolling()]), words);
    }
    assert_eq!(s.target.inventory(), [""; 0]);
    s.target.apply(&page("page", "1"));
    both_refuse(&s, manifests(&[idle("1")]), json!([{"restart": {"workload": "cm/page"}}]), "it cannot be restarted");
}

#[test]
fn lint_fetches_a_repository_and_a_charts_dependency_only_if_asked() {
    let s = Scenario::without_operator();
    let server = GitServer::start(&s);
    let repository = server.repository("web");
    let dependent = json!({"apiVersion": "v2", "name": "shop", "version": "1.0.0",
        "dependencies": [{"name": "web", "version": "1.0.0", "repository": server.site.url("")}]});
    repository.commit(&[
        ("web/Chart.yaml", CHART_FILE),
        ("web/templates/all.yaml", &text_of(&[elsewhere()])),
        ("shop/Chart.yaml", &dependent.to_string()),
    ]);
    repository.shell(&format!("helm package web -d {0} && helm repo index {0}", server.site.root.display()));
    s.service(json!({"manifests": {"renderer": "Helm", "git": {"url": server.site.url("/public/web.git"), "paths": ["shop"]}}}));

    lint(&s, "").ends(1, &["No mistakes", "it is not fetched"]);
    assert_eq!(server.packs(), 0);
    let fetch = format!("SSL_CERT_FILE={} reins lint -f all.json --fetch", pki("ca.crt"));
    s.launch(&fetch).ends(1, &["charts/web/templates/all.yaml: Deployment/web: namespace elsewhere is outside"]);
}
