//! A real Vault that keeps all in memory. It has no seal, storage or telemetry that would call out.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::daemon::Daemon;
use crate::support::{Json, NODE, Scenario, authority, cluster, eventually, free_port, object, pki, write_files};

/// The policy `shop` reads all of the KV 2 mount `secret`, of the KV 1 mount `team/old`, and of a transit engine.
const POLICY: &str = r#"
    path "secret/data/*" { capabilities = ["read"] }
    path "secret/data/shop/denied" { capabilities = ["deny"] }
    path "team/old/*" { capabilities = ["read"] }
    path "transit/*" { capabilities = ["read"] }"#;

pub struct Vault {
    /// Over TLS, with the sandbox's certificate.
    pub url: String,
    /// Without TLS, for the scenario's own calls.
    port: u16,
    root: String,
    key: String,
    audit: PathBuf,
    daemon: Daemon,
}

impl Vault {
    pub fn start(s: &Scenario) -> Self {
        let (port, secure) = (free_port(), free_port());
        let tls = json!({"address": format!("{NODE}:{secure}"), "tls_cert_file": pki("server.crt"), "tls_key_file": pki("server.key")});
        let url = format!("https://{NODE}:{secure}");
        let config = json!({
            "storage": {"inmem": {}},
            "listener": [{"tcp": tls}, {"tcp": {"address": format!("{NODE}:{port}"), "tls_disable": true}}],
            "api_addr": url,
            "disable_clustering": true,
            "disable_mlock": true,
        });
        write_files(&s.directory, &[("vault.json", &config.to_string())]);
        let home = format!("HOME={}", s.directory.display());
        let quiet = ["env", &home, "CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true"];
        let daemon =
            Daemon::start(&s.directory, port, &[&quiet[..], &["vault", "server", "-config=vault.json"]].concat());
        let audit = s.directory.join("vault-audit.log");
        let mut vault = Self { url, port, root: String::new(), key: String::new(), audit, daemon };
        let keys = vault.call("PUT", "sys/init", json!({"secret_shares": 1, "secret_threshold": 1}));
        vault.root = keys.text("/root_token").into();
        vault.key = keys.text("/keys/0").into();
        vault.unseal();
        vault.call("POST", "sys/mounts/secret", json!({"type": "kv", "options": {"version": "2"}}));
        vault.call("POST", "sys/mounts/team/old", json!({"type": "kv"}));
        vault.call("POST", "sys/mounts/transit", json!({"type": "transit"}));
        vault.call("POST", "sys/policies/acl/shop", json!({"policy": POLICY}));
        vault.call("POST", "sys/config/auditing/request-headers/x-vault-namespace", json!({"hmac": false}));
        vault.call("POST", "sys/audit/file", json!({"type": "file", "options": {"file_path": vault.audit}}));
        vault
    }

    /// As root. It waits out a mount that is still being set up, and a rate limit.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        eventually(&format!("Vault to take {method} {path}"), || {
            let mut stream = TcpStream::connect((NODE, self.port)).unwrap();
            let headers = format!("X-Vault-Token: {}\r\nContent-Length: {}", self.root, body.len());
            write!(stream, "{method} /v1/{path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").unwrap();
            let mut reply = String::new();
            stream.read_to_string(&mut reply).unwrap();
            let (code, text) = (&reply[9..12], reply.split_once("\r\n\r\n").unwrap().1);
            let is_early = code == "429" || text.to_lowercase().contains("upgrad");
            assert!(is_early || code.starts_with('2'), "{method} {path}: {reply}");
            code.starts_with('2').then(|| text.parse().unwrap_or_default())
        })
    }

    /// Writes a version of `secret/PATH`.
    #[track_caller]
    pub fn put(&self, path: &str, data: Value) {
        self.call("POST", &format!("secret/data/{}", path.replace(' ', "%20")), json!({"data": data}));
    }

    /// A token with the policy `shop`, and with these further fields.
    pub fn token(&self, fields: Value) -> String {
        self.call("POST", "auth/token/create", fields.with("/policies", json!(["shop"])))
            .text("/auth/client_token")
            .into()
    }

    /// Defines the Connector `vault` with a Secret that has these entries, and with these further fields.
    #[track_caller]
    pub fn connect(&self, s: &Scenario, entries: Value, fields: Value) {
        if s.project.has("Secret", "vault") {
            s.project.delete("Secret", "vault");
        }
        s.project.apply(&crate::support::secret("vault", entries.with("/ca.crt", authority())));
        let spec = fields.with("/type", "Vault").with("/url", self.url.as_str()).with("/secretRef/name", "vault");
        s.define("Connector", "vault", spec);
    }

    /// Lets the project's ServiceAccounts sign in at `auth/MOUNT`. The role `shop` is bound to the one named `reader`.
    pub fn trust_cluster(&self, s: &Scenario, mount: &str) {
        for name in ["reviewer", "reader"] {
            s.project.apply(&object("ServiceAccount", name, json!({})));
        }
        s.bind_everywhere("reviewer", "system:auth-delegator");
        let review = json!({"group": "authentication.k8s.io", "resource": "tokenreviews", "verb": "create"});
        s.wait_for_right("reviewer", review, true);
        let reviewer = crate::support::Kubectl::kubectl(&s.project, &["create", "token", "reviewer"]);
        let config = json!({
            "kubernetes_host": cluster().address.text("/server"),
            "kubernetes_ca_cert": authority(),
            "token_reviewer_jwt": reviewer.trim(),
            "disable_local_ca_jwt": true,
        });
        let role = json!({
            "bound_service_account_names": ["reader"],
            "bound_service_account_namespaces": [s.project.name],
            "audience": "vault",
            "token_policies": ["shop"],
        });
        self.call("POST", &format!("sys/auth/{mount}"), json!({"type": "kubernetes"}));
        self.call("POST", &format!("auth/{mount}/config"), config);
        self.call("POST", &format!("auth/{mount}/role/shop"), role);
    }

    pub fn seal(&self) {
        self.call("PUT", "sys/seal", Value::Null);
    }

    pub fn unseal(&self) {
        self.call("PUT", "sys/unseal", json!({"key": self.key}));
    }

    /// While it is frozen, it takes connections and never answers.
    pub fn freeze(&self, is_frozen: bool) {
        self.daemon.freeze(is_frozen);
    }

    /// The requests in its audit log whose path ends so, but for the scenario's own.
    pub fn requests(&self, end: &str) -> Vec<Value> {
        let log = std::fs::read_to_string(&self.audit).unwrap();
        let entries = log.lines().filter_map(|line| line.parse::<Value>().ok());
        let is_wanted = |entry: &Value| {
            entry["type"] == "request"
                && entry.text("/request/path").ends_with(end)
                && entry.text("/auth/display_name") != "root"
        };
        entries.filter(is_wanted).map(|entry| entry["request"].clone()).collect()
    }

    /// The accessors of the live tokens that a sign-in has given.
    pub fn sessions(&self) -> Vec<Value> {
        let all = self.call("LIST", "auth/token/accessors", Value::Null).items("/data/keys").to_vec();
        let is_login = |accessor: &Value| {
            self.call("POST", "auth/token/lookup-accessor", json!({"accessor": accessor}))
                .text("/data/path")
                .ends_with("/login")
        };
        all.into_iter().filter(is_login).collect()
    }
}
