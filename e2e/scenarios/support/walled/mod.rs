//! A network that the operator cannot reach, and the Delegates that run in it.

mod delegate;

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU8, Ordering};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::daemon::Daemon;
use super::{NODE, Scenario, cluster, eventually, free_port, write_files};
pub use delegate::{DELEGATE_TOKEN, Delegate, digest_of};

/// A network namespace. It has [`NODE`] as an address of its own, so any of the tests' servers can start in it, and
/// there the operator's calls to that address do not arrive.
pub struct Walled {
    /// The sandbox's address, as seen from inside.
    pub outside: String,
    /// The only address inside that the sandbox has a route to.
    gate: String,
    holder: Daemon,
}

impl Walled {
    pub fn start(s: &Scenario) -> Self {
        static NEXT: AtomicU8 = AtomicU8::new(0);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        let holder =
            Daemon::spawn(&s.directory, &s.directory.join("walled.log"), &["unshare", "--net", "sleep", "7200"]);
        let (pid, network) = (holder.pid(), |process: &str| fs::read_link(format!("/proc/{process}/ns/net")).unwrap());
        eventually("a network namespace", || (network(&pid.to_string()) != network("thread-self")).then_some(()));
        let [outside, gate] = [1, 2].map(|host| format!("10.250.{number}.{host}"));
        cluster().shell(&format!(
            "ip link add wall{pid} type veth peer name gate netns {pid} && ip address add {outside}/30 dev wall{pid} && ip link set wall{pid} up"
        ));
        let walled = Self { outside, gate, holder };
        let address = format!("ip address add {NODE}/32 dev lo && ip address add {}/30 dev gate", walled.gate);
        walled.inside(|| cluster().shell(&format!("{address} && ip link set lo up && ip link set gate up")));
        walled
    }

    /// The programs that `work` starts run inside. Calls to the sandbox's API server still arrive, but not kubectl's.
    pub fn inside<T>(&self, work: impl FnOnce() -> T) -> T {
        let network = |process: &str| File::open(format!("/proc/{process}/ns/net")).unwrap();
        let _returns = Return(network("thread-self"));
        enter(&network(&self.holder.pid().to_string()));
        work()
    }

    /// An etcd inside, for a [`super::Remote`] there.
    pub fn etcd(&self, s: &Scenario) -> Daemon {
        let urls = "http://0.0.0.0:2379";
        let line = ["etcd", "--data-dir=etcd", "--listen-client-urls", urls, "--advertise-client-urls", urls];
        self.inside(|| Daemon::start(&s.directory, 2379, &line))
    }

    /// Leads `port` inside to the port `to` of the sandbox.
    pub fn forward(&self, s: &Scenario, port: u16, to: u16) -> Daemon {
        let line = ["socat", &format!("TCP-LISTEN:{port},fork,reuseaddr"), &format!("TCP:{}:{to}", self.outside)];
        self.inside(|| Daemon::start(&s.directory, port, &line))
    }

    /// A company's proxy, which alone leads inside. Returns it with its URL. It logs to `proxy.log`.
    pub fn proxy(&self, s: &Scenario, password: &str) -> (Daemon, String) {
        let (port, log) = (free_port(), s.directory.join("proxy.log"));
        let config = format!(
            "Port {port}\nListen 0.0.0.0\nBasicAuth reins {password}\nLogLevel Connect\nLogFile \"{}\"\n",
            log.display()
        );
        write_files(&s.directory, &[("proxy.conf", &config)]);
        let daemon = self.inside(|| Daemon::start(&s.directory, port, &["tinyproxy", "-d", "-c", "proxy.conf"]));
        (daemon, format!("http://reins:{password}@{}:{port}", self.gate))
    }
}

fn enter(network: &File) {
    move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
}

/// Takes the thread back to its own network, also from a failed assertion.
struct Return(File);

impl Drop for Return {
    fn drop(&mut self) {
        enter(&self.0);
    }
}
