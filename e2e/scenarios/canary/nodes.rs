//! Further Nodes for the real DaemonSet controller and scheduler. A thread stands in for their kubelets: it calls each
//! pod ready, and ends each that is deleted. A taint keeps the pods of other scenarios away.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::support::*;

const KEY: &str = "e2e.reins.dev/stand-in";
const PAUSE: Duration = Duration::from_millis(100);
/// In pauses. A node is taken for lost after 50 seconds.
const HEARTBEAT: usize = 50;

pub struct Nodes(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

/// Its pods run on the scenario's [`Nodes`] alone.
pub fn on_nodes(s: &Scenario, workload: Value) -> Value {
    let workload = in_pod(workload, "/nodeSelector", json!({KEY: s.target.name}));
    in_pod(workload, "/tolerations", json!([{"key": KEY, "operator": "Exists"}]))
}

fn patch_status(path: &str, status: Value) {
    // The object may have gone since it was listed.
    let _ = cluster().call("PATCH", path, "application/strategic-merge-patch+json", &json!({"status": status}));
}

fn report_ready(node: &str) {
    let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": in_seconds(0)});
    let room = json!({"pods": 10, "cpu": 1, "memory": "1Gi"});
    patch_status(&format!("/api/v1/nodes/{node}/status"), json!({"conditions": [ready], "allocatable": room}));
}

fn tend(namespace: &Namespace) {
    for pod in namespace.list("Pod", "").iter().filter(|pod| pod["spec"]["nodeName"].is_string()) {
        let path = format!("/api/v1/namespaces/{}/pods/{}", namespace.name, pod.name());
        if pod["metadata"]["deletionTimestamp"].is_string() {
            let _ = cluster().call("DELETE", &path, "application/json", &json!({"gracePeriodSeconds": 0}));
        } else if !pod.is("Ready") {
            let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": in_seconds(0)});
            patch_status(&format!("{path}/status"), json!({"phase": "Running", "conditions": [ready]}));
        }
    }
}

impl Nodes {
    pub fn start(s: &Scenario, count: usize) -> Self {
        (0..count).for_each(|number| Self::add(s, number));
        let ((running, stopped), target) = (mpsc::channel(), s.target.clone());
        let thread = thread::spawn(move || {
            for turn in (0..).take_while(|_| stopped.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout)) {
                if turn % HEARTBEAT == 0 {
                    let own = cluster().objects().list("Node", &format!("{KEY}={}", target.name));
                    own.iter().for_each(|node| report_ready(node.name()));
                }
                tend(&target);
            }
        });
        Self(Some((running, thread)))
    }

    pub fn add(s: &Scenario, number: usize) {
        // Other scenarios take the first node for the real one.
        let name = format!("stand-in-{}-{number}", s.target.name);
        let node = object("Node", &name, json!({"spec": {}})).labeled(KEY, &s.target.name);
        s.delete_at_end("Node", &name);
        cluster()
            .objects()
            .create_all(1, |_| node.clone().with("/spec/taints", json!([{"key": KEY, "effect": "NoSchedule"}])));
        report_ready(&name);
        cluster().objects().wait("Node", &name, "ready", |node| node.items("/spec/taints").len() == 1);
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        if let Some((running, thread)) = self.0.take() {
            drop(running);
            let _ = thread.join();
        }
    }
}
