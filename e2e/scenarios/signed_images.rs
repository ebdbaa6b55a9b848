//! An Environment that takes only images that cosign has signed.

use crate::support::signing::Signer;
use crate::support::*;

const REFUSED: &str = "PolicyEvaluationFailure";

/// A registry whose tag `good` is signed with the key that `dev` demands, and whose tag `bad` is not signed.
struct Images {
    registry: Registry,
    signer: Signer,
    /// The tag `good` with its digest.
    pinned: String,
}

impl Images {
    fn new(s: &Scenario) -> Self {
        let registry = Registry::basic(s);
        let (signer, digest) = (Signer::new(s, &registry, "ci"), registry.publish("good", "good"));
        signer.sign(&digest);
        registry.publish("bad", "bad");
        let images = Self { pinned: format!("{}:good@{digest}", registry.path()), registry, signer };
        images.demand(s);
        images
    }

    fn demand(&self, s: &Scenario) {
        s.amend("Environment", "dev", json!({"signedImages": {"keys": [self.signer.public_key()]}}));
    }

    fn named(&self, tag: &str) -> String {
        format!("{}:{tag}", self.registry.path())
    }

    fn in_workload(&self, workload: Value, tag: &str) -> Value {
        in_container(workload, "/image", self.named(tag))
    }

    /// [`idle`], whose version is its image's tag.
    fn web(&self, tag: &str) -> Value {
        self.in_workload(idle(tag), tag)
    }

    /// A Job that is a hook, and starts no pod.
    fn hook(&self, events: &str, tag: &str) -> Value {
        let hook = self.in_workload(job("hook", "true"), tag).with("/spec/completions", 0);
        hook.with("/metadata/annotations", json!({"helm.sh/hook": events}))
    }
}

fn image(target: &Namespace, kind: &str, name: &str) -> String {
    container(&target.get(kind, name)).text("/image").into()
}

