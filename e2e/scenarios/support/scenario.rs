//! One test's own project, targets and operator.

use std::cell::{Cell, RefCell};
use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Once, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use serde_json::{Value, json};

use super::namespace::kind_of;
use super::{Json, Kubectl, Namespace, Operator, Run, cluster, manifests, object, stage};

/// Most scenarios share the cluster; a few need it to themselves. So a test holds one `Scenario` at a time.
static TURNS: RwLock<()> = RwLock::new(());

thread_local!(static FAILURE: Cell<String> = const { Cell::new(String::new()) });

enum Turn {
    Shared { _guard: RwLockReadGuard<'static, ()> },
    Alone { _guard: RwLockWriteGuard<'static, ()> },
}

/// Starts with the Environment `dev`, which deploys to `target` as the account `dev-deployer`, and the Pipeline `web`,
/// which has one stage, `dev`. When the test fails, dropping it prints the runs, the pods and the operator's log.
pub struct Scenario {
    pub project: Namespace,
    pub target: Namespace,
    pub operator: Operator,
    /// For the test's own files.
    pub directory: PathBuf,
    runs: Cell<u32>,
    /// Kinds and names of objects outside any namespace, to delete at the end.
    owned: RefCell<Vec<(String, String)>>,
    _turn: Turn,
}

impl Scenario {
    pub fn new() -> Self {
        let scenario = Self::without_operator();
        scenario.operator.start();
        scenario
    }

    /// The operator is there to be started later.
    pub fn without_operator() -> Self {
        Self::set_up(Turn::Shared { _guard: TURNS.read().unwrap_or_else(PoisonError::into_inner) })
    }

    /// No other scenario runs meanwhile. The operator serves all namespaces, once it is started.
    pub fn alone() -> Self {
        Self::set_up(Turn::Alone { _guard: TURNS.write().unwrap_or_else(PoisonError::into_inner) })
    }

    /// Applies a file of `config/samples/` unchanged. The project is its first namespace, and the target its last.
    pub fn sample(file: &str) -> Self {
        let turn = Turn::Shared { _guard: TURNS.read().unwrap_or_else(PoisonError::into_inner) };
        let path = format!("config/samples/{file}");
        let objects = cluster().kubectl(&["create", "--dry-run=client", "--output=name", "-f", &path]);
        let namespaces: Vec<_> = objects.lines().filter_map(|line| line.strip_prefix("namespace/")).collect();
        let scenario = Self::empty(turn, &unique_name(), namespaces[0], namespaces[namespaces.len() - 1]);
        namespaces.iter().for_each(|name| scenario.reserve(name));
        cluster().kubectl(&["apply", "-f", &path]);
        for environment in scenario.project.list("Environment", "") {
            for place in environment.items("/spec/infrastructures") {
                let right = json!({"namespace": place["namespace"], "resource": "secrets", "verb": "create"});
                scenario.wait_for_right(place.text("/serviceAccountName"), right, true);
            }
        }
        scenario.operator.start();
        scenario
    }

    /// Neither the project nor its target `PROJECT-prod` exists yet, and the operator is there to be started later.
    pub fn without_project() -> Self {
        let (turn, name) =
            (Turn::Shared { _guard: TURNS.read().unwrap_or_else(PoisonError::into_inner) }, unique_name());
        Self::empty(turn, &name, &name, &format!("{name}-prod"))
    }

    fn empty(turn: Turn, name: &str, project: &str, target: &str) -> Self {
        cluster();
        let directory = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&directory).unwrap();
        Self {
            project: Namespace::named(project),
            target: Namespace::named(target),
            operator: Operator::new(&directory, matches!(turn, Turn::Shared { .. }).then(|| project.into())),
            directory,
            runs: Cell::default(),
            owned: RefCell::default(),
            _turn: turn,
        }
    }

    fn set_up(turn: Turn) -> Self {
        remember_failures();
        let name = unique_name();
        let scenario = Self::empty(turn, &name, &name, &format!("{name}-dev"));
        scenario.apply_global(&object("Namespace", &name, json!({})));
        scenario.environment("dev");
        scenario.stages(json!([stage("dev")]));
        scenario
    }

    /// Applies an object that is in no namespace, and deletes it at the end.
    pub fn apply_global(&self, object: &Value) {
        self.delete_at_end(kind_of(object), object.name());
        cluster().objects().apply(object);
    }

    pub fn delete_at_end(&self, kind: &str, name: &str) {
        self.owned.borrow_mut().push((kind.into(), name.into()));
    }

    pub fn namespace(&self, suffix: &str) -> Namespace {
        let name = format!("{}-{suffix}", self.project.name);
        self.apply_global(&object("Namespace", &name, json!({})));
        Namespace::named(&name)
    }

    /// Adds an Environment with the infrastructure `main`, and returns the namespace that it deploys to.
    pub fn environment(&self, name: &str) -> Namespace {
        let (target, account) = (self.namespace(name), format!("{name}-deployer"));
        self.project.apply(&object("ServiceAccount", &account, json!({})));
        self.let_edit(&account, &target);
        let infrastructure = json!({"name": "main", "namespace": target.name, "serviceAccountName": account});
        self.define("Environment", name, json!({"infrastructures": [infrastructure]}));
        // Until then, the API server refuses pods there.
        target.wait("ServiceAccount", "default", "made", |_| true);
        target
    }

    /// Gives an Environment from [`Self::environment`] one more infrastructure, and returns its namespace.
    pub fn infrastructure(&self, environment: &str, name: &str) -> Namespace {
        let (target, account) = (self.namespace(&format!("{environment}-{name}")), format!("{environment}-deployer"));
        self.let_edit(&account, &target);
        let mut all = self.project.get("Environment", environment).items("/spec/infrastructures").to_vec();
        all.push(json!({"name": name, "namespace": target.name, "serviceAccountName": account}));
        self.amend("Environment", environment, json!({"infrastructures": all}));
        target
    }

    /// Sets the spec of a definition in the project.
    #[track_caller]
    pub fn define(&self, kind: &str, name: &str, spec: Value) -> Value {
        self.project.apply(&object(kind, name, json!({"spec": spec})))
    }

    /// Merges into the spec of a definition.
    #[track_caller]
    pub fn amend(&self, kind: &str, name: &str, spec: Value) {
        self.project.patch(kind, name, json!({"spec": spec}));
    }

    /// Sets the spec of the Service `web`.
    #[track_caller]
    pub fn service(&self, spec: Value) {
        self.define("rsvc", "web", spec);
    }

    /// Sets the stages of the Pipeline `web`.
    #[track_caller]
    pub fn stages(&self, stages: Value) {
        self.define("Pipeline", "web", json!({"stages": stages}));
    }

    /// Makes the Pipeline `web` one stage, `dev`, with these steps.
    #[track_caller]
    pub fn steps(&self, steps: Value) {
        self.stages(json!([stage("dev").with("/steps", steps)]));
    }

    /// Sets the Service's manifests, and starts a run.
    #[track_caller]
    pub fn deploy(&self, objects: &[Value]) -> Run<'_> {
        self.service(manifests(objects));
        self.start()
    }

