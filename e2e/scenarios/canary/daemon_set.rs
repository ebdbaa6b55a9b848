//! A DaemonSet's canary on a share of its nodes. `several` has one on the real node.

use std::collections::BTreeMap;

use super::nodes::{Nodes, on_nodes};
use super::{assert_as_before, assert_no_drift, marker, state, uids};
use crate::support::*;

/// By the names of the nodes.
fn versions(s: &Scenario) -> String {
    let mut pods = s.target.pods("app=agent");
    pods.retain(|pod| pod.is("Ready"));
    pods.sort_by_key(|pod| pod.text("/spec/nodeName").to_owned());
    pods.iter().map(|pod| pod.text("/metadata/labels/version")).collect()
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn it_takes_its_share_of_the_nodes_and_never_has_two_versions_on_one() {
    let s = Scenario::in_sandbox();
    let _nodes = Nodes::start(&s, 4);
    let surging = json!({"rollingUpdate": {"maxSurge": 2, "maxUnavailable": 0}});
    let agent = |version| on_nodes(&s, daemon_set(web(version))).with("/spec/updateStrategy", surging.clone());
    let share = |percentage: u32| json!({"canaryDeploy": {"percentage": percentage}});

    s.steps(json!([share(25), pause("first"), rolling()]));
    let run = s.deploy(&[agent("1"), marker()]);
    s.during(&run, "dev/first", || assert_eq!(versions(&s), "1", "a new DaemonSet starts on its share alone"));
    run.succeeds();
    assert_eq!(versions(&s), "1111");

    let (before, events) = (state(&s), s.target.follow("Pod"));
    let mut pods = BTreeMap::from_iter(s.target.pods("").into_iter().map(|pod| (pod.name().to_owned(), pod)));
    s.steps(json!([share(25), pause("one"), share(60), pause("three"), canary(), pause("again"), rolling()]));
    let run = s.deploy(&[agent("2")]);
    s.during(&run, "dev/one", || {
        assert_eq!(versions(&s), "2111");
        s.target.delete("Pod", s.target.pods("version=1")[0].name());
        Nodes::add(&s, 4);
        eventually("a pod on each node", || (versions(&s).len() == 5).then_some(()));
        assert_eq!(versions(&s), "21111", "a lost pod and a new node get the old version");
        s.operator.restart();
    });
    s.during(&run, "dev/three", || assert_eq!(versions(&s), "22211"));
    run.waits_at("dev/again", "WaitingForStart");
    eventually("the pods that went back", || (versions(&s) == "21111").then_some(()));
    s.target.delete("Pod", s.target.pods("version=2")[0].name());
    run.reports("RolledBack", "RolloutFailed", &["DaemonSet/agent", "no pod of its canary is left"]);
    assert_eq!(versions(&s), "11111");
    assert_as_before(&s, &before);
    assert_no_drift(&s, &[]);
    for (_, pod) in events.try_iter() {
        pods.insert(pod.name().to_owned(), pod);
        // The stand-in ends a pod by deleting it with no grace period.
        pods.retain(|_, pod| pod["metadata"]["deletionGracePeriodSeconds"] != 0);
        let mut nodes = Vec::from_iter(pods.values().filter_map(|pod| pod["spec"]["nodeName"].as_str()));
        nodes.sort();
        assert!(nodes.windows(2).all(|pair| pair[0] != pair[1]), "two pods on one node: {nodes:?}");
    }

    s.steps(json!([{"canaryDeploy": {"count": 2}}, pause("two"), rolling()]));
    let (run, mut canaries) = (s.start(), Vec::new());
    s.during(&run, "dev/two", || canaries = uids(&s, "version=2"));
    let done = run.succeeds();
    assert_eq!(done.part("dev/canaryDeploy")["message"], "DaemonSet/agent runs the new version on 2 of 5 pods");
    assert_eq!(versions(&s), "22222");
    assert!(canaries.len() == 2 && canaries.iter().all(|uid| uids(&s, "").contains(uid)), "the canary's pods stay");
    assert_eq!(
        state(&s)["DaemonSet/agent"]["spec"]["updateStrategy"],
        before["DaemonSet/agent"]["spec"]["updateStrategy"]
    );
}
