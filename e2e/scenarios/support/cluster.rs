//! The cluster, as its administrator. Objects go straight to the API, since a kubectl process for each poll costs too much.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{Json, Namespace, eventually};

/// Where the operator's service account lives.
pub(super) const OPERATOR_NAMESPACE: &str = "reins-e2e";

pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Where other projects' files are.
pub fn third_party() -> PathBuf {
    let path = std::env::var_os("REINS_THIRD_PARTY").filter(|path| !path.is_empty());
    path.expect("REINS_THIRD_PARTY is not set: see e2e/third-party").into()
}

/// Never the user's own kubeconfig: scenarios change CRDs and delete namespaces.
fn kubeconfig() -> PathBuf {
    std::env::var_os("REINS_E2E_KUBECONFIG").expect("no cluster was named: run the scenarios with `make e2e`").into()
}

/// Runs a program against the cluster, and returns its output or its complaint.
fn execute(program: &str, arguments: &[&str], input: &str) -> Result<String, String> {
    let mut child = Command::new(program)
        .args(arguments)
        .env("KUBECONFIG", kubeconfig())
        .current_dir(repository())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("cannot start {program} ({error}): run `make tools`"));
    // A program that stops reading has failed, and says why below.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

/// The command lines that a user would type, for the cluster or in one namespace.
pub trait Kubectl {
    fn scope(&self) -> Vec<&str>;

    fn try_kubectl(&self, arguments: &[&str], input: &str) -> Result<String, String> {
        execute("kubectl", &[&self.scope(), arguments].concat(), input)
    }

    #[track_caller]
    fn kubectl(&self, arguments: &[&str]) -> String {
        self.try_kubectl(arguments, "").unwrap_or_else(|error| panic!("kubectl {arguments:?}: {error}"))
    }

    /// A client-side `kubectl apply`, with the field manager and annotation that it leaves.
    fn kubectl_apply(&self, object: &Value) -> Result<String, String> {
        self.try_kubectl(&["apply", "-f", "-"], &object.to_string())
    }

    /// `kubectl wait` alone fails on a CRD that has no conditions yet.
    #[track_caller]
    fn wait_for_crds(&self, path: &str) {
        eventually(path, || self.try_kubectl(&["wait", "--for=condition=Established", "-f", path], "").ok());
    }

    #[track_caller]
    fn helm(&self, arguments: &[&str]) -> String {
        execute("helm", &[&self.scope(), arguments].concat(), "").unwrap_or_else(|error| panic!("helm: {error}"))
    }
}

pub struct Cluster {
    pub(super) config: kube::Config,
    pub(super) client: kube::Client,
    /// The `cluster` entry of a kubeconfig.
    pub address: Value,
    pub(super) operator_token: String,
}

struct Installer;

impl Kubectl for Installer {
    fn scope(&self) -> Vec<&str> {
        Vec::new()
    }
}

impl Kubectl for Cluster {
    fn scope(&self) -> Vec<&str> {
        Vec::new()
    }
}

/// The first call installs the CRDs, roles and admission policies, and an account that has the operator's role and nothing else.
pub fn cluster() -> &'static Cluster {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
        Installer.kubectl(&["apply", "-f", "crds/"]);
        Installer.kubectl(&["apply", "-k", "config/rbac"]);
        Installer.kubectl(&["apply", "-k", "config/admission"]);
        Installer.wait_for_crds("crds/");
        let account = json!({"apiVersion": "v1", "kind": "List", "items": [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": OPERATOR_NAMESPACE}},
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "operator", "namespace": OPERATOR_NAMESPACE}},
            {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": "reins-e2e"},
             "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "reins-operator"},
             "subjects": [{"kind": "ServiceAccount", "name": "operator", "namespace": OPERATOR_NAMESPACE}]},
        ]});
        Installer.kubectl_apply(&account).unwrap();
        let token = Installer.kubectl(&["create", "token", "operator", "-n", OPERATOR_NAMESPACE, "--duration=2h"]);
        let view = Installer.kubectl(&["config", "view", "--minify", "--flatten", "--output=json"]);
        let address = serde_json::from_str::<Value>(&view).unwrap().at("/clusters/0/cluster").clone();
        RUNTIME.block_on(async {
            let file = Kubeconfig::read_from(kubeconfig()).unwrap();
            let config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
            let client = kube::Client::try_from(config.clone()).unwrap();
            Cluster { config, client, address, operator_token: token.trim().into() }
        })
    });
    &CLUSTER
}

