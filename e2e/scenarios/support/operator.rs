//! One operator process, with no rights but those of its own ClusterRole.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;

use serde_json::{Value, json};

use super::{Proxy, cluster, eventually};

pub struct Operator {
    directory: PathBuf,
    /// `None` serves all of them.
    namespace: Option<String>,
    process: Mutex<Option<Child>>,
    options: Mutex<Vec<String>>,
    variables: Mutex<Vec<(String, String)>>,
}

impl Operator {
    pub fn binary() -> PathBuf {
        std::env::var_os("REINS_E2E_OPERATOR").map_or_else(|| env!("CARGO_BIN_EXE_reins").into(), PathBuf::from)
    }

    pub(super) fn new(directory: &Path, namespace: Option<String>) -> Self {
        let (process, options, variables) = Default::default();
        let operator = Self { directory: directory.into(), namespace, process, options, variables };
        operator.point_at(&cluster().address);
        operator
    }

    fn point_at(&self, address: &Value) {
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "e2e",
            "contexts": [{"name": "e2e", "context": {"cluster": "e2e", "user": "operator"}}],
            "clusters": [{"name": "e2e", "cluster": address}],
            "users": [{"name": "operator", "user": {"token": cluster().operator_token}}],
        });
        fs::write(self.directory.join("kubeconfig"), kubeconfig.to_string()).unwrap();
    }

    /// Another account's token, for its next start.
    pub fn sign_in_with(&self, token: &str) {
        let path = self.directory.join("kubeconfig");
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(&cluster().operator_token, token)).unwrap();
    }

    /// Starts the operator, for this namespace besides its own.
    pub fn serve_too(&self, namespace: &str) {
        self.options.lock().unwrap().push(format!("--namespace={namespace}"));
        self.start();
    }

    /// Starts the operator anew, with a proxy between it and the API server.
    pub fn behind_proxy(&self) -> Proxy {
        let proxy = self.proxy();
        self.restart();
        proxy
    }

    /// A proxy that the operator uses from its next start.
    pub fn proxy(&self) -> Proxy {
        let proxy = Proxy::start();
        self.point_at(&json!({"server": proxy.url}));
        proxy
    }

    /// From its next start it calls the API server itself again.
    pub fn leave_proxy(&self) {
        self.point_at(&cluster().address);
    }

    /// Starts the process, and does not wait for it.
    pub fn spawn(&self) {
        self.spawn_from(&Self::binary());
    }

    fn spawn_from(&self, binary: &Path) {
        let log = File::options().create(true).append(true).open(self.directory.join("operator.log")).unwrap();
        let mut command = Command::new(binary);
        command.arg("operator").arg("--kubeconfig").arg(self.directory.join("kubeconfig"));
        command.arg("--cache-dir").arg(self.directory.join("cache")).args(self.options.lock().unwrap().iter());
        command.args(self.namespace.iter().flat_map(|namespace| ["--namespace", namespace]));
        command.envs(self.variables.lock().unwrap().clone());
        let child = command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        assert!(self.process.lock().unwrap().replace(child).is_none(), "the operator was already running");
    }

    #[track_caller]
    pub fn start(&self) {
        self.start_from(&Self::binary());
    }

    /// Starts the last release in its place. The next start is an upgrade.
    #[track_caller]
    pub fn start_released(&self) {
        self.start_from(Path::new(&std::env::var_os("REINS_E2E_RELEASED").expect("make soak builds the last release")));
    }

    #[track_caller]
    fn start_from(&self, binary: &Path) {
        let starts = || self.log().matches(r#""watching""#).count();
        let before = starts();
        self.spawn_from(binary);
        eventually("the operator to start", || {
            assert_eq!(self.exit_status(), None, "the operator ended");
            (starts() > before).then_some(())
        });
    }

    /// Starts it, and waits until it has seen that another leads.
    #[track_caller]
    pub fn stand_by(&self) {
        self.spawn();
        eventually("a standby", || self.log().contains("standing by").then_some(()));
    }

    /// Where it listens for `metrics` or for `webhook`.
    pub fn address(&self, purpose: &str) -> String {
        let lines = Vec::from_iter(self.log().lines().filter_map(|line| line.parse::<Value>().ok()));
        let last = lines.iter().rfind(|line| line["message"] == "listening" && line["purpose"] == purpose);
        last.unwrap()["address"].as_str().unwrap().to_owned()
    }

    pub fn get(&self, path: &str) -> String {
        cluster().shell(&format!("busybox wget -qO- http://{}{path}", self.address("metrics")))
    }

    /// NaN if there is no such series.
    pub fn metric(&self, series: &str) -> f64 {
        self.get("/metrics")
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
            .unwrap_or(f64::NAN)
    }

    /// SIGKILL, as in a crash.
    pub fn kill(&self) {
        if let Some(mut child) = self.process.lock().unwrap().take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    #[track_caller]
    pub fn restart(&self) {
        self.kill();
        self.start();
    }

    /// Restarts it with more options, which it keeps from then on.
    #[track_caller]
    pub fn restart_with(&self, options: &[&str]) {
        *self.options.lock().unwrap() = options.iter().map(ToString::to_string).collect();
        self.restart();
    }

    /// For its next start.
    pub fn add_option(&self, option: &str) {
        self.options.lock().unwrap().push(option.into());
    }

    /// For its next start.
    pub fn set_variable(&self, name: &str, value: &str) {
        self.variables.lock().unwrap().push((name.into(), value.into()));
    }

    pub fn cached_bytes(&self) -> usize {
        let sizes = cluster().shell(&format!("du -sk {}/cache", self.directory.display()));
        sizes.split_whitespace().next().unwrap().parse::<usize>().unwrap() << 10
    }

    fn memory(&self, field: &str) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        status.split_once(field).unwrap().1.split_whitespace().next().unwrap().parse::<usize>().unwrap() << 10
    }

    /// The most memory that the process has had.
    pub fn peak_bytes(&self) -> usize {
        self.memory("VmHWM:")
    }

    pub fn resident_bytes(&self) -> usize {
        self.memory("VmRSS:")
    }

    pub fn open_files(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.pid())).unwrap().count()
    }

    /// From now on the process dies if its heap and stacks grow past this.
    pub fn cap_memory(&self, mib: usize) {
        cluster().shell(&format!("prlimit --pid {} --data={}", self.pid(), mib << 20));
    }

    /// SIGTERM, as when its pod is deleted.
    pub fn terminate(&self) -> ExitStatus {
        cluster().shell(&format!("kill -TERM {}", self.pid()));
        let status = eventually("the operator to exit", || self.exit_status());
        self.process.lock().unwrap().take();
        status
    }

    /// Set if the process has ended by itself.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.process.lock().unwrap().as_mut().and_then(|child| child.try_wait().unwrap())
    }

    pub fn pid(&self) -> u32 {
        self.process.lock().unwrap().as_ref().map(Child::id).expect("the operator is running")
    }

    /// All that it has logged, across restarts.
    pub fn log(&self) -> String {
        fs::read_to_string(self.directory.join("operator.log")).unwrap_or_default()
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        self.kill();
    }
}