    /// As [`Self::deploy`], with the HTTPRoute `web` as the Service's `traffic`.
    #[track_caller]
    pub fn deploy_routed(&self, objects: &[Value]) -> Run<'_> {
        self.service(manifests(objects).with("/traffic", super::routed()));
        self.start()
    }

    /// Calls `look` while the run waits at a [`pause`](super::pause), and then lets it go on.
    #[track_caller]
    pub fn during(&self, run: &Run, step: &str, look: impl FnOnce()) {
        run.waits_at(step, "WaitingForStart");
        look();
        self.runner().does(run, "Start", step);
    }

    #[track_caller]
    pub fn start(&self) -> Run<'_> {
        self.start_with(json!({}))
    }

    /// Starts a run with this spec; the Pipeline is `web` unless it names another.
    #[track_caller]
    pub fn start_with(&self, spec: Value) -> Run<'_> {
        self.runs.set(self.runs.get() + 1);
        let name = format!("run-{:02}", self.runs.get());
        let spec = if spec["pipelineRef"].is_null() { spec.with("/pipelineRef/name", "web") } else { spec };
        self.define("PipelineRun", &name, spec);
        self.run_in(&self.project, &name)
    }

    /// Takes a run that deploys nothing from start to end. By then the operator has seen what happened before it,
    /// so a scenario can assert that something was not done without sleeping.
    #[track_caller]
    pub fn let_operator_catch_up(&self) {
        let stage = json!({"name": "marker", "steps": [{"wait": {"duration": "500ms"}}]});
        self.define("Pipeline", "marker", json!({"stages": [stage]}));
        self.start_with(json!({"pipelineRef": {"name": "marker"}})).succeeds();
    }

    /// A run that was made in another way.
    pub fn run_in(&self, project: &Namespace, name: &str) -> Run<'_> {
        Run { name: name.into(), project: project.clone(), operator: &self.operator }
    }

    fn report(&self, namespaces: &[Namespace]) {
        for namespace in namespaces {
            for run in peek(namespace, "PipelineRun").iter().rev().take(3) {
                eprintln!("--- run {}/{}: {:#}", namespace.name, run.name(), run["status"]);
            }
            for pod in peek(namespace, "Pod") {
                let (state, ready) = (pod.at("/status/containerStatuses/0/state"), pod.is("Ready"));
                eprintln!("--- pod {}/{}: ready {ready}, {state}", namespace.name, pod.name());
            }
        }
        let log = self.operator.log();
        let lines: Vec<&str> = log.lines().collect();
        eprintln!("--- the end of {}/operator.log", self.directory.display());
        eprintln!("{}", lines[lines.len().saturating_sub(25)..].join("\n"));
        eprintln!("--- the failure: {}", FAILURE.take());
    }
}