/// The run is refused, and has written nothing.
#[track_caller]
fn refuses<'a>(s: &'a Scenario, words: &[&str], start: impl FnOnce() -> Run<'a>) {
    let before = s.target.fingerprint();
    start().reports("Failed", REFUSED, words);
    assert_eq!(s.target.fingerprint(), before);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn only_a_signature_of_that_digest_by_one_of_the_keys_counts() {
    let s = Scenario::in_sandbox();
    let images = Images::new(&s);
    let Images { registry, signer, pinned } = &images;
    let [old, foreign, attested, copied] =
        ["old", "foreign", "attested", "copied"].map(|tag| registry.publish(tag, tag));
    let stranger = Signer::new(&s, registry, "stranger");
    signer.sign_under_tag(&old);
    stranger.sign(&foreign);
    signer.attest(&attested);
    let tag_of = |digest: &str, end: &str| digest.replace(':', "-") + end;
    registry.tag(&tag_of(&copied, ".sig"), &registry.digest_of(&tag_of(&old, ".sig")));
    registry.tag(&tag_of(&copied, ""), &registry.digest_of(&tag_of(&registry.digest_of("good"), "")));
    for (tag, words) in [
        ("bad", "has no signature"),
        ("foreign", "is signed with none of the keys"),
        ("attested", "has an attestation, which is no signature"),
        ("copied", "was made for another image"),
        (&format!("good@{foreign}"), "none of the keys"),
    ] {
        let workload = images.in_workload(idle("1"), tag);
        let said = ["Environment dev takes only signed images", "Deployment/web", &images.named(tag), words];
        refuses(&s, &said, || s.deploy(&[page("page", "1"), workload]));
    }
    s.amend("Environment", "dev", json!({"signedImages": {"exempt": [images.named("bad")]}}));
    let exempt_at = |digest: &str| s.deploy(&[images.in_workload(idle("1"), &format!("bad@{digest}"))]);
    refuses(&s, &["none of the keys"], || exempt_at(&foreign));
    exempt_at(&registry.digest_of("bad")).succeeds();
    s.deploy(&[images.web("old")]).succeeds();
    s.reins("diff --pipeline web").ends(0, &[]);
    assert_eq!(image(&s.target, "Deployment", "web"), format!("{}@{old}", images.named("old")));
    s.amend("Environment", "dev", json!({"signedImages": {"keys": [signer.public_key(), stranger.public_key()]}}));
    s.deploy(&[images.web("foreign")]).succeeds();

    // The registry has no referrers API. This one has, in two pages, and hides the tags that stand in for it.
    let mut front = Site::start(
        &s,
        &format!(
            r#"location ~ /manifests/sha256- {{ return 404; }}
               location ~ /referrers/ {{
                 if ($arg_page = "") {{ add_header Link '<$uri?page=2>; rel="next"'; return 200 '{{"manifests": []}}'; }}
                 rewrite /referrers/sha256:(.*) /v2/team/web/manifests/sha256-$1 break; proxy_pass https://{0}; }}
               location /v2/ {{ proxy_pass https://{0}; }}"#,
            registry.address
        ),
    );
    s.connector("front", "Registry", &front.url(""), login());
    let moved = |image: &str| image.replace(&registry.address, &front.address);
    s.deploy(&[in_container(idle("1"), "/image", moved(&images.named("good")))]).succeeds();
    assert_eq!(image(&s.target, "Deployment", "web"), moved(pinned));
    front.stop();
    s.start().reports("Failed", "Connectivity", &["its signature cannot be checked"]);

    s.amend("Environment", "dev", json!({"signedImages": {"keys": ["cosign.pub"]}}));
    s.judges("Environment", "dev", "InvalidDefinition", "signedImages.keys.0: this is no public key");
    s.start().reports("Failed", "InvalidDefinition", &["signedImages.keys.0"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn every_image_of_every_step_is_checked_before_the_stages_first_write() {
    let s = Scenario::in_sandbox();
    let (images, widgets) = (Images::new(&s), s.widgets());
    let (good, bad) = (images.named("good"), images.named("bad"));
    let all = |image: &str| {
        let task = in_container(job("task", "true"), "/image", image);
        let cron = json!({"spec": {"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": {"spec": task["spec"]}}});
        [
            in_pod(images.web("good"), "/initContainers", json!([{"name": "first", "image": image}])),
            object("CronJob", "nightly", cron),
            widgets.object("a", json!({"image": image, "template": task["spec"]["template"]})),
            in_pod(images.web("good"), "/volumes", json!([{"name": "data", "image": {"reference": image}}])),
            object("Pod", "bare", json!({"spec": task["spec"]["template"]["spec"]})),
        ]
    };
    for object in all(&bad) {
        refuses(&s, &[object.name(), &bad], || s.deploy(std::slice::from_ref(&object)));
    }
    let sidecar = in_pod(images.web("good"), "/initContainers", json!([{"name": "proxy", "image": IMAGE}]));
    s.amend("Environment", "dev", json!({"signedImages": {"exempt": ["docker.io/library/*"]}}));
    s.deploy(&[&all(&good)[1..3], &[sidecar]].concat()).succeeds();
    let cron = s.target.get("CronJob", "nightly");
    let (web, widget) = (s.target.get("Deployment", "web"), widgets.find("a").unwrap());
    for written in [container(&web), container(cron.at("/spec/jobTemplate")), container(&widget), &widget["spec"]] {
        assert_eq!(written.text("/image"), images.pinned);
    }
    assert_eq!(web.text("/spec/template/spec/initContainers/0/image"), IMAGE);

    let with_task = |deployed: &str, applied: &str| {
        let task = images.in_workload(job("task", "true"), applied).with("/spec/completions", 0);
        s.service(manifests(&[images.web(deployed)]).with("/manifests/inline/task.yaml", held_back(&[task])));
    };
    let apply = json!({"apply": {"paths": ["task.yaml"]}});
    let patch = |kind: &str, body: Value| json!({"patch": {"workload": "Deployment/web", "type": kind, "patch": body}});
    let at = "/spec/template/spec/containers/0/image";
    let merge =
        |image: &str| patch("Strategic", in_pod(json!({}), "/containers", json!([{"name": "web", "image": image}])));
    let replace = |image: &str| patch("Json", json!([{"op": "replace", "path": at, "value": image}]));
    let copy = patch("Json", json!([{"op": "copy", "from": "/metadata/name", "path": at}]));
    let forged = patch("Merge", json!({"metadata": {"annotations": {"reins.dev/before-canary": "{}"}}}));
    let back = patch("Merge", json!({"metadata": {"annotations": {"deprecated.deployment.rollback.to": "1"}}}));
    let script = json!({"script": {"run": "true", "image": IMAGE, "clusterAccess": true}});
    for (deployed, applied, steps, words) in [
        ("bad", "good", json!([apply, rolling()]), "Deployment/web"),
        ("good", "bad", json!([rolling(), apply]), "Job/task"),
        ("good", "bad", json!([apply]), "Job/task"),
        ("bad", "good", json!([{"dryRun": {}}]), &bad),
        ("bad", "good", json!([canary(), rolling()]), &bad),
        ("bad", "good", json!([new_color(), swap()]), &bad),
        ("good", "good", json!([rolling(), merge(&bad)]), &bad),
        ("good", "good", json!([replace(&bad)]), &bad),
        ("good", "good", json!([copy]), "use add or replace"),
        ("good", "good", json!([forged]), "which an undo trusts"),
        ("good", "good", json!([back]), "restore images unchecked"),
        ("good", "good", json!([script]), "allowClusterAccess"),
    ] {
        with_task(deployed, applied);
        s.steps(steps);
        refuses(&s, &[words], || s.start());
    }
    for (tag, step) in [("a", merge(&images.named("a"))), ("b", replace(&images.named("b")))] {
        images.registry.tag(tag, &images.registry.digest_of("good"));
        s.steps(json!([apply, step]));
        s.start().succeeds();
        assert_eq!(image(&s.target, "Deployment", "web"), images.pinned.replace(":good", &format!(":{tag}")));
    }
    assert_eq!(image(&s.target, "Job", "task"), images.pinned);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn helm_and_kustomize_deploy_only_what_was_checked_hooks_included() {
    let s = Scenario::in_sandbox();
    let images = Images::new(&s);
    let (bad, with_hook) = (images.named("bad"), |events, tag| [images.web("good"), images.hook(events, tag)]);
    let files = json!({"kustomization.yaml": "resources: [web.yaml]", "web.yaml": text_of(&[images.web("bad")])});
    let in_crds = chart("HelmRelease", &[page("page", "1")])
        .with("/manifests/inline/crds~1web.yaml", text_of(&[images.web("good")]));
    for (service, words) in [
        (json!({"manifests": {"renderer": "Kustomize", "inline": files}}), &*bad),
        (chart("Helm", &with_hook("post-install", "bad")), "Job/hook"),
        (chart("HelmRelease", &with_hook("pre-delete", "bad")), "Job/hook"),
        (in_crds, "move it to templates/"),
    ] {
        s.service(service);
        refuses(&s, &[words], || s.start());
    }
    // `helm template` leaves a test out, and `helm upgrade` would run this one.
    s.service(chart("HelmRelease", &with_hook("test,pre-install", "bad")));
    s.start().reports("RolledBack", REFUSED, &["Job/hook", &bad, "was not checked"]);
    assert_eq!(s.target.inventory(), [""; 0]);

    s.service(chart("HelmRelease", &with_hook("pre-install,pre-rollback,pre-delete", "good")));
    s.start().succeeds();
    assert_eq!([image(&s.target, "Deployment", "web"), image(&s.target, "Job", "hook")], [&*images.pinned; 2]);

    // The hooks in Helm's record are checked again when they are to run.
    s.amend("Environment", "dev", json!({"signedImages": {"exempt": [images.named("bad")]}}));
    s.service(chart("HelmRelease", &with_hook("pre-rollback,pre-delete", "bad")));
    s.start().succeeds();
    s.amend("Environment", "dev", json!({"signedImages": {"exempt": null}}));
    for step in [json!({"delete": {"release": true}}), json!({"rollingRollback": {"toRevision": 2}})] {
        s.steps(json!([step]));
        refuses(&s, &["Job/hook", &bad], || s.start());
    }
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_tag_that_moves_changes_neither_the_canarys_promotion_nor_a_correction_nor_a_later_environment() {
    let s = Scenario::in_sandbox();
    let (images, prod) = (Images::new(&s), s.environment("prod"));
    s.amend("Environment", "dev", json!({"drift": "Correct"}));
    s.project.patch("Secret", "registry", json!({}).labeled("reins.dev/readable", "true"));
    let data = json!({".dockerconfigjson": "<+artifacts.primary.imagePullSecret>"});
    let pull = object("Secret", "pull", json!({"type": "kubernetes.io/dockerconfigjson", "data": data}));
    let workload = in_pod(images.web("good"), "/imagePullSecrets", json!([{"name": "pull"}]));
    s.service(manifests(&[pull, workload]).with("/artifacts/primary", images.registry.artifact("good")));
    s.stages(json!([stage("dev").with("/steps", json!([canary(), pause("look"), rolling()])), stage("prod")]));
    let run = s.start();
    s.during(&run, "dev/look", || {
        assert_eq!(s.target.running_pod(CANARY).text("/spec/containers/0/image"), images.pinned);
        images.registry.tag("good", &images.registry.digest_of("bad"));
        s.amend("Environment", "prod", json!({"signedImages": {"keys": [images.signer.public_key()]}}));
        s.operator.restart();
    });
    let refusal = run.sees("prod", "Failed");
    assert_mentions(refusal.part("prod").text("/message"), &["Environment prod", "has no signature"]);
    run.ends();
    prod.assert_empty();
    assert_eq!(image(&s.target, "Deployment", "web"), images.pinned);

    s.target.delete("Deployment", "web");
    eventually("the correction", || s.target.find("Deployment", "web"));
    assert_eq!(image(&s.target, "Deployment", "web"), images.pinned);
    s.define("PipelineRun", "ship", json!({"promote": {"service": "web", "from": "dev", "to": "prod"}}));
    s.run_in(&s.project, "ship").succeeds();
    assert_eq!(image(&prod, "Deployment", "web"), images.pinned);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_undo_restores_an_unsigned_image_and_no_other_way_back_does() {
    let s = Scenario::in_sandbox();
    let images = Images::new(&s);
    let (bad, lift) = (images.named("bad"), || s.amend("Environment", "dev", json!({"signedImages": null})));
    lift();
    ["good", "bad"].iter().for_each(|tag| drop(s.deploy(&[images.web(tag)]).succeeds()));
    images.demand(&s);
    s.steps(json!([rolling(), {"restart": {"workload": "Deployment/absent"}}]));
    s.deploy(&[images.web("good")]).says("RolledBack", &["Deployment/absent"]);
    assert_eq!(image(&s.target, "Deployment", "web"), bad);

    let go_back = |name: &str, to: u32| {
        s.define("PipelineRun", name, json!({"rollback": {"service": "web", "environment": "dev", "toRevision": to}}));
        s.run_in(&s.project, name)
    };
    go_back("to-signed", 1).succeeds();
    assert_eq!(image(&s.target, "Deployment", "web"), images.pinned);
    refuses(&s, &[&bad, "has no signature"], || go_back("to-unsigned", 2));

    // A color that was staged before the demand is not swapped in after it.
    lift();
    s.steps(json!([new_color()]));
    s.deploy(&[images.web("bad"), web_service()]).succeeds();
    images.demand(&s);
    s.steps(json!([swap()]));
    refuses(&s, &[&bad, "deployed without a check"], || s.start());
    s.steps(json!([new_color(), swap()]));
    let done = s.deploy(&[images.web("good"), web_service()]).succeeds();
    let color = done.part("dev/blueGreenSwap").text("/outputs/color");
    assert_eq!(image(&s.target, "Deployment", &format!("web-{color}")), images.pinned);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_artifacts_own_connector_is_used_and_a_secret_in_an_images_name_is_not_recorded() {
    let s = Scenario::in_sandbox();
    let (images, tag) = (Images::new(&s), "plover-quartz-4711");
    s.connector(
        "stale",
        "Registry",
        &format!("https://{}", images.registry.address),
        login().with("/password", "expired"),
    );
    images.registry.tag(tag, &images.registry.digest_of("good"));
    s.project.apply(&secret("build", json!({"tag": tag})).labeled("reins.dev/readable", "true"));
    let hidden = in_container(as_app(idle("1"), "hidden"), "/image", images.named("{{ .Values.tag }}"));
    let service = manifests(&[images.web("good"), hidden]).with("/values/tag", "<+secrets.getValue('build/tag')>");
    s.service(service.with("/artifacts/primary", images.registry.artifact("good")));
    s.start().succeeds();
    assert_eq!(image(&s.target, "Deployment", "hidden"), images.pinned.replace(":good", &format!(":{tag}")));
    let shown = s.project.kubectl(&["get", "reins", "--output=json"]);
    assert!(shown.contains(&images.registry.digest_of("good")) && !shown.contains(tag), "{shown}");
}