impl super::Scenario {
    /// One more operator, to be started. Without a `namespace` it serves all.
    pub fn other_operator(&self, name: &str, namespace: Option<&str>, options: &[&str]) -> Operator {
        let directory = self.directory.join(name);
        fs::create_dir_all(&directory).unwrap();
        let operator = Operator::new(&directory, namespace.map(str::to_owned));
        *operator.options.lock().unwrap() = options.iter().map(ToString::to_string).collect();
        operator
    }

    /// One that takes part in an election on the Lease `reins` in the project.
    pub fn candidate(&self, name: &str) -> Operator {
        let verbs = ["get", "list", "watch", "create", "update"];
        let rules = json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": verbs}]);
        let subject =
            json!({"kind": "ServiceAccount", "name": "operator", "namespace": super::cluster::OPERATOR_NAMESPACE});
        let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "leases"});
        self.project.apply(&super::object("Role", "leases", json!({"rules": rules})));
        self.project.apply(&super::object("RoleBinding", "leases", json!({"roleRef": role, "subjects": [subject]})));
        let right = json!({"namespace": self.project.name, "group": "coordination.k8s.io", "resource": "leases", "verb": "update"});
        let user = format!("system:serviceaccount:{}:operator", super::cluster::OPERATOR_NAMESPACE);
        self.wait_for_review(json!({"user": user, "resourceAttributes": right}), true);
        let lease = format!("--lease-namespace={}", self.project.name);
        self.other_operator(
            name,
            Some(&self.project.name),
            &["--leader-elect", &lease, "--metrics-address=127.0.0.1:0"],
        )
    }
}