/// Keeps each panic's message for the end of the report, since CI systems show the end of a long log.
fn remember_failures() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            FAILURE.set(panic.to_string());
            print(panic);
        }));
    });
}

impl Drop for Scenario {
    // Errors are passed over here: a second panic would abort all tests.
    fn drop(&mut self) {
        self.operator.kill();
        let owned = self.owned.take();
        let namespaces = owned.iter().filter(|(kind, _)| kind == "Namespace").map(|(_, name)| Namespace::named(name));
        let namespaces: Vec<_> = namespaces.collect();
        if std::thread::panicking() {
            self.report(&namespaces);
            if std::env::var_os("REINS_E2E_KEEP").is_some() {
                return;
            }
        } else {
            let _ = fs::remove_dir_all(&self.directory);
        }
        let delete = |path: &str| drop(cluster().call("DELETE", path, "application/json", &Value::Null));
        for namespace in &namespaces {
            // With the operator gone, nothing else would lift the finalizer of an active run.
            for run in peek(namespace, "PipelineRun") {
                let path = format!("{}/{}", namespace.path("PipelineRun"), run.name());
                let patch = json!({"metadata": {"finalizers": null}});
                let _ = cluster().call("PATCH", &path, "application/merge-patch+json", &patch);
                delete(&path);
            }
        }
        for (kind, name) in owned {
            delete(&format!("{}/{name}", cluster().objects().path(&kind)));
        }
    }
}

/// A list that cannot panic.
fn peek(namespace: &Namespace, kind: &str) -> Vec<Value> {
    let list = cluster().call("GET", &namespace.path(kind), "application/json", &Value::Null);
    list.unwrap_or_default().items("/items").to_vec()
}

/// Starts with the name of the test's file, and differs from what an earlier test run left behind.
fn unique_name() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    static SUITE: LazyLock<i64> = LazyLock::new(|| jiff::Timestamp::now().as_millisecond() & 0xf_ffff);
    let thread = std::thread::current();
    let file = thread.name().and_then(|name| name.split_once("::")).map_or("e2e", |(file, _)| file);
    format!("{}-{:05x}-{}", file.replace('_', "-"), *SUITE, COUNT.fetch_add(1, Ordering::Relaxed))
}
