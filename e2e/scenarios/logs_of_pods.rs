//! A run keeps the logs of hooks, Jobs and crashed containers, which it reads as the deployer.

use crate::support::*;

/// It is too short for the mask of the manifests' Secrets, and the run never reads it.
const PASSWORD: &str = "w4lnut";

/// The pod has `$PASSWORD` from a Secret that is not among the manifests.
fn with_password(s: &Scenario, workload: Value) -> Value {
    s.target.apply(&secret("outside", json!({"PASSWORD": PASSWORD})));
    in_container(workload, "/envFrom", json!([{"secretRef": {"name": "outside"}}]))
}

/// What each container has printed, by the name of its pod up to the first dash, and its own name.
fn by_container(printed: &str, part: &str) -> Vec<(String, Vec<String>)> {
    let mut all = Vec::<(String, Vec<String>)>::new();
    for line in lines_of(printed, part) {
        match line.strip_prefix("==> pod ").and_then(|rest| rest.split_once(", container ")) {
            Some((pod, rest)) => {
                let [pod, container] = [pod, rest].map(|name| name.split(['-', ' ', ',']).next().unwrap());
                all.push((format!("{pod}/{container}"), Vec::new()));
            }
            None => all.last_mut().unwrap().1.push(line.into()),
        }
    }
    all
}

fn logged(name: &str, first: &str, count: usize) -> (String, Vec<String>) {
    (name.into(), [vec![first.into()], numbers(1, count)].concat())
}

fn assert_hooks_are_kept(renderer: &str) {
    let s = Scenario::new();
    let hook = |name: &str, event: &str, end: &str| {
        with_password(&s, job(name, &format!("echo {name} with $PASSWORD; seq 30; {end}")))
            .annotated("helm.sh/hook", event)
            .annotated("helm.sh/hook-delete-policy", "hook-succeeded,hook-failed")
    };
    s.service(chart(
        renderer,
        &[idle("1"), hook("migrate", "pre-install", "true"), hook("check", "post-install", "exit 3")],
    ));
    let run = s.start();
    run.reaches("RolledBack");
    assert_eq!(s.target.list("Job", ""), [Value::Null; 0]);
    let expected = [logged("migrate/task", "migrate with ***", 30), logged("check/task", "check with ***", 30)];
    assert_eq!(by_container(&s.logs(&run, ""), "dev/rollingDeploy"), expected);
}

#[test]
fn hooks_that_their_policy_deletes_are_kept() {
    assert_hooks_are_kept("Helm");
}

#[test]
fn hooks_that_helm_itself_runs_and_deletes_are_kept() {
    assert_hooks_are_kept("HelmRelease");
}

#[test]
fn a_job_of_the_manifests_is_kept_by_the_run_that_starts_it_and_by_no_later_one() {
    let s = Scenario::new();
    let prepare = json!([{"name": "prepare", "image": IMAGE, "command": ["sh", "-c", "echo ready; seq 2"]}]);
    let seed =
        in_pod(job("seed", "echo seeding with otter-granite-$((4700 + 11)); seq 30"), "/initContainers", prepare);
    let objects = [seed, secret("unused", json!({"key": "otter-granite-4711"}))];
    let first = s.deploy(&objects);
    first.succeeds();
    let mut kept = by_container(&s.logs(&first, ""), "dev/rollingDeploy");
    kept.sort();
    assert_eq!(kept, [logged("seed/prepare", "ready", 2), logged("seed/task", "seeding with ***", 30)]);
    let second = s.deploy(&objects);
    second.succeeds();
    assert_eq!(s.logs(&second, ""), "");
}

