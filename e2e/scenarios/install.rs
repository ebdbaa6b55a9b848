//! The operator as it is installed: its image, in pods, under its own RBAC.

use std::collections::BTreeSet;

use regex::Regex;

use crate::support::*;

const OPERATORS: &str = "app.kubernetes.io/name=reins";

fn restricted(name: &str) -> Namespace {
    let namespace = object("Namespace", name, json!({}));
    cluster().objects().apply(&namespace.labeled("pod-security.kubernetes.io/enforce", "restricted"));
    Namespace::named(name)
}

/// Each pod with the number of its restarts.
fn pods(namespace: &Namespace, selector: &str) -> BTreeSet<String> {
    let mark = |pod: &Value| format!("{} {}", pod.name(), pod.at("/status/containerStatuses/0/restartCount"));
    namespace.pods(selector).iter().map(mark).collect()
}

/// Waits for the rights of the account, which a new binding gives a moment later.
fn may(s: &Scenario, home: &Namespace, account: &str, right: Value, allowed: bool) {
    let user = format!("system:serviceaccount:{}:{account}", home.name);
    s.wait_for_review(json!({"user": user, "resourceAttributes": right}), allowed);
}

/// Every series that an alert selects is one that the leader has, with those labels.
fn assert_alerts_have_their_metrics(home: &Namespace) {
    let scrape = |pod: &Value| {
        let path = format!("/api/v1/namespaces/{}/pods/{}:8080/proxy/metrics", home.name, pod.name());
        home.kubectl(&["get", "--raw", &path])
    };
    let pages = Vec::from_iter(home.pods(OPERATORS).iter().map(scrape));
    let [page] = Vec::from_iter(pages.iter().filter(|page| page.contains("\nreins_leader 1")))[..] else {
        panic!("expected one leader: {pages:?}")
    };
    let rules = std::fs::read_to_string(repository().join("config/monitoring/alerts.yaml")).unwrap();
    let (selector, matcher) = (Regex::new(r"(reins_\w+)\{(.*?)\}").unwrap(), Regex::new(r#"\w+=(~|".*?")"#).unwrap());
    assert_eq!(selector.find_iter(&rules).count(), rules.matches("reins_").count());
    for found in selector.captures_iter(&rules) {
        let labels = matcher.find_iter(&found[2]).map(|label| label.as_str().trim_end_matches('~'));
        // Prometheus adds the job, and a healthy operator has counted no error.
        let labels = labels.filter(|label| !label.starts_with("job=")).map(|label| label.trim_end_matches("\"error\""));
        let labels = Vec::from_iter(labels);
        let fits = |line: &str| {
            line.split(['{', ' ']).next() == Some(&found[1]) && labels.iter().all(|label| line.contains(label))
        };
        assert!(page.lines().any(fits), "no {} in:\n{page}", &found[0]);
    }
}

/// Through both its pods in turn.
fn assert_the_dashboard_serves(s: &Scenario, home: &Namespace, shop: &Namespace, provider: &Provider) {
    let pods = eventually("both pods of the dashboard", || {
        Some(home.pods("app.kubernetes.io/name=reins-dashboard"))
            .filter(|all| all.iter().filter(|pod| pod.is("Ready")).count() == 2)
    });
    let _balancer = provider.forward_to(pods.iter().map(|pod| format!("{}:8484", pod.text("/status/podIP"))).collect());
    s.bind_group(shop, "shop", "viewer");
    let vera = Visitor::signed_in(s, provider, "vera");
    for _ in &pods {
        assert!(!vera.shows("/environments", &["web-1", "Healthy"]).contains(&s.project.name));
    }
    may(s, home, "reins-dashboard", json!({"namespace": home.name, "resource": "secrets", "verb": "get"}), false);
    may(s, home, "reins-dashboard", json!({"group": "reins.dev", "resource": "runactions", "verb": "create"}), false);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_chart_runs_the_quickstart_is_upgraded_in_a_canary_and_leaves_all_behind() {
    require_sandbox();
    load_operator_image();
    let s = Scenario::alone();
    ["reins-system", "shop", "shop-dev", "shop-prod"].into_iter().for_each(|name| s.reserve(name));
    let (_restore, home) = (Restore, restricted("reins-system"));
    let [shop, prod] = ["shop", "shop-prod"].map(Namespace::named);

    let earlier = s.directory.join("earlier").display().to_string();
    cluster().shell(&format!(
        "cp -RL charts/reins {earlier} && sed -i 's/Pipeline to run/{{{{ earlier }}}}/' {earlier}/files/crds/pipelineruns.yaml"
    ));
    let has_earlier_crd = || {
        cluster()
            .objects()
            .get("CustomResourceDefinition", "pipelineruns.reins.dev")
            .to_string()
            .contains("{{ earlier }}")
    };
    cluster().kubectl(&["delete", "-k", "config/rbac"]);
    cluster().kubectl(&["delete", "-k", "config/admission"]);
    // Deleting the CRDs would wait for other scenarios' namespaces, so Helm takes them over from kubectl.
    let tag = format!("--set=image.tag={EARLIER_TAG}");
    home.helm(&["install", "reins", &earlier, &tag, "--take-ownership", "--force-conflicts", "--wait"]);
    assert!(has_earlier_crd());
    let stored = home.get("Secret", "sh.helm.release.v1.reins.v1").text("/data/release").len() * 3 / 4;
    assert!(stored < 512 << 10, "the release takes {stored} bytes of the 1 MiB that a Secret holds");
    may(&s, &home, "reins", json!({"group": "reins.dev", "resource": "pipelineruns", "verb": "watch"}), true);
    for verb in ["get", "list", "create", "patch", "delete"] {
        may(
            &s,
            &home,
            "reins",
            json!({"namespace": "shop-prod", "group": "apps", "resource": "deployments", "verb": verb}),
            false,
        );
    }

    cluster().kubectl(&["apply", "-f", "config/samples/quickstart.yaml"]);
    s.deploy(&[web("1")]).succeeds();
    s.steps(json!([canary(), pause("upgraded"), rolling()]));
    let run = s.deploy(&[gated(web("2"))]);
    s.target.running_pod(CANARY);
    s.run_in(&shop, "web-1").succeeds();
    s.serves(&prod, "web 1 in prod");
    assert_alerts_have_their_metrics(&home);
    assert_mentions(&home.kubectl(&["--as=anyone", "get", "lease", "reins"]), &["reins-"]);

    let (operators, before) = (pods(&home, OPERATORS), [&s.target, &prod].map(|target| pods(target, "")));
    assert_eq!((operators.len(), before[0].len(), before[1].len()), (2, 2, 4));
    let provider = Provider::start(&s, json!({"accounts": {"vera": account("vera", &["shop"])}}));
    home.apply(&secret("oidc", json!({"clientSecret": PASSWORD, "ca.crt": authority()})));
    let dashboard = provider.values() + ",dashboard.oidc.caKey=ca.crt";
    home.helm(&["upgrade", "reins", "charts/reins", "--reset-values", "--wait", &dashboard]);
    assert!(!has_earlier_crd());
    assert_the_dashboard_serves(&s, &home, &shop, &provider);
    eventually("the earlier operators to go", || {
        let all = home.list("Pod", OPERATORS);
        all.iter().all(|pod| pod.at("/spec/containers/0/image") == OPERATOR_IMAGE).then_some(())
    });
    s.target.open_gate(CANARY);
    s.during(&run, "dev/upgraded", || assert_eq!([&s.target, &prod].map(|target| pods(target, "")), before));
    s.target.open_gate(&format!("{STABLE},version=2"));
    assert_eq!(run.succeeds().part("dev/canaryDeploy")["attempts"], 1);
    assert_eq!((pods(&prod, ""), shop.list("PipelineRun", "").len()), (before[1].clone(), 1));
    assert!(pods(&home, OPERATORS).iter().all(|pod| pod.ends_with(" 0")), "an operator has restarted");

    let left =
        || (s.target.fingerprint(), prod.fingerprint(), pods(&prod, ""), shop.kubectl(&["get", "reins", "-o=name"]));
    let before = left();
    home.helm(&["uninstall", "reins", "--wait"]);
    eventually("the operators to go", || home.list("Pod", OPERATORS).is_empty().then_some(()));
    assert!(!cluster().objects().has("ClusterRole", "reins-operator"));
    assert_eq!(left(), before);

    // Another installation, by Kustomize, goes on from that history.
    cluster().kubectl(&["apply", "-k", "config"]);
    s.steps(json!([{"rollingRollback": {}}]));
    s.start().succeeds();
    assert_eq!(s.target.version(), "1");
    s.wait_for_admission(true);
    home.kubectl(&["delete", "deployment", "reins", "--cascade=foreground"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_install_for_one_namespace_has_no_rights_beyond_it_and_has_git_ssh_helm_and_kustomize() {
    require_sandbox();
    load_operator_image();
    let s = Scenario::without_operator();
    let home = restricted(&s.namespace("system").name);
    let name = format!("reins-{}", s.project.name);
    ["ClusterRole", "ClusterRoleBinding"]
        .into_iter()
        .for_each(|kind| s.delete_at_end(kind, &format!("{name}-admission")));
    let values = format!("--set=clusterResources=false,replicas=1,namespaces={{{}}}", s.project.name);
    home.helm(&["install", &name, "charts/reins", &values, "--wait"]);
    for (resource, verb) in [("secrets", "get"), ("serviceaccounts", "impersonate"), ("configmaps", "list")] {
        for namespace in [&s.project.name, &s.target.name, &home.name] {
            let right = json!({"namespace": namespace, "resource": resource, "verb": verb});
            may(&s, &home, &name, right, *namespace == s.project.name);
        }
    }

    let server = GitServer::start(&s);
    let repository = server.repository("web");
    repository.commit(&[
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        ("base/web.yaml", &text_of(&[idle("1")])),
        ("chart/Chart.yaml", CHART_FILE),
        ("chart/templates/page.yaml", &text_of(&[page("page", "from Helm")])),
    ]);
    s.service(repository.service("Kustomize", &["base"]));
    s.steps(json!([pause("go"), rolling()]));
    let run = s.start();
    // To judge an action, the operator needs its one right outside the namespace.
    s.during(&run, "dev/go", || ());
    run.succeeds();
    assert_eq!(s.target.version(), "1");

    // Another commit, or it would come from the cache.
    repository.commit(&[]);
    let (_sshd, url, entries) = repository.over_ssh(&s, "otter-flint-1234");
    s.connector("git", "Git", &url, entries);
    s.define("rsvc", "chart", repository.service("HelmRelease", &["chart"]).with("/manifests/git/url", url));
    s.stages(json!([stage("dev").with("/services/0/name", "chart")]));
    s.start().succeeds();
    assert_eq!(s.target.get("ConfigMap", "page")["data"]["index.html"], "from Helm");

    let pod = home.running_pod(OPERATORS);
    let inside = |line| home.try_kubectl(&["exec", pod.name(), "--", "sh", "-c", line], "");
    assert_mentions(&inside("cat /proc/self/status").unwrap(), &["Uid:\t65532"]);
    assert_mentions(&inside(": >/file").unwrap_err(), &["Read-only file system"]);
    assert!(inside("cat /etc/ssl/certs/ca-certificates.crt").unwrap().matches("BEGIN CERTIFICATE").count() > 100);
    // A request that reaches the operator through the Service, for a Trigger that is not there.
    let address = home.get("Service", &format!("{name}-webhooks")).text("/spec/clusterIP").to_owned();
    let hook = format!("! busybox wget -qO- --post-data={{}} http://{address}/hooks/{}/absent 2>&1", s.project.name);
    eventually("the webhook Service to answer", || cluster().shell(&hook).contains("HTTP/1.1 40").then_some(()));
}

#[test]
fn the_deployer_role_covers_an_ordinary_application_and_no_more() {
    install_routers();
    let s = Scenario::new();
    let binding = s.target.get("RoleBinding", "dev-deployer");
    let role = binding["roleRef"].clone().with("/name", "reins-deployer");
    s.target.apply(&object("RoleBinding", "narrow", json!({"roleRef": role, "subjects": binding["subjects"]})));
    s.target.delete("RoleBinding", "dev-deployer");
    for right in [
        json!({"resource": "pods", "subresource": "exec", "verb": "create"}),
        json!({"resource": "serviceaccounts", "verb": "impersonate"}),
        json!({"resource": "serviceaccounts", "subresource": "token", "verb": "create"}),
        json!({"group": "rbac.authorization.k8s.io", "resource": "rolebindings", "verb": "create"}),
    ] {
        s.wait_for_right("dev-deployer", right.with("/namespace", s.target.name.as_str()), false);
    }

    let other =
        |version, kind, spec| json!({"apiVersion": version, "kind": kind, "metadata": {"name": "web"}, "spec": spec});
    let (backend, selector) =
        (json!({"service": {"name": "web", "port": {"number": 80}}}), json!({"matchLabels": {"app": "web"}}));
    let nightly =
        json!({"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": {"spec": job("web", "true")["spec"]}});
    let rest = [
        web_service(),
        http_route(),
        virtual_service(),
        page("page", "1"),
        secret("key", json!({"key": "1"})),
        claim(),
        autoscaler(),
        object("ServiceAccount", "web", json!({})),
        object("PodDisruptionBudget", "web", json!({"spec": {"maxUnavailable": 1, "selector": selector}})),
        other("networking.k8s.io/v1", "Ingress", json!({"defaultBackend": backend})),
        other("networking.k8s.io/v1", "NetworkPolicy", json!({"podSelector": selector})),
        other("batch/v1", "CronJob", nightly),
    ];
    let release = |workload| [&[mounting(workload, "page")], &rest[..]].concat();
    s.deploy(&release(web("1"))).succeeds();
    s.steps(json!([canary(), shift(50), rolling()]));
    s.service(manifests(&release(web("2"))).with("/traffic", meshed()));
    s.start().succeeds();
    s.steps(json!([rolling()]));
    s.deploy(&release(broken("3"))).reports("RolledBack", "RolloutFailed", &["InvalidImageName"]);
    assert_eq!(s.target.version(), "2");
}
