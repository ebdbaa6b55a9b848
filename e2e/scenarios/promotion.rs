//! Deploying to one Environment what is live in another.

use crate::support::*;

const PROMOTE: &str = "promote web --from dev --to prod";

fn two_stages(s: &Scenario) -> Namespace {
    let prod = s.environment("prod");
    s.stages(json!([stage("dev"), stage("prod")]));
    s.define("Pipeline", "dev-only", json!({"stages": [stage("dev")]}));
    prod
}

fn to_dev<'a>(s: &'a Scenario, inputs: Value) -> Run<'a> {
    s.start_with(json!({"pipelineRef": {"name": "dev-only"}, "inputs": inputs}))
}

fn by_kubectl<'a>(s: &'a Scenario, name: &str, fields: Value) -> Run<'a> {
    let order = fields.with("/service", "web").with("/from", "dev").with("/to", "prod");
    s.define("PipelineRun", name, json!({"promote": order}));
    s.run_in(&s.project, name)
}

/// The Secret `pull`, for the primary artifact's registry.
fn pull_secret(s: &Scenario) -> Value {
    s.project.patch("Secret", "registry", json!({}).labeled("reins.dev/readable", "true"));
    let data = json!({".dockerconfigjson": "<+artifacts.primary.imagePullSecret>"});
    object("Secret", "pull", json!({"type": "kubernetes.io/dockerconfigjson", "data": data}))
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn it_deploys_the_digest_the_commit_and_the_inputs_that_are_live_though_the_tag_and_the_branch_have_moved() {
    let s = Scenario::in_sandbox();
    let (prod, registry, server) = (two_stages(&s), Registry::basic(&s), GitServer::start(&s));
    let (content, repository) = (format!("{}-tested", s.project.name), server.repository("web"));
    let digest = registry.publish("1", &content);
    let pull = pull_secret(&s);
    let file = |edition: &str| {
        // As most charts do, it leaves a digest out.
        let workload = in_container(web(edition), "/image", "<+artifacts.primary.imagePath>:<+artifacts.primary.tag>");
        let workload = in_container(workload, "/imagePullPolicy", "Always");
        let workload = in_container(workload, "/env/0/value", "<+serviceVariables.color>-<+serviceVariables.site>");
        text_of(&[pull.clone(), in_pod(workload, "/imagePullSecrets", json!([{"name": "pull"}]))])
    };
    let commit = repository.commit(&[("k8s/web.yaml", &file("tested"))]);
    let service = repository.service("GoTemplate", &["k8s"]).with("/artifacts/primary", registry.artifact("<+input>"));
    s.service(service.with("/variables", json!({"color": "<+input>.default(grey)", "site": "test"})));
    s.amend("Environment", "prod", needs_approval().with("/variables/site", "live"));
    to_dev(&s, json!({"tag": "1", "color": "red"})).succeeds();
    s.run_in(&s.project, "run-01").delete();
    registry.publish("1", &format!("{}-untested", s.project.name));
    repository.commit(&[("k8s/web.yaml", &file("untested"))]);

    s.runner();
    let shown =
        ["Promote web from dev to prod", &digest[7..19], &commit[..12], "red", "runs: prod", "needs an approval"];
    s.reins(&format!("{PROMOTE} --as rita")).ends(1, &[&shown[..], &["add --yes"]].concat());
    let command = s.reins(&format!("{PROMOTE} --as rita --yes --name ship"));
    let run = s.run_in(&s.project, "ship");
    eventually("the run", || s.project.find("PipelineRun", "ship"));
    run.waits_at("prod", "WaitingForApproval");
    prod.assert_empty();
    s.operator.restart();
    s.approver("alice").does(&run, "Approve", "prod");
    command.ends(0, &[]);
    let pod = prod.running_pod("app=web");
    assert_eq!((prod.version().as_str(), pod.text("/spec/containers/0/env/0/value")), ("tested", "red-live"));
    assert_eq!(prod.kubectl(&["exec", pod.name(), "--", "sh", "-c", "echo $CONTENT"]).trim(), content);
    let entry = &s.reins("history web -e prod -o json").json()[0];
    let fields = ["/action", "/promotedFrom", "/commit", "/startedBy", "/approvedBy/0"].map(|field| entry.text(field));
    assert_eq!(fields, ["Promote", "dev", &commit, "rita", "alice"]);
    assert_eq!(entry["digests"][format!("{}:1", registry.path())], digest);
    s.reins(&format!("{PROMOTE} --as rita --yes --name ship")).ends(0, &["exists already"]);

    // A pod that starts now pulls what the tag has become.
    s.target.delete("Pod", s.target.running_pod("app=web").name());
    let is_new = |pod: &Value| pod.is("Ready") && !pod.to_string().contains(&digest);
    eventually("the new pod alone", || matches!(&s.target.pods("app=web")[..], [pod] if is_new(pod)).then_some(()));
    s.target.wait("Deployment", "web", "ready again", |web| web.at("/status/readyReplicas") == 1);
    s.reins(&format!("{PROMOTE} --yes")).ends(1, &["that tag has moved"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_job_and_a_cron_job_get_the_digests_that_they_had_though_they_keep_no_pods_running() {
    let s = Scenario::in_sandbox();
    let (prod, registry) = (two_stages(&s), Registry::basic(&s));
    let publish = |edition: &str| {
        ["migrate", "nightly"].map(|tag| {
            let digest = registry.publish(tag, &format!("{}-{tag}-{edition}", s.project.name));
            format!("{}:{tag}@{digest}", registry.path())
        })
    };
    let task = |tag: &str| {
        let task = in_container(job(tag, "true"), "/image", format!("{}:{tag}", registry.path()));
        in_pod(in_container(task, "/imagePullPolicy", "Always"), "/imagePullSecrets", json!([{"name": "pull"}]))
    };
    let nightly = json!({"spec": {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": task("nightly")["spec"]}}});
    let service = manifests(&[pull_secret(&s), task("migrate"), object("CronJob", "nightly", nightly)]);
    s.service(service.with("/artifacts/primary", registry.artifact("nightly")));
    let tested = publish("tested");
    to_dev(&s, json!({})).succeeds();
    publish("untested");

    s.reins(&format!("{PROMOTE} --yes")).ends(0, &[]);
    let (migrate, nightly) = (prod.get("Job", "migrate"), prod.get("CronJob", "nightly"));
    assert_eq!([&migrate, nightly.at("/spec/jobTemplate")].map(|own| container(own).text("/image")), tested);

    s.target.kubectl(&["create", "job", "tonight", "--from=cronjob/nightly"]);
    s.target.wait("Job", "tonight", "complete", |job| job.is("Complete"));
    s.reins(&format!("{PROMOTE} --yes")).ends(1, &[":nightly, since that tag has moved"]);
}

#[test]
fn an_image_that_is_no_artifact_keeps_its_digest_in_the_second_environments_registry() {
    let s = Scenario::new();
    let (prod, digest) = (two_stages(&s), format!("sha256:{}", "a".repeat(64)));
    let image = |site: &str| format!("{site}.example/team/proxy:1");
    s.service(manifests(&[in_container(idle("1"), "/image", "<+env.variables.proxy>").with("/spec/replicas", 0)]));
    s.amend("Environment", "dev", json!({"variables": {"proxy": format!("{}@{digest}", image("dev"))}}));
    s.amend("Environment", "prod", json!({"variables": {"proxy": image("prod")}}));
    to_dev(&s, json!({})).succeeds();
    s.reins(&format!("{PROMOTE} --yes")).ends(0, &[]);
    assert_eq!(container(&prod.get("Deployment", "web")).text("/image"), format!("{}@{digest}", image("prod")));
}

#[test]
fn an_image_whose_name_holds_a_secret_is_promoted_with_its_digest_and_never_shown() {
    let s = Scenario::new();
    let (prod, digest, tag) = (two_stages(&s), format!("sha256:{}", "a".repeat(64)), "plover-quartz-4711");
    s.project.apply(&secret("build", json!({"tag": tag})).labeled("reins.dev/readable", "true"));
    let workload = in_container(idle("1"), "/image", "{{ .Values.image }}").with("/spec/replicas", 0);
    let image = "<+env.name>.example/proxy:<+secrets.getValue('build/tag')><+env.variables.pin>";
    s.service(manifests(&[workload]).with("/values/image", image));
    s.amend("Environment", "dev", json!({"variables": {"pin": format!("@{digest}")}}));
    s.amend("Environment", "prod", json!({"variables": {"pin": ""}}));
    to_dev(&s, json!({})).succeeds();
    s.reins(&format!("{PROMOTE} --yes")).ends(0, &[]);
    assert_eq!(container(&prod.get("Deployment", "web")).text("/image"), format!("prod.example/proxy:{tag}@{digest}"));
    let shown = s.project.kubectl(&["get", "reins", "--output=json"]);
    assert!(!shown.contains(tag) && !shown.contains("\"#"), "{shown}");
}

#[test]
fn it_refuses_files_from_a_secret_that_have_changed_since_their_deployment() {
    let s = Scenario::new();
    let prod = two_stages(&s);
    let source = json!({"renderer": "Plain", "secretFiles": {"name": "files", "keys": {"page.yaml": "page"}}});
    s.service(json!({"manifests": source}));
    let offer = |text: &str, other: &str| {
        let files = secret("files", json!({"page": text_of(&[page("page", text)]), "other": other}));
        s.project.apply(&files.labeled("reins.dev/readable", "true"));
    };
    offer("tested", "1");
    to_dev(&s, json!({})).succeeds();
    offer("untested", "1");
    by_kubectl(&s, "ship", json!({})).reports("Failed", "NotPromotable", &["Secret files has changed", "deploy there"]);
    prod.assert_empty();
    offer("tested", "2");
    s.reins(&format!("{PROMOTE} --yes")).ends(0, &[]);
    assert_eq!(prod.get("ConfigMap", "page")["data"]["index.html"], "tested");
}

#[test]
fn a_config_map_that_an_expression_names_comes_as_it_was_unless_each_environment_has_its_own() {
    let s = Scenario::new();
    let prod = two_stages(&s);
    let offer = |text: &str| {
        let template = text_of(&[page("page", &format!("{text} {{{{ .Values.site }}}}"))]);
        s.project.apply(&config_map("web-files", json!({"page.yaml": template})));
        for site in ["dev", "prod"] {
            s.project.apply(&config_map(site, json!({"own.yaml": format!("site: {site}-{text}")})));
        }
    };
    let own = json!({"path": "own.yaml", "configMapRef": {"name": "<+env.name>"}});
    s.service(json!({"manifests": {"configMapRef": {"name": "<+service.name>-files"}}, "valuesFiles": [own]}));
    offer("tested");
    to_dev(&s, json!({})).succeeds();
    offer("edited");
    s.reins(&format!("{PROMOTE} --yes")).ends(0, &[]);
    assert_eq!(prod.get("ConfigMap", "page")["data"]["index.html"], "tested prod-edited");
}

#[test]
fn it_refuses_a_source_that_is_absent_in_mid_rollout_edited_or_unhealthy() {
    let s = Scenario::new();
    let prod = two_stages(&s);
    s.amend("Environment", "dev", json!({"drift": "Ignore"}));
    s.service(manifests(&[gated(web("1"))]));
    s.reins(&format!("{PROMOTE} --yes")).ends(1, &["web is not deployed in dev"]);
    s.reins("promote web --from dve --to prod").ends(1, &["no Environment dve", "dev, prod"]);
    s.reins("promote wbe --from dev --to prod").ends(1, &["did you mean web?"]);
    let first = to_dev(&s, json!({}));
    first.at_step("rollingDeploy");
    s.target.running_pod("app=web");
    s.reins(&format!("{PROMOTE} --yes")).ends(1, &["in mid-rollout", &first.name]);
    by_kubectl(&s, "early", json!({})).reports("Failed", "NotPromotable", &["in mid-rollout"]);
    s.target.open_gate("app=web");
    first.succeeds();
    by_kubectl(&s, "stale", json!({"revision": 7})).reports("Failed", "NotPromotable", &["revision 1 of web is live"]);

    let old = s.target.running_pod("app=web");
    s.target.delete("Pod", old.name());
    s.target.wait("Deployment", "web", "without a ready pod", |web| web.at("/status/readyReplicas").is_null());
    s.reins(&format!("{PROMOTE} --yes")).ends(1, &["web in dev is unhealthy", "Deployment"]);
    s.target.kubectl(&["set", "env", "deployment/web", "PAGE=by-hand"]);
    s.reins(&format!("{PROMOTE} --yes")).ends(1, &["is not as it was deployed", "PAGE"]);
    prod.assert_empty();
}

#[test]
fn what_steps_have_made_another_version_is_neither_in_sync_nor_promoted() {
    let s = Scenario::new();
    let prod = two_stages(&s);
    let patch = |container: Value| {
        let patch = in_pod(json!({}), "/containers", json!([container.with("/name", "web")]));
        json!({"patch": {"workload": "Deployment/web", "patch": patch}})
    };
    let (image, variable) =
        (patch(json!({"image": "busybox:1.37"})), patch(json!({"env": [{"name": "FIX", "value": "1"}]})));
    s.service(manifests(&[idle("1")]));
    let leads_to = |steps: Value, state: &str| {
        s.define("Pipeline", "dev-only", json!({"stages": [stage("dev").with("/steps", steps)]}));
        to_dev(&s, json!({})).succeeds();
        eventually(state, || (s.reins("status -e dev -o json").json()[0]["state"] == state).then_some(()));
    };
    leads_to(json!([rolling(), image]), "Modified");
    s.reins("diff web -e dev").ends(0, &["the image busybox:1.37, which is not in its revision"]);
    s.reins(&format!("{PROMOTE} --yes")).ends(1, &["is Modified", "the image busybox:1.37"]);
    leads_to(json!([rolling(), variable.clone()]), "InSync");
    leads_to(json!([variable]), "Modified");
    s.reins(&format!("{PROMOTE} --yes")).ends(1, &["run run-03 has changed Deployment/web"]);
    prod.assert_empty();
}

#[test]
fn it_takes_the_pipeline_that_deploys_there_and_the_service_as_it_was_deployed() {
    let s = Scenario::new();
    let prod = two_stages(&s);
    s.stages(json!([plain("build", &[hold()]), stage("dev"), plain("signoff", &[approval()]), stage("prod")]));
    s.service(chart("HelmRelease", &[idle("1")]));
    let tested = to_dev(&s, json!({}));
    tested.succeeds();
    s.service(chart("HelmRelease", &[idle("2")]));
    let run = by_kubectl(&s, "ship", json!({}));
    run.waits_at("signoff/gate", "WaitingForApproval");
    s.approver("alice").does(&run, "Approve", "signoff/gate");
    run.succeeds();
    assert_eq!(prod.version(), "1");
    let entry = &s.reins("history web -e prod -o json").json()[0];
    assert_eq!((entry.text("/pipeline"), entry.text("/approvedBy/0")), ("web", "alice"));

    s.define("Pipeline", "direct", json!({"stages": [stage("prod")]}));
    s.reins(&format!("{PROMOTE} --yes")).ends(1, &["several Pipelines deploy web to prod: direct, web", "--pipeline"]);
    s.reins(&format!("{PROMOTE} --yes --pipeline dev-only")).ends(1, &["does not deploy web to prod"]);
    s.reins(&format!("{PROMOTE} --yes --pipeline direct")).ends(0, &[]);
    s.project.kubectl(&["delete", "pipelineruns", "--all"]);
    s.reins(&format!("{PROMOTE} --yes --pipeline direct"))
        .ends(1, &["Service web has changed", "deploy it to dev again"]);
    assert_eq!(prod.version(), "1");
}
