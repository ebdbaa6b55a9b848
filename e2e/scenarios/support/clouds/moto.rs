//! moto, which plays AWS.

use serde_json::Value;

use crate::support::daemon::Daemon;
use crate::support::{NODE, Scenario, exchange, free_port};

pub const REGION: &str = "eu-west-1";

pub struct Moto {
    pub(super) address: String,
    _daemon: Daemon,
}

impl Moto {
    pub fn start(s: &Scenario) -> Self {
        let port = free_port();
        let line = ["moto_server", "--host", NODE, "--port", &port.to_string()];
        let (_daemon, address) = (Daemon::start(&s.directory, port, &line), format!("{NODE}:{port}"));
        Self { address, _daemon }
    }

    /// An operation of a JSON API, such as `secretsmanager.CreateSecret`.
    #[track_caller]
    pub fn call(&self, service: &str, operation: &str, body: Value) -> Value {
        self.send(
            service,
            "/",
            &format!("X-Amz-Target: {operation}\r\nContent-Type: application/x-amz-json-1.1\r\n"),
            body,
        )
    }

    /// An operation of a REST API.
    #[track_caller]
    pub fn post(&self, service: &str, path: &str, body: Value) -> Value {
        self.send(service, path, "Content-Type: application/json\r\n", body)
    }

    /// moto reads the service and the region from the signature's scope.
    #[track_caller]
    fn send(&self, service: &str, path: &str, headers: &str, body: Value) -> Value {
        let headers = format!(
            "Host: {}\r\n{headers}Authorization: AWS4-HMAC-SHA256 \
             Credential=test/20260101/{REGION}/{service}/aws4_request, SignedHeaders=host, Signature=0\r\n",
            self.address
        );
        let (status, _, reply) = exchange(&self.address, &format!("POST {path}"), &headers, &body.to_string());
        assert_eq!(status, 200, "{reply}");
        reply.parse().unwrap()
    }
}
