//! Releases that must end the same, whatever happens to the operator on the way.

use std::sync::OnceLock;

use crate::support::*;

pub struct Course {
    steps: fn() -> Value,
    /// What is deployed over version 1.
    release: fn() -> Vec<Value>,
    /// Whether requests go through a gateway all the while, of which none may fail.
    is_loaded: bool,
    phase: &'static str,
    /// That of the last revision.
    version: &'static str,
    undisturbed: OnceLock<Value>,
}

const fn course(
    steps: fn() -> Value,
    release: fn() -> Vec<Value>,
    phase: &'static str,
    version: &'static str,
) -> Course {
    Course { steps, release, is_loaded: false, phase, version, undisturbed: OnceLock::new() }
}

const fn loaded(steps: fn() -> Value, phase: &'static str, version: &'static str) -> Course {
    Course { steps, release: || served("2"), is_loaded: true, phase, version, undisturbed: OnceLock::new() }
}

pub fn served(version: &str) -> Vec<Value> {
    vec![draining(web(version)), web_service(), http_route()]
}

fn fails() -> Value {
    json!({"restart": {"workload": "Deployment/absent"}})
}

pub static PRUNING_CANARY: Course = course(
    || json!([canary(), {"wait": {"duration": "1s"}}, {"rollingDeploy": {"prune": true}}]),
    || vec![page("page", "2"), mounting(web("2"), "page"), web_service()],
    "Succeeded",
    "2",
);
pub static BROKEN_ROLLING: Course = course(
    || json!([rolling()]),
    || vec![page("page", "2"), mounting(broken("2"), "page"), web_service()],
    "RolledBack",
    "1",
);
pub static TASKS: Course = course(tasks, || vec![job("migrate", "true"), web_service()], "Succeeded", "1");
pub static ROLLING: Course = loaded(|| json!([rolling()]), "Succeeded", "2");
pub static ROUTED_CANARY: Course = loaded(|| json!([canary(), shift(50), rolling()]), "Succeeded", "2");
pub static BLUE_GREEN: Course = loaded(|| json!([new_color(), shift(50), swap(), scale_down()]), "Succeeded", "2");
pub static CANARY_UNDONE: Course = loaded(|| json!([canary(), shift(50), fails(), rolling()]), "RolledBack", "1");
pub static BLUE_GREEN_UNDONE: Course =
    loaded(|| json!([new_color(), shift(50), swap(), scale_down(), fails()]), "RolledBack", "1");

fn tasks() -> Value {
    let variable = json!([{"op": "add", "path": "/spec/template/spec/containers/0/env/-", "value": {"name": "ADDED"}}]);
    json!([
        {"apply": {"paths": ["web.yaml"]}},
        {"patch": {"workload": "Deployment/web", "type": "Json", "patch": variable}},
        {"scale": {"workload": "Deployment/web", "count": 1}},
        {"scale": {"workload": "Deployment/web", "percentage": 200}},
        {"delete": {"resources": ["ConfigMap/dropped"]}},
        {"script": {"run": "true"}},
    ])
}

/// Each step and rollback step of the run, by name.
pub fn steps(run: &Value) -> impl Iterator<Item = (String, &Value)> {
    ["steps", "rollbackSteps"].into_iter().flat_map(move |list| {
        let steps = run.items(&format!("/status/stages/0/{list}")).iter();
        steps.map(move |step| (format!("{list}/{}", step.text("/name")), step))
    })
}

pub fn is_over(run: &Value) -> bool {
    run.is("Finished") && run.items("/metadata/finalizers").is_empty()
}

pub fn await_end(s: &Scenario, run: &Run) -> Value {
    s.project.wait("PipelineRun", &run.name, "over", is_over)
}

impl Course {
    /// `upset` starts the run, and does something to it. Asserts that this changes nothing about its end.
    #[track_caller]
    pub fn assert_survives(&self, upset: impl for<'a> FnOnce(&'a Scenario, &Proxy) -> Run<'a>) {
        self.assert_survives_in(Scenario::without_operator, upset);
    }

    #[track_caller]
    pub fn assert_survives_in(
        &self,
        scenario: fn() -> Scenario,
        upset: impl for<'a> FnOnce(&'a Scenario, &Proxy) -> Run<'a>,
    ) {
        if self.is_loaded {
            require_sandbox();
        }
        let undisturbed =
            self.undisturbed.get_or_init(|| self.end_state(&Scenario::without_operator(), |s, _| s.start()));
        let s = scenario();
        assert_eq!(self.end_state(&s, upset), *undisturbed);
    }

    /// Takes the course after a first release, and describes all that it leaves.
    fn end_state(&self, s: &Scenario, upset: impl for<'a> FnOnce(&'a Scenario, &Proxy) -> Run<'a>) -> Value {
        let (proxy, gateway) = (s.operator.behind_proxy(), self.is_loaded.then(|| Gateway::start(s)));
        let first = match self.is_loaded {
            true => s.deploy_routed(&served("1")),
            false => s.deploy(&[page("page", "1"), page("dropped", "1"), mounting(idle("1"), "page")]),
        };
        assert_eq!(await_end(s, &first)["status"]["phase"], "Succeeded");
        let (load, service) = (gateway.as_ref().map(|gateway| gateway.load("1")), manifests(&(self.release)()));
        s.steps((self.steps)());
        s.service(if self.is_loaded { service.with("/traffic", routed()) } else { service });

        let ended = await_end(s, &upset(s, &proxy));
        assert_eq!(ended["status"]["phase"], self.phase, "{}", ended.text("/status/message"));
        match gateway.zip(load) {
            Some((gateway, load)) => {
                gateway.serves(self.version);
                load.assert_saw(&["1", "2"]);
            }
            None => assert_eq!(s.target.version(), self.version),
        }
        describe(s, &ended, self.is_loaded)
    }
}

fn describe(s: &Scenario, ended: &Value, has_route: bool) -> Value {
    let of_each = |kind, pointers: &[&str]| {
        let parts = |object: &Value| Value::from_iter(pointers.iter().map(|pointer| object.at(pointer).clone()));
        Value::from_iter(s.target.list(kind, "").iter().map(|object| (object.name().to_owned(), parts(object))))
    };
    let records = |namespace: &Namespace| namespace.list("Secret", "reins.dev/stores,reins.dev/stores!=script").len();
    let rollouts = "/metadata/annotations/deployment.kubernetes.io~1revision";
    json!({
        "reason": ended["status"]["reason"],
        "steps": Value::from_iter(steps(ended).map(|(name, step)| (name, json!([step["phase"], step["attempts"]])))),
        "objects": s.target.inventory(),
        "pages": of_each("ConfigMap", &["/data/index.html"]),
        "deployments": of_each("Deployment", &["/spec/replicas", "/spec/template/spec", rollouts]),
        "services": of_each("Service", &["/spec/selector", "/metadata/annotations"]),
        "routes": has_route.then(|| of_each("HTTPRoute", &["/spec", "/metadata/annotations"])),
        "records": [records(&s.project), records(&s.target)],
        "revision": s.project.get("Environment", "dev").at("/status/deployments/0/revision"),
    })
}
