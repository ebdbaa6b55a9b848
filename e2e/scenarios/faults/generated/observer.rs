//! What the cluster holds and what the application answers. Nothing here reads a status of Reins.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::support::*;

/// Generous, since a busy machine is slow and no request may fail for that.
const REQUEST_TIME: Duration = Duration::from_secs(15);
const REQUEST_PAUSE: Duration = Duration::from_millis(100);
/// How long the node may take to follow a Service, and pods that were told to stop may go on answering.
const SETTLE_TIME: Duration = Duration::from_secs(20);

const KINDS: [&str; 12] = [
    "ConfigMap",
    "DaemonSet",
    "Deployment",
    "GRPCRoute",
    "HTTPRoute",
    "HorizontalPodAutoscaler",
    "Ingress",
    "PodDisruptionBudget",
    "Service",
    "ServiceAccount",
    "StatefulSet",
    "VirtualService",
];

pub fn address(target: &Namespace, service: &str) -> Result<SocketAddr, String> {
    let service = target.find("Service", service).ok_or(format!("Service/{service} is gone"))?;
    Ok((service.text("/spec/clusterIP").parse::<std::net::IpAddr>().unwrap(), 80).into())
}

fn request(address: SocketAddr) -> Result<String, String> {
    let exchange = || {
        let mut stream = TcpStream::connect_timeout(&address, REQUEST_TIME)?;
        stream.set_read_timeout(Some(REQUEST_TIME))?;
        stream.write_all(b"GET / HTTP/1.0\r\nHost: shop.example\r\n\r\n")?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).map(|_| reply)
    };
    let reply = exchange().map_err(|error: std::io::Error| error.to_string())?;
    reply
        .split_once("\r\n\r\n")
        .filter(|(head, _)| head.contains(" 200 "))
        .map(|(_, page)| page.to_owned())
        .ok_or(reply.clone())
}

/// Waits a moment for `check` to pass, and else gives its last complaint.
pub fn soon(check: impl Fn() -> Result<(), String>) -> Result<(), String> {
    let began = Instant::now();
    loop {
        match check() {
            Err(_) if began.elapsed() < SETTLE_TIME => std::thread::sleep(REQUEST_PAUSE * 3),
            outcome => return outcome,
        }
    }
}

/// Enough requests to reach each of a Service's pods.
pub fn answers_only(target: &Namespace, service: &str, page: &str) -> Result<(), String> {
    answers_only_at(address(target, service)?, page).map_err(|why| format!("Service/{service} {why}"))
}

pub fn answers_only_at(address: SocketAddr, page: &str) -> Result<(), String> {
    let wrong = (0..25).map(|_| request(address)).find(|reply| reply.as_deref() != Ok(page));
    wrong.map_or(Ok(()), |reply| Err(format!("answers {reply:?}, not {page:?}")))
}

/// What people would compare of each object.
pub fn contents(target: &Namespace) -> BTreeMap<String, Value> {
    let objects = KINDS.iter().flat_map(|kind| target.list(kind, "").into_iter().map(move |object| (kind, object)));
    let essence = |(kind, object): (&&str, Value)| {
        let labels = &object["metadata"]["labels"];
        let left = &object["metadata"]["annotations"]["reins.dev/before-canary"];
        let essence = json!({"labels": labels, "spec": object["spec"], "data": object["data"], "beforeCanary": left});
        (format!("{kind}/{}", object.name()), essence)
    };
    objects.map(essence).collect()
}

pub fn is_as(target: &Namespace, before: &BTreeMap<String, Value>) -> Result<(), String> {
    let now = contents(target);
    let differs = BTreeSet::from_iter(before.keys().chain(now.keys()))
        .into_iter()
        .find(|name| before.get(*name) != now.get(*name));
    differs
        .map_or(Ok(()), |name| Err(format!("{name} was {}, and is {}", json!(before.get(name)), json!(now.get(name)))))
}

pub fn all_ready(target: &Namespace) -> Result<(), String> {
    let is_short =
        |workload: &Value| workload["status"]["readyReplicas"].as_u64().unwrap_or(0) != workload["spec"]["replicas"];
    let short = ["Deployment", "StatefulSet"].iter().flat_map(|kind| target.list(kind, "")).find(is_short);
    short.map_or(Ok(()), |workload| Err(format!("{} is not ready: {}", workload.name(), workload["status"])))
}

/// Whether anything of a shift is left on a route, or beside it.
pub fn no_shift_is_left(target: &Namespace) -> Result<(), String> {
    let mut routes =
        ["GRPCRoute", "HTTPRoute", "Ingress", "VirtualService"].iter().flat_map(|kind| target.list(kind, ""));
    let is_shifted = |route: &Value| {
        let text = json!([route["spec"], route["metadata"]["annotations"]]).to_string();
        ["-canary", "-stage", "/canary", "affinity", "Set-Cookie", "mirror"].iter().any(|word| text.contains(word))
    };
    routes.find(is_shifted).map_or(Ok(()), |route| Err(format!("a shift is left: {route}")))
}

/// Whether a workload has pods, and all of them are ready and of this version.
pub fn runs_only(target: &Namespace, app: &str, version: &str) -> Result<(), String> {
    let pods = target.pods(&format!("app={app}"));
    let found = Vec::from_iter(pods.iter().map(|pod| (pod.text("/spec/containers/0/env/0/value"), pod.is("Ready"))));
    let is_right = !found.is_empty() && found.iter().all(|own| *own == (version, true));
    is_right.then_some(()).ok_or(format!("{app} runs {found:?}, not {version}"))
}

/// Steady requests to some addresses, until it is stopped.
pub struct Requests(mpsc::Sender<()>, JoinHandle<Vec<String>>);

impl Requests {
    pub fn start(addresses: Vec<SocketAddr>) -> Self {
        let (stop, stopped) = mpsc::channel();
        let send = move || {
            let mut failures = Vec::new();
            while stopped.recv_timeout(REQUEST_PAUSE) == Err(RecvTimeoutError::Timeout) {
                let failed = addresses.iter().filter_map(|address| Some((address, request(*address).err()?)));
                failures.extend(failed.map(|(address, why)| format!("{:.1} {address}: {why}", jiff::Timestamp::now())));
            }
            failures
        };
        Self(stop, std::thread::spawn(send))
    }

    pub fn none_failed(self) -> Result<(), String> {
        drop(self.0);
        let failures = self.1.join().unwrap();
        failures
            .first()
            .map_or(Ok(()), |first| Err(format!("{} requests failed, the first at {first}", failures.len())))
    }
}
