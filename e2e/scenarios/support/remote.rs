//! A second Kubernetes API server with its controllers. It has no node, so its workloads must want no pods.

use serde_json::Value;

use super::daemon::{Daemon, NODE, authority, free_port, pki, write_files};
use super::{Kubectl, Scenario, Site, eventually};

pub const REMOTE_TOKEN: &str = "kubeconfig-u-e2e:tern-quartz-0815";

/// Its namespace `shop` may be edited by the user `u-e2e`, who has [`REMOTE_TOKEN`].
pub struct Remote {
    /// Serves it below a path, as Rancher does.
    pub proxy: Site,
    server: String,
    _daemons: [Daemon; 2],
}

impl Kubectl for Remote {
    fn scope(&self) -> Vec<&str> {
        vec!["--server", &self.server, "--namespace", "shop"]
    }
}

impl Remote {
    pub fn start(s: &Scenario) -> Self {
        Self::start_with(s, "")
    }

    /// With more flags for its API server.
    pub fn start_with(s: &Scenario, flags: &str) -> Self {
        let (port, health_port) = (free_port(), free_port());
        let server = format!("https://{NODE}:{port}");
        write_files(&s.directory, &[("tokens.csv", &format!("{REMOTE_TOKEN},u-e2e,1\n"))]);
        let start = |port, line: String| Daemon::start(&s.directory, port, &Vec::from_iter(line.split_whitespace()));
        let listening = |port| {
            format!(
                "--bind-address={NODE} --secure-port={port} --tls-cert-file={} --tls-private-key-file={}",
                pki("server.crt"),
                pki("server.key")
            )
        };
        let api = start(
            port,
            format!(
                "kube-apiserver {} --etcd-servers=http://127.0.0.1:2379 --etcd-prefix=/{}-{port} --etcd-compaction-interval=0
                 --client-ca-file={} --token-auth-file=tokens.csv --authorization-mode=RBAC --advertise-address={NODE}
                 --service-account-issuer=https://remote --service-account-key-file={3} --service-account-signing-key-file={3}
                 --service-cluster-ip-range=10.97.0.0/24 --endpoint-reconciler-type=none --watch-cache=false {flags}",
                listening(port),
                s.project.name,
                pki("ca.crt"),
                pki("tokens.key")
            ),
        );
        eventually("the second API server", || {
            super::cluster().try_kubectl(&["--server", &server, "get", "--raw", "/readyz"], "").ok()
        });
        let controllers = start(
            health_port,
            format!(
                "kube-controller-manager {} --kubeconfig={} --master={server} --leader-elect=false
                 --controllers=deployment,replicaset,garbagecollector,clusterrole-aggregation",
                listening(health_port),
                std::env::var("REINS_E2E_KUBECONFIG").unwrap()
            ),
        );
        let proxy = Site::start(
            s,
            &format!(
                "location /k8s/clusters/c-m-e2e/ {{ proxy_pass {server}/; proxy_http_version 1.1; proxy_buffering off; }}"
            ),
        );
        let remote = Self { proxy, server, _daemons: [api, controllers] };
        remote.kubectl(&["create", "namespace", "shop"]);
        remote.kubectl(&["create", "rolebinding", "deployer", "--clusterrole=edit", "--user=u-e2e"]);
        eventually("the role to be in force", || {
            remote.try_kubectl(&["auth", "can-i", "create", "deployments", "--as=u-e2e"], "").ok()
        });
        remote
    }

    /// A kubeconfig in the form that Rancher gives: quoted, with a wrapped CA, and a second context for a node.
    pub fn rancher_kubeconfig(&self) -> String {
        use base64::Engine;
        let encoded = base64::prelude::BASE64_STANDARD.encode(authority());
        let wrapped = Vec::from_iter(encoded.as_bytes().chunks(61).map(String::from_utf8_lossy)).join("\\\n      ");
        let cluster = |name: &str, server: &str| {
            format!(
                "- name: \"{name}\"\n  cluster:\n    server: \"{server}\"\n    certificate-authority-data: \"{wrapped}\"\n"
            )
        };
        let context =
            |name: &str| format!("- name: \"{name}\"\n  context:\n    user: \"prod\"\n    cluster: \"{name}\"\n");
        format!(
            "apiVersion: v1\nkind: Config\nclusters:\n{}{}\nusers:\n- name: \"prod\"\n  user:\n    token: \"{REMOTE_TOKEN}\"\n\n\ncontexts:\n{}{}\ncurrent-context: \"prod\"\n",
            cluster("prod", &self.proxy.url("/k8s/clusters/c-m-e2e")),
            cluster("prod-node1", &self.server),
            context("prod"),
            context("prod-node1")
        )
    }

    pub fn get(&self, object: &str) -> Value {
        self.kubectl(&["get", object, "--output=json"]).parse().unwrap()
    }
}
