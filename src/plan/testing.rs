//! Builds plans from YAML, for the tests of every pure module.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Definitions, Error, Kind, Plan, Reference, Request, RunInfo, build};
use crate::expr::Piece;
use crate::render::{self, File};

pub fn yaml(text: &str) -> Value {
    let file = File { path: "test.yaml".into(), pieces: vec![Piece::Text(text.to_owned())] };
    render::read_values(&file).unwrap().into()
}

/// The objects of a project. Every ServiceAccount but `absent` exists.
#[derive(Clone)]
pub struct Project(BTreeMap<Reference, Value>);

impl Project {
    /// Service `web`, Environments `dev`, `qa` and `prod`, and the Pipeline `p` with this spec.
    pub fn new(pipeline: &str) -> Self {
        let web = "{manifests: {inline: {a.yaml: '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}'}}}";
        let project = Self(BTreeMap::new()).with(Kind::Pipeline, "p", pipeline).with(Kind::Service, "web", web);
        ["dev", "qa", "prod"].into_iter().fold(project, |project, name| {
            let spec = format!("infrastructures: [{{name: main, namespace: {name}, serviceAccountName: deployer}}]");
            project.with(Kind::Environment, name, &spec)
        })
    }

    /// Lays `fields` over an object's spec, or over a ConfigMap's data.
    pub fn with(mut self, kind: Kind, name: &str, fields: &str) -> Self {
        let object = self.0.entry(Reference::new(kind, name)).or_default();
        let part = &mut object[if kind == Kind::ConfigMap { "data" } else { "spec" }];
        for (key, value) in yaml(fields).as_object().unwrap() {
            part[key] = value.clone();
        }
        self
    }

    /// Adds the Service `api`, and the Environment `fleet` with the infrastructures `c1`, `c2` and so on. Their label
    /// `ring` is `odd` or `even`.
    pub fn with_fleet(self, size: usize) -> Self {
        let site = |n: usize| {
            let ring = ["even", "odd"][n % 2];
            format!("{{name: c{n}, namespace: shop-{n}, serviceAccountName: deployer, labels: {{ring: {ring}}}}}")
        };
        let api = self.0[&Reference::new(Kind::Service, "web")]["spec"].to_string();
        let sites = format!("infrastructures: [{}]", Vec::from_iter((1..=size).map(site)).join(", "));
        self.with(Kind::Environment, "fleet", &sites).with(Kind::Service, "api", &api)
    }

    pub fn resolve<T>(&self, work: impl Fn(&Definitions) -> Result<T, Error>) -> Result<T, String> {
        let mut definitions = Definitions::default();
        loop {
            match work(&definitions) {
                Ok(result) => return Ok(result),
                Err(Error::Invalid(problem)) => return Err(problem.to_string()),
                Err(Error::Missing(problem)) => return Err(format!("not yet: {problem}")),
                Err(Error::Fetch(references)) => references.into_iter().for_each(|reference| {
                    let account =
                        (reference.kind == Kind::ServiceAccount && reference.name != "absent").then_some(Value::Null);
                    definitions.insert(reference.clone(), self.0.get(&reference).cloned().or(account));
                }),
            }
        }
    }

    pub fn request(&self, request: Request) -> Result<Plan, String> {
        let run = RunInfo {
            project: "shop".into(),
            pipeline: "p".into(),
            name: "p-1".into(),
            uid: "u1".into(),
            ..request.run
        };
        let request = Request { run, ..request };
        self.resolve(|definitions| build(&request, definitions))
    }

    /// Plans a run with these inputs, given as a YAML map.
    pub fn plan(&self, inputs: &str) -> Result<Plan, String> {
        self.request(Request { inputs: serde_json::from_value(yaml(inputs)).unwrap(), ..Request::default() })
    }

    /// Checks the Pipeline as its Ready condition does.
    pub fn check(&self) -> Result<Plan, String> {
        self.request(Request::default())
    }
}

/// The stage `s`, which deploys these Services to all of `fleet`, with more fields.
pub fn to_fleet(services: &[&str], fields: &str) -> String {
    let services = Vec::from_iter(services.iter().map(|name| format!("{{name: {name}}}"))).join(", ");
    format!("{{name: s, services: [{services}], environments: [{{name: fleet, infrastructures: ['*']}}], {fields}}}")
}

pub fn typed<T: serde::de::DeserializeOwned>(text: &str) -> T {
    crate::api::decode("", &yaml(text)).unwrap()
}