#[test]
fn a_job_keeps_each_run_of_a_container_that_restarts_and_at_most_twenty_logs() {
    let s = Scenario::new();
    let text =
        "if [ -e /state/ran ]; then echo second; seq 3; else touch /state/ran; echo first; seq 5; sleep 3; exit 1; fi";
    let again = in_pod(running(breakable(job("again", ""), "true"), text), "/restartPolicy", "OnFailure");
    let container = |number| json!({"name": format!("c{number}"), "image": IMAGE, "command": ["echo", "done"]});
    let wide = in_pod(job("wide", ""), "/containers", Value::from_iter((0..21).map(container)));
    let run = s.deploy(&[again.with("/spec/backoffLimit", 2), wide]);
    run.succeeds();
    let kept = by_container(&s.logs(&run, ""), "dev/rollingDeploy");
    let (again, wide): (Vec<_>, Vec<_>) = kept.into_iter().partition(|(name, _)| name == "again/task");
    assert_eq!(again, [logged("again/task", "first", 5), logged("again/task", "second", 3)]);
    assert_eq!(wide.len(), 20);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn each_different_crash_in_another_cluster_is_kept_masked_after_the_undo_has_deleted_its_pod() {
    let s = Scenario::in_sandbox();
    let credential = json!({"token": s.project.kubectl(&["create", "token", "dev-deployer"]), "ca.crt": authority()});
    s.connector("cluster", "Kubernetes", &format!("https://{NODE}:6443"), credential);
    let place = json!({"name": "main", "namespace": s.target.name, "connectorRef": {"name": "cluster"}});
    s.define("Environment", "dev", json!({"infrastructures": [place]}));
    let text = "if [ -e /state/ran ]; then echo locked; seq 20; echo by $PASSWORD; exit 2; fi
        touch /state/ran; echo cause: $PASSWORD; seq 40; sleep 3; exit 1";
    let crashing = with_password(&s, running(breakable(web("1"), "true"), text));
    let run = s.deploy(&[in_container(crashing, "/terminationMessagePolicy", "FallbackToLogsOnError")]);
    run.reports("RolledBack", "RolloutFailed", &["20 | by ***"]);
    eventually("the pod to go", || s.target.list("Pod", "").is_empty().then_some(()));

    let mut later = logged("web/web", "locked", 20);
    later.1.push("by ***".into());
    assert_eq!(by_container(&s.logs(&run, ""), "dev/rollingDeploy"), [logged("web/web", "cause: ***", 40), later]);
    s.assert_hidden(PASSWORD);
}

#[test]
fn an_init_container_that_crashes_and_a_container_that_never_gets_ready_are_kept() {
    let s = Scenario::new();
    let init = json!([{"name": "init", "image": IMAGE, "command": ["sh", "-c", "echo no schema; seq 15; exit 1"]}]);
    let unready = as_app(running(web("1"), "echo waiting for the queue; seq 15; sleep 3600"), "stuck");
    let run = s.deploy(&[in_pod(web("1"), "/initContainers", init), unready]);
    eventually("the crash", || s.logs(&run, "").contains("no schema").then_some(()));
    let is_up = |pod: &Value| pod.at("/status/containerStatuses/0/state/running").is_object();
    let pod = eventually("the other pod", || s.target.list("Pod", "app=stuck").into_iter().find(is_up));
    eventually("its lines", || s.target.kubectl(&["logs", pod.name()]).contains("15").then_some(()));
    s.let_operator_catch_up();
    s.runner().fails(&run, "dev/rollingDeploy");
    run.reaches("RolledBack");
    let expected = [logged("web/init", "no schema", 15), logged("stuck/web", "waiting for the queue", 15)];
    assert_eq!(by_container(&s.logs(&run, ""), "dev/rollingDeploy"), expected);
}

#[test]
fn a_crash_that_the_health_watch_finds_is_kept_and_masked_though_its_secret_has_changed() {
    let s = Scenario::new();
    s.steps(json!([rolling(), hold()]));
    let run =
        s.deploy(&[with_password(&s, running(web("1"), &format!("echo up with $PASSWORD; seq 30; {SERVE}; exit 1")))]);
    run.at_step("hold");
    assert_eq!(s.logs(&run, ""), "", "a healthy container's log is not read");
    // The container still has the password that it has started with.
    s.target.patch("Secret", "outside", json!({"stringData": {"PASSWORD": "rotated-meanwhile"}}));
    s.target.crash("app=web");
    run.reaches("RolledBack");
    let kept = by_container(&s.logs(&run, "dev"), "dev");
    assert_eq!((kept.len(), &kept[0].1[..31]), (1, &logged("", "up with ***", 30).1[..]));
}

#[test]
fn a_deployer_that_may_not_read_logs_still_deploys_and_the_step_says_so() {
    let s = Scenario::new();
    let mut rules = cluster().objects().get("ClusterRole", "reins-deployer").items("/rules").to_vec();
    rules.retain(|rule| rule["resources"] != json!(["pods/log"]));
    s.target.apply(&object("Role", "no-logs", json!({"rules": rules})));
    s.target.kubectl(&["delete", "rolebindings", "--all"]);
    let account = format!("--serviceaccount={}:dev-deployer", s.project.name);
    s.target.kubectl(&["create", "rolebinding", "no-logs", "--role=no-logs", &account]);
    let right = json!({"namespace": s.target.name, "resource": "pods", "verb": "get"});
    s.wait_for_right("dev-deployer", right.clone().with("/subresource", "log"), false);
    s.wait_for_right("dev-deployer", right, true);
    let done = s.deploy(&[job("seed", "echo seeded")]).succeeds();
    assert_mentions(
        done.part("dev/rollingDeploy").text("/message"),
        &["a log was not kept", "dev-deployer", "pods/log"],
    );
}

#[test]
fn a_log_is_withheld_if_its_pods_secrets_cannot_be_masked() {
    let s = Scenario::new();
    let text = "until [ -e /tmp/go ]; do sleep 0.1; done; echo cause: $PASSWORD; exit 1";
    s.steps(json!([rolling(), hold()]));
    let run = s.deploy(&[with_password(&s, running(web("1"), &format!("({SERVE}) & {text}")))]);
    run.at_step("hold");
    s.target.delete("Secret", "outside");
    let _ = s.target.try_kubectl(&["exec", s.target.running_pod("app=web").name(), "--", "touch", "/tmp/go"], "");
    run.says("RolledBack", &["a log was not kept", "Secret outside is gone"]);
    assert!(!s.logs(&run, "").contains("cause"));
    s.assert_hidden(PASSWORD);
}
