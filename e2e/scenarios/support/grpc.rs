//! gRPC over HTTP/2: pods in which nginx answers each call with their version, and curl as the client.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Once;

use serde_json::{Value, json};

use super::{Gateway, Json, NODE, cluster, http_route, in_container, running, web};

const IMAGE: &str = "grpc:sandbox";

/// The GRPCRoute `web`, from the Gateway `edge` to the Service `web`.
pub fn grpc_route() -> Value {
    let route = http_route().with("/kind", "GRPCRoute");
    route.with("/spec/rules/0/matches", json!([{"method": {"service": "shop.Pages", "method": "Get"}}]))
}

/// Makes an image of the host's nginx and busybox.
fn load_image() {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().display();
        cluster().shell(&format!(
            "cd {root} && chmod 755 . && mkdir tmp etc bin && echo root:x:0:0::/:/bin/sh >etc/passwd && echo root:x:0: >etc/group &&
             cp $(command -v nginx) $(command -v busybox) bin && ln -s busybox bin/sh && ln -s busybox bin/printf &&
             cp --parents -L $(ldd bin/nginx | grep -o '/[^ ]*') . && cd - && e2e/sandbox __import {IMAGE} {root}"
        ));
    });
}

/// As [`web`], for a version of one character. A reply is a message with that as its field 1.
pub fn grpc_server(version: &str) -> Value {
    load_image();
    let temporary =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};"));
    // As a proxy of itself, nginx reads the whole call before it replies, and so never resets the stream.
    // With `ssi` it sends no Content-Length, at which curl would stop before the trailers.
    let config = format!(
        "daemon off; master_process off; user root; pid pid; events {{ }}
         http {{ {} access_log off; server {{ listen 127.0.0.1:8081; root /tmp; default_type application/grpc; }}
           server {{ listen 8080 http2; location = /shop.Pages/Get {{ proxy_method GET;
             proxy_pass http://127.0.0.1:8081/reply; ssi on; ssi_types *; add_trailer grpc-status 0; }} }} }}",
        temporary.concat()
    );
    let script = format!(
        r"printf '\0\0\0\0\3\n\1%s' {version} >/tmp/reply; echo '{config}' >/tmp/conf; exec nginx -e stderr -p /tmp -c conf"
    );
    let probe = json!({"tcpSocket": {"port": 8080}, "periodSeconds": 1});
    in_container(in_container(running(web(version), &script), "/image", IMAGE), "/readinessProbe", probe)
}

impl Gateway {
    /// The version that answers a call, or what went wrong. `metadata` is a whole header line, or empty.
    pub fn call(&self, metadata: &str) -> String {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--include", "--noproxy", "*", "--max-time", "20", "--http2-prior-knowledge"]);
        for header in ["content-type: application/grpc", "te: trailers", metadata].iter().filter(|own| !own.is_empty())
        {
            curl.args(["--header", header]);
        }
        curl.args(["--data-binary", "@-", &format!("http://{NODE}:{}/shop.Pages/Get", self.port)]);
        let mut child = curl.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        // One message with no fields.
        child.stdin.take().unwrap().write_all(&[0; 5]).unwrap();
        let reply = String::from_utf8_lossy(&child.wait_with_output().unwrap().stdout).into_owned();
        let message = reply.split_once("\r\n\r\n\0\0\0\0\x03\n\x01").filter(|_| reply.starts_with("HTTP/2 200"));
        let version = message.and_then(|(_, rest)| rest.trim_end().strip_suffix("grpc-status: 0"));
        version.map_or_else(|| format!("FAILED {reply:?}"), str::to_owned)
    }

    /// How many of `count` calls each version answers.
    pub fn tally_calls(&self, count: usize, metadata: &str) -> BTreeMap<String, usize> {
        let mut versions = BTreeMap::new();
        (0..count).for_each(|_| *versions.entry(self.call(metadata)).or_default() += 1);
        versions
    }
}
