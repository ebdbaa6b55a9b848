//! Real servers that a scenario starts on the sandbox's node address, with the sandbox's own certificate.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::{Value, json};

use super::{Json, Scenario, cluster, eventually, secret};

pub const NODE: &str = "10.244.0.1";
/// The one account that every test server knows.
pub const USER: &str = "robot";
pub const PASSWORD: &str = "heron-basalt-4711";

/// Ends with all its children when it is dropped.
pub struct Daemon(Child);

impl Daemon {
    /// Its output goes to `log`.
    pub fn spawn(directory: &Path, log: &Path, line: &[&str]) -> Self {
        let log = File::create(log).unwrap();
        let mut command = Command::new(line[0]);
        command.args(&line[1..]).current_dir(directory).process_group(0).stdin(Stdio::null());
        let child = command.stdout(log.try_clone().unwrap()).stderr(log).spawn();
        Self(child.unwrap_or_else(|error| panic!("cannot start {} ({error}): run `make tools`", line[0])))
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// Returns once it listens on `port`. Its output is in `NAME-PORT.log`.
    pub fn start(directory: &Path, port: u16, line: &[&str]) -> Self {
        let path = directory.join(format!("{}-{port}.log", line[0].rsplit('/').next().unwrap()));
        let mut daemon = Self::spawn(directory, &path, line);
        eventually(&format!("{} to listen", line[0]), || {
            assert!(
                daemon.0.try_wait().unwrap().is_none(),
                "{} ended: {}",
                line[0],
                fs::read_to_string(&path).unwrap()
            );
            TcpStream::connect((NODE, port)).ok()
        });
        daemon
    }

    /// While it is frozen, it takes connections and never answers.
    pub fn freeze(&self, is_frozen: bool) {
        let signal = if is_frozen { rustix::process::Signal::STOP } else { rustix::process::Signal::CONT };
        rustix::process::kill_process_group(rustix::process::Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&self.0),
            rustix::process::Signal::KILL,
        );
        let _ = self.0.wait();
    }
}

/// A port that no other scenario gets. They are below those that the kernel hands out.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(20000);
    std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed))
        .find(|port| TcpStream::connect((NODE, *port)).is_err())
        .unwrap()
}

/// A server that takes connections and never answers, with its `host:port`.
pub fn silent_server() -> (TcpListener, String) {
    let listener = TcpListener::bind((NODE, 0)).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

pub fn pki(name: &str) -> String {
    let state = PathBuf::from(std::env::var_os("REINS_SANDBOX_STATE").unwrap());
    state.join("pki").join(name).display().to_string()
}

pub fn authority() -> String {
    fs::read_to_string(pki("ca.crt")).unwrap()
}

/// The entries of a Connector's Secret that every test server takes.
pub fn login() -> Value {
    json!({"username": USER, "password": PASSWORD, "ca.crt": authority()})
}

pub fn write_files(directory: &Path, files: &[(&str, &str)]) {
    for (path, text) in files {
        fs::create_dir_all(directory.join(path).parent().unwrap()).unwrap();
        fs::write(directory.join(path), text).unwrap();
    }
}

/// Only the sandbox has an address for a test's servers. Mark such a scenario as ignored with the feature `own-cluster`.
pub fn require_sandbox() {
    assert!(cluster().is_sandbox(), "this scenario needs the sandbox");
}

impl Scenario {
    /// A way to the API server that can be frozen or cut, and its entry for a kubeconfig.
    pub fn relay(&self, port: u16) -> (Daemon, Value) {
        let upstream = format!("TCP:{}", cluster().address.text("/server").trim_start_matches("https://"));
        let daemon =
            Daemon::start(&self.directory, port, &["socat", &format!("TCP-LISTEN:{port},fork,reuseaddr"), &upstream]);
        (daemon, cluster().address.clone().with("/server", format!("https://{NODE}:{port}")))
    }

    /// `None` outside the sandbox, where no address is known to be private to the tests.
    pub fn in_sandbox() -> Self {
        require_sandbox();
        Self::new()
    }

    /// Defines a Connector, and a Secret of the same name with these entries.
    pub fn connector(&self, name: &str, kind: &str, url: &str, entries: Value) {
        let _ = cluster().call(
            "DELETE",
            &format!("{}/{name}", self.project.path("Secret")),
            "application/json",
            &Value::Null,
        );
        self.project.apply(&secret(name, entries));
        let spec = json!({"type": kind, "secretRef": {"name": name}});
        self.define("Connector", name, if url.is_empty() { spec } else { spec.with("/url", url) });
    }

    /// Waits until a definition's Ready condition has this reason and these words.
    #[track_caller]
    pub fn judges(&self, kind: &str, name: &str, reason: &str, words: &str) {
        self.project.wait(kind, name, &format!("{reason}: {words}"), |object| {
            object.condition("Ready")["reason"] == reason && object.condition("Ready").text("/message").contains(words)
        });
    }

    /// Asserts that no resource, Event or log line of the project shows `text`.
    #[track_caller]
    pub fn assert_hidden(&self, text: &str) {
        let kinds = ["PipelineRun", "Connector", "Event", "Job", "Pod"];
        let shown = Value::from_iter(kinds.iter().flat_map(|kind| self.project.list(kind, ""))).to_string()
            + &self.operator.log();
        assert!(!shown.contains(text), "{text} is shown: {shown}");
    }
}
