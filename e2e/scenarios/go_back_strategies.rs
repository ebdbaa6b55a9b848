//! Going back where the deployment was more than a rolling update of tagged manifests.

use crate::go_back::{after, back};
use crate::support::*;

#[test]
fn a_helm_release_goes_back_past_failed_upgrades_and_loses_what_it_had_added() {
    let s = after(&[]);
    s.amend("Environment", "dev", json!({"historyLimit": 3}));
    let deploy = |objects: &[Value], phase| {
        s.service(chart("HelmRelease", objects));
        s.start().reaches(phase);
    };
    deploy(&[idle("1")], "Succeeded");
    deploy(&[broken("x")], "RolledBack");
    deploy(&[idle("2"), page("added", "2")], "Succeeded");
    s.project.delete("rsvc", "web");

    assert_eq!(back(&s, &["ConfigMap/added"]), "1");
    assert!(!s.target.has("ConfigMap", "added"));
    let history: Value = s.target.helm(&["history", "web-dev", "--output=json"]).parse().unwrap();
    let last = history.items("").last().unwrap();
    assert_eq!((last.text("/status"), last.text("/description")), ("deployed", "Rollback to 1"));
}

#[test]
fn blue_green_goes_back_through_its_colors_without_a_failed_request() {
    let s = after(&[]);
    s.steps(json!([new_color(), swap(), {"blueGreenScaleDown": {"drain": "2s"}}]));
    for version in ["1", "2", "3"] {
        s.deploy(&[draining(web(version)), web_service()]).succeeds();
    }
    let load = s.load("3");
    for version in ["2", "1"] {
        s.reins("rollback web -e dev --as rita --yes").ends(0, &[]);
        assert_eq!(s.target.behind("web"), [version]);
    }
    load.assert_saw_in_turn(&["3", "2", "1"]);
}

#[test]
fn a_canary_that_a_vanished_run_has_left_goes_first() {
    let s = after(&["1", "2"]);
    s.steps(json!([canary(), hold(), rolling()]));
    let run = s.deploy(&[web("3")]);
    run.at_step("hold");
    s.operator.kill();
    s.project.patch("PipelineRun", &run.name, json!({"metadata": {"finalizers": null}}));
    run.delete();
    s.operator.start();

    assert_eq!(back(&s, &["web-canary"]), "2");
    assert!(!s.target.has("Deployment", "web-canary"));
    assert_eq!(back(&s, &[]), "1");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_tag_that_has_moved_gives_way_to_the_image_that_ran() {
    require_sandbox();
    let s = after(&[]);
    let registry = Registry::basic(&s);
    let logins = json!({"auths": {&registry.address: {"username": USER, "password": PASSWORD}}});
    let pull = secret("pull", json!({".dockerconfigjson": logins.to_string()}));
    s.target.apply(&pull.with("/type", "kubernetes.io/dockerconfigjson"));
    let image = format!("{}:latest", registry.path());
    let workload = |version: &str, image: &str| {
        in_pod(in_container(web(version), "/image", image), "/imagePullSecrets", json!([{"name": "pull"}]))
    };
    let digests = ["1", "2"].map(|version| {
        let digest = registry.publish("latest", &format!("{} {version}", s.project.name));
        s.deploy(&[workload(version, &image)]).succeeds();
        digest
    });

    assert_eq!(back(&s, &[&digests[0][7..19], &digests[1][7..19]]), "1");
    let pod = s.target.running_pod("version=1");
    assert_eq!(pod.text("/spec/containers/0/image"), format!("{image}@{}", digests[0]));
    assert_mentions(pod.text("/status/containerStatuses/0/imageID"), &[&digests[0]]);

    // So it is if the tag is a secret, which no record may show.
    let tag = "plover-quartz-4711";
    s.project.apply(&secret("build", json!({"tag": tag})).labeled("reins.dev/readable", "true"));
    let digests = ["3", "4"].map(|version| {
        let digest = registry.publish(tag, &format!("{} {version}", s.project.name));
        let workload = workload(version, &image.replace("latest", "{{ .Values.tag }}"));
        let service = manifests(&[in_container(workload, "/imagePullPolicy", "Always")]);
        s.service(service.with("/values/tag", "<+secrets.getValue('build/tag')>"));
        s.start().succeeds();
        digest
    });
    assert_eq!(back(&s, &[]), "3");
    assert_mentions(s.target.running_pod("version=3").text("/status/containerStatuses/0/imageID"), &[&digests[0]]);
    assert!(!s.project.kubectl(&["get", "reins", "--output=json"]).contains(tag));
}
