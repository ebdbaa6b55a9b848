//! `reins delegate` as a process, and the operator's side of it.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::super::daemon::Daemon;
use super::super::{Json, Kubectl, Operator, Scenario, cluster, eventually, free_port, object, pki, write_files};

pub const DELEGATE_TOKEN: &str = "plover-gneiss-0123456789-abcdefghij";

pub fn digest_of(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

/// It is killed when it is dropped.
pub struct Delegate {
    pub daemon: Daemon,
    log: PathBuf,
}

impl Delegate {
    /// A pod of the Delegate `eu`, with [`DELEGATE_TOKEN`] unless the scenario has written `INSTANCE.token`.
    pub fn spawn(s: &Scenario, instance: &str, url: &str, options: &[&str]) -> Self {
        Self::spawn_as(s, "eu", instance, url, options)
    }

    pub fn spawn_as(s: &Scenario, name: &str, instance: &str, url: &str, options: &[&str]) -> Self {
        let (token, log) = (format!("{instance}.token"), s.directory.join(format!("{instance}.log")));
        if !s.directory.join(&token).exists() {
            write_files(&s.directory, &[(&token, &format!("{DELEGATE_TOKEN}\n"))]);
        }
        let (binary, project, authority) = (Operator::binary().display().to_string(), &s.project.name, pki("ca.crt"));
        let line = format!(
            "{binary} delegate {name} -n {project} --url {url} --token-file {token} --ca-file {authority} --instance {instance}"
        );
        let line = Vec::from_iter(line.split(' ').chain(options.iter().copied()));
        Self { daemon: Daemon::spawn(&s.directory, &log, &line), log }
    }

    #[track_caller]
    pub fn logs(&self, words: &str) {
        eventually(words, || fs::read_to_string(&self.log).unwrap().contains(words).then_some(()));
    }
}

impl Scenario {
    /// Defines the Delegate `eu` with the tags `prod` and `private`, and restarts the operator so that it takes
    /// Delegates at `host`, over TLS. Returns the URL.
    pub fn take_delegates(&self, host: &str) -> String {
        self.define_delegate();
        let (port, folder, [authority, key]) = (free_port(), self.directory.display(), ["ca.crt", "ca.key"].map(pki));
        cluster().shell(&format!(
            "cd {folder} && openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout tls.key -out tls.crt \
             -subj /CN=operator -CA {authority} -CAkey {key} -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:{host}"
        ));
        self.operator
            .restart_with(&[&format!("--delegate-address={host}:{port}"), &format!("--delegate-tls={folder}")]);
        format!("https://{host}:{port}")
    }

    pub fn define_delegate(&self) {
        self.define(
            "Delegate",
            "eu",
            json!({"tags": ["prod", "private"], "tokenDigests": [digest_of(DELEGATE_TOKEN)]}),
        );
    }

    /// Waits until exactly these pods of the Delegate `eu` are connected.
    #[track_caller]
    pub fn has_connected(&self, instances: &[&str]) -> Value {
        self.project.wait("Delegate", "eu", &format!("connected by {instances:?}"), |delegate| {
            delegate.items("/status/instances") == instances && delegate["status"]["connected"] == !instances.is_empty()
        })
    }

    /// Has the Environment `dev` deploy to `namespace` in the cluster of the Delegates tagged `prod` and `private`.
    pub fn deploy_through_delegate(&self, namespace: &str) {
        self.define("Connector", "cluster", json!({"type": "Kubernetes", "delegateSelector": ["prod", "private"]}));
        let place = json!({"name": "main", "namespace": namespace, "connectorRef": {"name": "cluster"}});
        self.define("Environment", "dev", json!({"infrastructures": [place]}));
    }

    /// The option with which a Delegate signs in to the cluster at `address`.
    pub fn delegate_kubeconfig(&self, name: &str, address: &Value, token: &str) -> String {
        let kubeconfig = json!({
            "current-context": "own",
            "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
            "clusters": [{"name": "own", "cluster": address}],
            "users": [{"name": "own", "user": {"token": token.trim()}}],
        });
        write_files(&self.directory, &[(name, &kubeconfig.to_string())]);
        format!("--kubeconfig={name}")
    }

    /// As [`Self::delegate_kubeconfig`], for the sandbox's cluster and the account `dev-deployer`.
    pub fn sandbox_for_delegate(&self) -> String {
        let (name, namespace) =
            (format!("{}-identify", self.project.name), json!({"apiGroups": [""], "resources": ["namespaces"]}));
        let rule = namespace.with("/resourceNames", json!(["kube-system"])).with("/verbs", json!(["get"]));
        self.apply_global(&object("ClusterRole", &name, json!({"rules": [rule]})));
        self.bind_everywhere("dev-deployer", &name);
        self.wait_for_right(
            "dev-deployer",
            json!({"resource": "namespaces", "name": "kube-system", "verb": "get"}),
            true,
        );
        self.delegate_kubeconfig(
            "sandbox",
            &cluster().address,
            &self.project.kubectl(&["create", "token", "dev-deployer"]),
        )
    }
}
