//! A Pipeline, Service, Environment, Trigger or Connector, as the cache holds it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use crate::api::{
    self, API_VERSION, DefinitionStatus, EnvironmentSpec, Freeze, Metadata, PipelineSpec, Problem, StepKind,
    TriggerSource, TriggerSpec,
};
use crate::expr::has_expression;
use crate::plan::{Gates, Kind, Reference, Window};
use crate::workload::Packed;

/// A summary names no more.
const NAMED_STAGES: usize = 6;

pub struct Definition {
    pub kind: Kind,
    pub project: String,
    pub name: String,
    pub created: Timestamp,
    pub generation: i64,
    pub status: DefinitionStatus,
    /// What it is, in a few words.
    pub summary: String,
    pub description: String,
    pub application: String,
    /// The definitions that it names.
    pub references: BTreeSet<Reference>,
    /// A Pipeline's Environments and nested Pipelines, as it comes to them.
    pub route: Vec<Reference>,
    /// Whether a Template or an expression says what a Pipeline deploys, or where.
    pub has_open_targets: bool,
    /// Whether it is a Pipeline, or a Service that names one.
    pub is_runnable: bool,
    pub environment: Option<Box<EnvironmentDetails>>,
    spec: Packed<Value>,
}

pub struct EnvironmentDetails {
    /// Without its overrides.
    pub spec: EnvironmentSpec,
    /// As the operator reads them. One mistake stops every deployment.
    pub gates: Result<Gates, Problem>,
    /// Each by itself, so that one mistake does not hide the others.
    pub freezes: Vec<(Freeze, Result<Window, Problem>)>,
    /// That of an instance of a pattern.
    pub expiry: Option<Timestamp>,
}

impl EnvironmentDetails {
    fn read(name: &str, object: &Value) -> Option<Self> {
        let spec = EnvironmentSpec { overrides: Vec::new(), ..api::decode("", &object["spec"]).ok()? };
        let read = |freeze: &Freeze| (freeze.clone(), Window::read(&format!("freeze.{}", freeze.name), freeze));
        let expiry = api::decode("", &object["status"]["instance"]["expiryTime"]).ok();
        Some(Self {
            freezes: spec.freeze.iter().map(read).collect(),
            gates: Gates::read(name, Some(object)),
            expiry,
            spec,
        })
    }
}

fn connectors_in(value: &Value, found: &mut BTreeSet<Reference>) {
    found.extend(value["connectorRef"]["name"].as_str().map(|name| Reference::new(Kind::Connector, name)));
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    fields.chain(api::items(value)).for_each(|inner| connectors_in(inner, found));
}

fn route_of(pipeline: &PipelineSpec) -> Vec<Reference> {
    let mut route = Vec::new();
    for stage in &pipeline.stages {
        route.extend(stage.environments.iter().map(|own| Reference::new(Kind::Environment, &own.name)));
        for step in &stage.steps {
            if let StepKind::Pipeline(child) = &step.kind {
                route.push(Reference::new(Kind::Pipeline, &child.name));
            }
        }
    }
    route
}

fn describe_trigger(trigger: &TriggerSpec) -> String {
    let event = match &trigger.source {
        TriggerSource::OnChange(_) => "when a definition changes".to_owned(),
        TriggerSource::Cron(cron) => format!("on the schedule {}", cron.schedule),
        TriggerSource::Git(git) => format!("for each commit in {}", git.url),
        TriggerSource::Image(image) => format!("for each new tag of {}", image.image_path),
        TriggerSource::PullRequest(source) => format!("for each pull request of {}", source.url),
        TriggerSource::Webhook(_) => "for each webhook".to_owned(),
    };
    let suspended = if trigger.suspend { ". It is suspended" } else { "" };
    format!("Runs {} {event}{suspended}", trigger.pipeline_ref.name)
}

fn summary(kind: Kind, spec: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let names = |list: &Value| api::list(api::items(list).iter().map(|item| text(&item["name"])));
    match kind {
        Kind::Pipeline if spec["stages"].is_null() => format!("From the Template {}", text(&spec["template"]["name"])),
        Kind::Pipeline => match api::items(&spec["stages"]) {
            all @ [first, .., last] if all.len() > NAMED_STAGES => {
                format!("{} stages, from {} to {}", all.len(), text(&first["name"]), text(&last["name"]))
            }
            _ => format!("Stages: {}", names(&spec["stages"])),
        },
        Kind::Service => {
            let artifacts = ["artifactSources", "artifacts"].into_iter().filter_map(|key| spec[key].as_object());
            let artifacts = artifacts.flat_map(|all| all.values());
            api::list(artifacts.map(|artifact| text(&artifact["imagePath"])))
        }
        Kind::Environment => {
            let namespaces = api::items(&spec["infrastructures"]).iter().map(|site| text(&site["namespace"]));
            format!("Deploys to {}", api::list(namespaces))
        }
        Kind::Trigger => api::decode("", spec).map(|trigger| describe_trigger(&trigger)).unwrap_or_default(),
        _ => format!("{} {}", text(&spec["type"]), text(&spec["url"])),
    }
}

impl Definition {
    pub fn of(kind: Kind, object: DynamicObject) -> Option<Self> {
        let (spec, mut references) = (&object.data["spec"], BTreeSet::new());
        connectors_in(spec, &mut references);
        let pipeline: Option<PipelineSpec> = (kind == Kind::Pipeline).then(|| api::decode("", spec).ok()).flatten();
        let route = pipeline.as_ref().map(route_of).unwrap_or_default();
        let services = pipeline.iter().flat_map(|own| &own.stages).flat_map(|stage| &stage.services);
        references.extend(services.map(|service| Reference::new(Kind::Service, &service.name)).chain(route.clone()));
        let named = Some(&spec["pipelineRef"]).filter(|own| own["kind"].as_str().is_none_or(|kind| kind == "Pipeline"));
        references.extend(named.and_then(|own| own["name"].as_str()).map(|name| Reference::new(Kind::Pipeline, name)));
        let has_template =
            |own: &PipelineSpec| own.template.is_some() || own.stages.iter().any(|stage| stage.template.is_some());
        let has_open_targets = pipeline
            .as_ref()
            .is_some_and(|own| has_template(own) || references.iter().any(|reference| has_expression(&reference.name)));
        references.retain(|reference| !has_expression(&reference.name));
        let details = || EnvironmentDetails::read(object.name(), &object.data).map(Box::new);
        Some(Self {
            kind,
            project: object.namespace().to_owned(),
            name: object.name().to_owned(),
            created: object.created(),
            generation: object.generation(),
            status: api::decode("", &object.data["status"]).unwrap_or_default(),
            summary: summary(kind, spec),
            description: spec["description"].as_str().unwrap_or_default().to_owned(),
            application: spec["application"].as_str().unwrap_or_default().to_owned(),
            references,
            route,
            has_open_targets,
            is_runnable: kind == Kind::Pipeline || kind == Kind::Service && spec["pipelineRef"].is_object(),
            environment: (kind == Kind::Environment).then(details).flatten(),
            spec: Packed::new(spec)?,
        })
    }

    /// As kubectl could apply it.
    pub fn manifest(&self) -> Value {
        let (kind, metadata) = (format!("{:?}", self.kind), json!({"name": self.name, "namespace": self.project}));
        json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": self.spec.unpack()})
    }

    pub fn names(&self, kind: Kind, name: &str) -> bool {
        self.references.contains(&Reference::new(kind, name))
    }
}
