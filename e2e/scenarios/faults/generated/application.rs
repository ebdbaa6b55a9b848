//! An application, the changes that people make to it, and how it is deployed.

use super::stage::{COMPANION, Router, Shape};
use crate::support::*;

pub const SHARED_ACCOUNT: &str = "shared";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Part {
    Worker,
    Database,
    Agent,
    Job,
    Hook,
    SecondService,
    Autoscaler,
    Budget,
    SharedAccount,
    Page,
}

pub const PARTS: [Part; 10] = {
    use Part::*;
    [Worker, Database, Job, Hook, SecondService, Autoscaler, Budget, SharedAccount, Page, Agent]
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Strategy {
    Rolling,
    Canary,
    /// The canary gets all requests before it is promoted.
    ShiftedCanary,
    BlueGreen,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Edit {
    Image,
    Configuration,
    Port,
    Selector,
    Rename,
    /// Adds the part, or drops it.
    Toggle(Part),
    /// Someone edits what is live before the run, which deploys a new image.
    ByHand,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Flaw {
    InvalidImage,
    CrashesAtStart,
    /// It is ready, and crashes while the stage waits.
    CrashesLater,
    FailingJob,
    WrongSelector,
    /// It works, and a step fails after all is deployed.
    Rejected,
    /// It works, and a metric fails in the background at whichever step runs then.
    BadMetric,
}

#[derive(Debug, Clone)]
pub struct Application {
    pub renderer: &'static str,
    pub strategy: Strategy,
    pub prunes: bool,
    /// Whether a canary is of all workloads, and not of the frontend alone.
    pub takes_all: bool,
    pub replaces: bool,
    pub shape: Shape,
    pub router: Option<Router>,
    /// Whether a `verify` runs in the background.
    pub is_verified: bool,
    pub replicas: usize,
    pub parts: Vec<Part>,
    /// How often each has changed.
    pub version: usize,
    pub configuration: usize,
    pub port: usize,
    pub selector: usize,
    pub name: usize,
}

impl Application {
    /// One beside the frontend. It changes with each version only where a canary is to show that.
    fn workload(&self, kind: &str, name: &str) -> Value {
        let labels = json!({"app": name});
        let workload = web(&self.backend_version()).with("/kind", kind).with("/metadata/name", name);
        workload.with("/spec/selector/matchLabels", labels.clone()).with("/spec/template/metadata/labels", labels)
    }

    pub fn backend_version(&self) -> String {
        if self.takes_all { self.version.to_string() } else { "same".to_owned() }
    }

    pub fn has(&self, part: Part) -> bool {
        self.parts.contains(&part)
    }

    pub fn after(&self, edit: Edit) -> Self {
        let mut next = self.clone();
        // So that the replies always tell the versions apart.
        next.version += usize::from(edit != Edit::Configuration);
        match edit {
            Edit::Image | Edit::ByHand => {}
            Edit::Configuration => next.configuration += 1,
            Edit::Port => next.port += 1,
            Edit::Selector => next.selector += 1,
            Edit::Rename => next.name += 1,
            Edit::Toggle(part) if self.has(part) => next.parts.retain(|own| *own != part),
            Edit::Toggle(part) => next.parts.push(part),
        }
        next
    }

    /// What it answers.
    pub fn page(&self) -> String {
        format!("v{} c{}", self.version, self.configuration)
    }

    pub fn services(&self) -> Vec<&'static str> {
        ["web"].into_iter().chain(self.has(Part::SecondService).then_some("public")).collect()
    }

    pub fn job_name(&self) -> String {
        format!("task-{}-{}", self.version, self.configuration)
    }

    /// What its Services select. First a label is added, and then its value changes.
    fn selector(&self) -> Value {
        let labels = json!({"app": "web"});
        if self.selector == 0 { labels } else { labels.with("/tier", self.selector.to_string()) }
    }

    fn frontend(&self, flaw: Option<Flaw>) -> Value {
        let port = 8080 + self.port;
        let before = match flaw {
            Some(Flaw::CrashesAtStart) => "exit 1",
            _ => "[ -e /state/ran ] && exit 1; touch /state/ran",
        };
        let serve = format!(r#"{before}; PAGE="v$VERSION c$SETTING"; {}"#, SERVE.replace("8080", &port.to_string()));
        let image =
            if flaw == Some(Flaw::InvalidImage) { "Not::An::Image" } else { [IMAGE, "busybox:1.37"][self.version % 2] };
        let mut workload = running(breakable(draining(web("")), "true"), &serve);
        for (field, value) in [
            ("/image", json!(image)),
            ("/env", json!([{"name": "VERSION", "value": self.version.to_string()}])),
            ("/envFrom", json!([{"configMapRef": {"name": "settings"}}])),
            ("/readinessProbe/httpGet/port", json!(port)),
            ("/readinessProbe/failureThreshold", json!(10)),
        ] {
            workload = in_container(workload, field, value);
        }
        if self.has(Part::SharedAccount) {
            workload = in_pod(workload, "/serviceAccountName", SHARED_ACCOUNT);
        }
        if self.renderer == "HelmRelease" {
            // Helm has no copies, so charts roll their pods like this.
            workload = workload.with("/spec/template/metadata/annotations/checksum", self.configuration.to_string());
        }
        let labels = self.selector().with("/version", self.page().replace(' ', "-"));
        let workload = workload.with("/metadata/name", self.frontend_name()).with("/spec/replicas", self.replicas);
        workload.with("/spec/template/metadata/labels", labels)
    }

    fn frontend_name(&self) -> String {
        format!("web{}", self.name)
    }

    pub fn objects(&self, flaw: Option<Flaw>) -> Vec<Value> {
        let selector =
            if flaw == Some(Flaw::WrongSelector) { self.selector().with("/app", "wbe") } else { self.selector() };
        let service = web_service().with("/spec/selector", selector).with("/spec/ports/0/targetPort", 8080 + self.port);
        let mut objects = vec![
            config_map("settings", json!({"SETTING": self.configuration.to_string()})),
            self.frontend(flaw),
            service.clone().annotated("harness.io/primary-service", "true"),
        ];
        if self.has(Part::Job) || flaw == Some(Flaw::FailingJob) {
            objects.push(job(&self.job_name(), if flaw == Some(Flaw::FailingJob) { "false" } else { "true" }));
        }
        objects.extend(self.parts.iter().filter_map(|part| match part {
            Part::Worker => Some(self.workload("Deployment", "worker")),
            Part::Database => Some(self.workload("StatefulSet", "database").with("/spec/replicas", self.replicas)),
            Part::Agent => Some(self.workload("DaemonSet", "agent").without("/spec/replicas")),
            Part::Hook if self.renderer.starts_with("Helm") => {
                Some(job("migrate", "true").annotated("helm.sh/hook", "pre-install,pre-upgrade"))
            }
            Part::Job | Part::Hook => None,
            Part::SecondService => Some(service.clone().with("/metadata/name", "public")),
            Part::Autoscaler => Some(autoscaler().with("/spec/scaleTargetRef/name", self.frontend_name())),
            Part::Budget => {
                let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}});
                Some(object("PodDisruptionBudget", "web", json!({"spec": spec})))
            }
            Part::SharedAccount => Some(object("ServiceAccount", SHARED_ACCOUNT, json!({}))),
            Part::Page => Some(page("notes", &self.page())),
        }));
        objects
    }

    /// The spec of its Reins Service.
    pub fn service(&self, s: &Scenario, flaw: Option<Flaw>) -> Value {
        let (mut objects, (route, traffic)) = (self.objects(flaw), self.router.map(|router| router.route(s)).unzip());
        objects.extend(route);
        let service = match self.renderer {
            "GoTemplate" => manifests(&objects),
            "Kustomize" => {
                let kustomized = manifests(&objects).with("/manifests/renderer", "Kustomize");
                kustomized.with("/manifests/inline/kustomization.yaml", "resources: [web.yaml]")
            }
            renderer => chart(renderer, &objects),
        };
        traffic.into_iter().fold(service, |service, traffic| service.with("/traffic", traffic))
    }

    /// The spec of its companion's Reins Service, which fits each of its steps.
    pub fn companion(&self) -> Value {
        let service = web_service().with("/metadata/name", COMPANION).with("/spec/selector/app", COMPANION);
        let pods = usize::from(self.shape == Shape::Lockstep && self.strategy != Strategy::Rolling);
        manifests(&[as_app(web(&self.page().replace(' ', "-")), COMPANION).with("/spec/replicas", pods), service])
    }

    /// `metric` is a URL that counts its calls.
    pub fn steps(&self, flaw: Option<Flaw>, metric: &str) -> Vec<Value> {
        let canary = match self.takes_all {
            true => canary().with("/canaryDeploy/workloads", json!(["*"])),
            false => {
                let name = format!(r#"<+<+service.name> == "web" ? "{}" : "{COMPANION}">"#, self.frontend_name());
                canary().with("/canaryDeploy/workload", name)
            }
        };
        let canary = canary.with("/canaryDeploy/replace", self.replaces);
        let promote = json!({"rollingDeploy": {"prune": self.prunes}});
        let (mut steps, rest) = match self.strategy {
            Strategy::Rolling => (vec![promote], vec![]),
            Strategy::Canary => (vec![canary], vec![promote]),
            Strategy::ShiftedCanary => (vec![canary, shift(100)], vec![promote]),
            Strategy::BlueGreen => {
                let deploy = json!({"blueGreenDeploy": {"prune": self.prunes}});
                (vec![deploy], vec![swap(), json!({"blueGreenScaleDown": {"drain": "2s"}})])
            }
        };
        steps.extend(self.router.filter(|_| self.strategy != Strategy::Rolling).map(Router::shift));
        if self.is_verified || flaw == Some(Flaw::BadMetric) {
            // A bad one fails at its 8th sample, and so never passes.
            let (duration, limit) = if flaw == Some(Flaw::BadMetric) { ("10s", 7) } else { ("1s", 1_000_000) };
            let metrics = json!([{"name": "calls", "http": {"url": metric}, "failAbove": limit}]);
            steps.insert(
                0,
                json!({"verify": {"background": true, "duration": duration, "interval": "1s", "metrics": metrics}}),
            );
        }
        steps.extend((flaw == Some(Flaw::CrashesLater)).then(|| json!({"name": "watch", "wait": {"duration": "45s"}})));
        steps.extend(rest);
        steps.extend((flaw == Some(Flaw::Rejected)).then(|| json!({"restart": {"workload": "Deployment/absent"}})));
        steps
    }
}