impl Cluster {
    /// The objects that are in no namespace.
    pub fn objects(&self) -> Namespace {
        Namespace::named("")
    }

    pub fn is_sandbox(&self) -> bool {
        std::env::var_os("REINS_E2E_SANDBOX").is_some()
    }

    /// Runs a command line as a user would paste it.
    #[track_caller]
    pub fn shell(&self, line: &str) -> String {
        execute("sh", &["-c", line], "").unwrap_or_else(|error| panic!("{line}: {error}"))
    }

    /// Kills the sandbox's API server, and returns once the next one is ready.
    pub fn restart_api_server(&self) {
        let pid = || std::fs::read_to_string("/run/kube-apiserver.pid").unwrap();
        let old = pid();
        self.shell(&format!("kill -KILL {old}"));
        eventually("another API server", || (pid() != old).then_some(()));
        eventually("the API server", || self.try_kubectl(&["get", "--raw", "/readyz"], "").ok());
    }

    pub fn call(&self, method: &str, path: &str, content_type: &str, body: &Value) -> kube::Result<Value> {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = http::Request::builder().method(method).uri(path).header("content-type", content_type);
        // On the runtime's threads, since this one may be in a walled network.
        let (client, request) = (self.client.clone(), request.body(body).unwrap());
        RUNTIME.block_on(RUNTIME.spawn(async move { client.request(request).await })).unwrap()
    }
}

/// The API version and plural of a kind. As on the command line, `Service` is the core kind and `rsvc` is ours.
pub(super) fn resource(kind: &str) -> (&'static str, String) {
    let version = match kind {
        "rsvc" => return ("reins.dev/v1beta1", "services".into()),
        "Connector" | "Environment" | "Pipeline" | "PipelineRun" | "Release" | "RunAction" | "Template"
        | "ClusterTemplate" | "Trigger" => "reins.dev/v1beta1",
        "ChangeRecord" | "Delegate" | "DeploymentRecord" | "RunLog" => "reins.dev/v1beta1",
        "ConfigMap" | "Event" | "Namespace" | "Node" | "PersistentVolume" | "PersistentVolumeClaim" => "v1",
        "Pod" | "ReplicationController" => "v1",
        "ResourceQuota" | "Secret" | "Service" | "ServiceAccount" => "v1",
        "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet" => "apps/v1",
        "Lease" => "coordination.k8s.io/v1",
        "CronJob" | "Job" => "batch/v1",
        "HorizontalPodAutoscaler" => "autoscaling/v2",
        "PodDisruptionBudget" => "policy/v1",
        "Gateway" => return ("gateway.networking.k8s.io/v1", "gateways".into()),
        "GatewayClass" => return ("gateway.networking.k8s.io/v1", "gatewayclasses".into()),
        "Ingress" => return ("networking.k8s.io/v1", "ingresses".into()),
        "IngressClass" => return ("networking.k8s.io/v1", "ingressclasses".into()),
        "GRPCRoute" | "HTTPRoute" => "gateway.networking.k8s.io/v1",
        "VirtualService" => "networking.istio.io/v1",
        "ClusterRole" | "ClusterRoleBinding" | "Role" | "RoleBinding" => "rbac.authorization.k8s.io/v1",
        "MutatingWebhookConfiguration" => "admissionregistration.k8s.io/v1",
        "CustomResourceDefinition" => "apiextensions.k8s.io/v1",
        "ValidatingAdmissionPolicy" | "ValidatingAdmissionPolicyBinding" | "ValidatingWebhookConfiguration" => {
            "admissionregistration.k8s.io/v1"
        }
        _ => panic!("add {kind} to the table of resources"),
    };
    let lower = kind.to_lowercase();
    (version, lower.strip_suffix('y').map_or_else(|| format!("{lower}s"), |stem| format!("{stem}ies")))
}
