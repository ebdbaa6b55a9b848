//! Delegates and leaders that go while a run is under way. The target is the sandbox, since it runs pods.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::support::walled::*;
use crate::support::*;

fn pod_names(s: &Scenario, selector: &str) -> Vec<String> {
    s.target.pods(selector).iter().map(|pod| pod.name().to_owned()).collect()
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_canary_outlives_a_killed_delegate_a_frozen_one_and_a_change_of_leader() {
    require_sandbox();
    let s = Scenario::without_operator();
    let ([leader, standby], ports) = (["leader", "standby"].map(|name| s.candidate(name)), [free_port(), free_port()]);
    leader.add_option(&format!("--delegate-address={NODE}:{}", ports[0]));
    standby.add_option(&format!("--delegate-address={NODE}:{}", ports[1]));
    // An Ingress that ends TLS, and picks a replica by chance.
    let ingress = Site::start(
        &s,
        &format!(
            "location / {{ set $port {}; if ($request_id ~ ^[0-7]) {{ set $port {}; }} proxy_pass http://{NODE}:$port;
               proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade; }}",
            ports[0], ports[1]
        ),
    );
    leader.start();
    standby.stand_by();
    s.define_delegate();
    let account = s.sandbox_for_delegate();
    let start = |instance| Delegate::spawn(&s, instance, &ingress.url("/"), &["--own-cluster", &account]);
    let first = start("a");
    s.has_connected(&["a"]);
    s.deploy_through_delegate(&s.target.name);
    s.deploy(&[draining(web("1")), web_service()]).succeeds();

    let load = s.load("1");
    s.steps(json!([{"canaryDeploy": {"count": 1}}, rolling()]));
    let run = s.deploy(&[draining(gated(web("2"))), web_service()]);
    s.target.running_pod(CANARY);
    let canary = pod_names(&s, CANARY);
    // Each of the step's watches goes through the one that is lost.
    let second = start("b");
    s.has_connected(&["a", "b"]);
    drop(first);
    s.has_connected(&["b"]);
    assert_eq!(pod_names(&s, CANARY), canary);
    s.target.open_gate(CANARY);
    let stable = format!("{STABLE},version=2");
    s.target.running_pod(&stable);

    let _third = start("c");
    s.has_connected(&["b", "c"]);
    second.daemon.freeze(true);
    s.has_connected(&["c"]);
    assert!(leader.terminate().success());
    s.target.open_gate(&stable);
    run.succeeds();
    assert_mentions(&standby.log(), &["a Delegate has connected"]);
    assert_eq!(
        (s.target.version(), s.target.inventory()),
        ("2".into(), vec!["Deployment/web".into(), "Service/web".into()])
    );
    load.assert_only_saw(&["1", "2"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn without_a_delegate_a_step_waits_and_then_fails_naming_the_selector() {
    let s = Scenario::in_sandbox();
    // A Delegate has nothing to do with it, however it is written.
    s.operator.set_variable("NO_PROXY", "*.corp.example,");
    let (url, account) = (s.take_delegates(NODE), s.sandbox_for_delegate());
    let start = |instance| Delegate::spawn(&s, instance, &url, &["--own-cluster", &account]);
    s.deploy_through_delegate(&s.target.name);
    let absent = "no Delegate that matches the delegateSelector [prod, private] is connected";
    s.steps(json!([rolling().with("/timeout", "12s")]));
    let run = s.deploy(&[idle("1")]);
    run.says_while_running(absent);
    run.says("Failed", &[absent]);
    s.target.assert_empty();

    s.steps(json!([rolling()]));
    let run = s.start();
    run.says_while_running(absent);
    let pod = start("a");
    run.succeeds();

    // In mid-step too, and the rollback waits for as long as it takes.
    let run = s.deploy(&[gated(web("2"))]);
    s.target.running_pod("version=2");
    drop(pod);
    run.says_while_running(absent);
    s.runner().fails(&run, "dev/rollingDeploy");
    run.wait("a rollback that waits", |run| run.part("dev")["rollbackSteps"].to_string().contains(absent));
    assert_eq!(s.target.version(), "2");
    let _pod = start("b");
    run.reaches("RolledBack");
    assert_eq!(s.target.version(), "1");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_fetch_waits_for_a_delegate_and_a_helm_upgrade_outlives_one() {
    let s = Scenario::in_sandbox();
    let (url, account, git) = (s.take_delegates(NODE), s.sandbox_for_delegate(), GitServer::start(&s));
    let start = |instance| Delegate::spawn(&s, instance, &url, &["--own-cluster", &account, "--allow", NODE]);
    let repository = git.repository("web");
    repository.commit(&[("k8s/web.yaml", &text_of(&[idle("1")]))]);
    s.amend("Connector", "git", json!({"delegateSelector": ["eu"]}));
    s.deploy_through_delegate(&s.target.name);
    s.service(repository.service("GoTemplate", &["k8s"]));
    let run = s.start();
    run.wait("waiting for it", |run| run.text("/status/message").contains("the delegateSelector [eu] is connected"));
    let first = start("a");
    run.succeeds();

    let gate =
        job("gate", "until [ -e /tmp/open ]; do sleep 0.2; done").annotated("helm.sh/hook", "pre-install,pre-upgrade");
    s.service(chart("HelmRelease", &[idle("2"), gate]));
    let run = s.start();
    s.target.running_pod("job-name=gate");
    let _second = start("b");
    s.has_connected(&["a", "b"]);
    drop(first);
    eventually("the end of the run", || {
        for pod in s.target.pods("job-name=gate") {
            s.target.try_kubectl(&["exec", pod.name(), "--", "touch", "/tmp/open"], "").ok();
        }
        run.get().is("Finished").then_some(())
    });
    run.succeeds();
    assert_eq!(s.target.version(), "2");
    assert_mentions(&s.target.helm(&["status", "web-dev"]), &["STATUS: deployed"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_request_that_was_under_way_is_sent_again_and_costs_no_sample() {
    let s = Scenario::in_sandbox();
    let url = s.take_delegates(NODE);
    let start = |instance| Delegate::spawn(&s, instance, &url, &["--allow", NODE]);
    let (listener, address): (TcpListener, _) = silent_server();
    listener.set_nonblocking(true).unwrap();
    // The next of the run's requests, with its key. The Connector's own tests have none.
    let next = || {
        eventually("a request", || {
            let (stream, _) = listener.accept().ok()?;
            let head = Vec::from_iter(
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
            );
            Some((head.into_iter().find(|line| line.starts_with("idempotency-key"))?, stream))
        })
    };
    let reply = b"HTTP/1.1 200 OK\r\ncontent-length: 1\r\n\r\n1";
    let first = start("a");
    s.has_connected(&["a"]);
    s.define(
        "Connector",
        "site",
        json!({"type": "Http", "url": format!("http://{address}"), "delegateSelector": ["eu"]}),
    );
    let request = json!({"connectorRef": {"name": "site"}, "url": "call"});
    let metrics = json!([{"name": "one", "http": request.clone().with("/timeout", "1m"), "failBelow": 1}]);
    let verify = json!({"verify": {"duration": "1s", "interval": "1s", "metrics": metrics}});
    s.stages(json!([plain("a", &[json!({"http": request.with("/method", "POST")}), verify])]));
    let run = s.start();

    let (key, _unanswered) = next();
    let second = start("b");
    s.has_connected(&["a", "b"]);
    drop(first);
    let (again, mut stream) = next();
    assert_eq!(again, key);
    stream.write_all(reply).unwrap();

    let _unanswered = next();
    drop(second);
    run.says_while_running("the delegateSelector [eu] is connected");
    let _third = start("c");
    next().1.write_all(reply).unwrap();
    run.succeeds();
}
