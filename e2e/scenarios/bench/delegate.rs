//! A deployment through a Delegate, beside the same one through a Connector that reaches the cluster directly.

use super::*;
use crate::support::walled::*;

/// The kubelet sees a pod start only once a second, so single rollouts differ by a third.
const ROUNDS: usize = 15;
const MOST: f64 = 1.2;

#[test]
#[ignore = "make bench"]
fn a_deployment_through_a_delegate_takes_about_as_long_as_a_direct_one() {
    let (s, mut figures) = (Scenario::in_sandbox(), Figures::new());
    let (url, account) = (s.take_delegates(NODE), s.sandbox_for_delegate());
    let pod = Delegate::spawn(&s, "a", &url, &["--own-cluster", &account, "--allow", NODE]);
    s.has_connected(&["a"]);
    let (server, token) = (format!("https://{NODE}:6443"), s.project.kubectl(&["create", "token", "dev-deployer"]));
    let ways = ["direct", "own", "token"];
    let targets = ways.map(|way| {
        let target = s.namespace(way);
        s.let_edit("dev-deployer", &target);
        s.connector(way, "Kubernetes", &server, json!({"token": token, "ca.crt": authority()}));
        let place = json!({"name": "main", "namespace": target.name, "connectorRef": {"name": way}});
        s.define("Environment", way, json!({"infrastructures": [place]}));
        s.define("Pipeline", way, json!({"stages": [stage(way)]}));
        target
    });
    s.define("Connector", "own", json!({"type": "Kubernetes", "delegateSelector": ["eu"]}));
    s.amend("Connector", "token", json!({"delegateSelector": ["eu"]}));

    let with_pods: fn(&str) -> Vec<Value> = |version| vec![web(version).with("/spec/replicas", 3), web_service()];
    let only_calls: fn(&str) -> Vec<Value> =
        |version| (0..100).map(|number| page(&format!("page-{number}"), version)).collect();
    for (what, objects, pods) in [("100 objects without pods", only_calls, 0), ("3 pods", with_pods, 3)] {
        let mut times = [const { Vec::new() }; 3];
        for round in 0..=ROUNDS {
            s.service(manifests(&objects(&round.to_string())));
            for ((way, times), target) in ways.iter().zip(&mut times).zip(&targets) {
                let mut done = Value::Null;
                timed(|| done = s.start_with(json!({"pipelineRef": {"name": way}})).succeeds());
                // The run's own times, since the test sees its end only at its next look.
                let took = done.time("/status/completionTime").duration_since(done.time("/status/startTime"));
                times.extend((round > 0).then_some(took.as_secs_f64()));
                eventually("old pods to go", || (target.list("Pod", "").len() == pods).then_some(()));
            }
        }
        println!("{what}, each in s: {times:.2?}");
        let [direct, own, token] = times.map(|all| all.iter().sum::<f64>() / ROUNDS as f64);
        figures.show(&format!("{what}, directly, s"), direct);
        figures.at_most(&format!("{what}, with the Delegate's account, times as long"), own / direct, MOST);
        figures.at_most(&format!("{what}, with a token through the Delegate, times as long"), token / direct, MOST);
    }
    let status = std::fs::read_to_string(format!("/proc/{}/status", pod.daemon.pid())).unwrap();
    let peak: usize = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    figures.show("the Delegate's peak memory, MiB", mib(peak << 10));
}
