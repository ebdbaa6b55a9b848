//! A service as one stage instance deploys it: with its Environment's overrides laid on.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Plan, StagePlan, Target};
use crate::api::{
    self, Artifact, EnvironmentSpec, File, FreeForm, Override, Problem, ServiceSpec, Source, Variables, names,
};
use crate::expr::{self, Error, Evaluator};

const MAX_IMAGE_BYTES: usize = 64 * 1024;

type Files = BTreeMap<String, String>;

pub struct Deployment<'a> {
    plan: &'a Plan,
    pub target: &'a Target,
    pub service: &'a ServiceSpec,
    pub environment: &'a EnvironmentSpec,
}

/// One level of settings.
pub struct Layer<'a> {
    pub place: String,
    pub variables: &'a Variables,
    pub values_files: &'a [File],
    pub values: Option<&'a FreeForm>,
    pub config_files: Option<&'a BTreeMap<String, File>>,
}

impl Target {
    pub(super) fn takes(&self, entry: &Override) -> bool {
        entry.service.as_ref().is_none_or(|name| *name == self.service)
            && entry.infrastructure.as_ref().is_none_or(|name| *name == self.infrastructure.name)
    }
}

impl Plan {
    pub fn deployment<'a>(&'a self, stage: &'a StagePlan) -> Option<Deployment<'a>> {
        let target = stage.target.as_ref()?;
        let (service, environment) = (self.services.get(&target.service)?, self.environments.get(&target.environment)?);
        Some(Deployment { plan: self, target, service, environment })
    }
}

impl<'a> Deployment<'a> {
    pub fn service_place(&self) -> String {
        format!("services.{}", self.target.service)
    }

    /// The levels, weakest first: service, environment, environment and service, infrastructure, infrastructure and service.
    pub fn layers(&self) -> Vec<Layer<'a>> {
        let Self { service, environment, .. } = *self;
        let place = format!("environments.{}", self.target.environment);
        let mut overrides: Vec<_> =
            environment.overrides.iter().enumerate().filter(|(_, entry)| self.target.takes(entry)).collect();
        overrides.sort_by_key(|(_, entry)| (entry.infrastructure.is_some(), entry.service.is_some()));
        let mut layers = vec![
            Layer {
                place: self.service_place(),
                variables: &service.variables,
                values_files: &service.values_files,
                values: Some(&service.values),
                config_files: Some(&service.config_files),
            },
            Layer {
                place: place.clone(),
                variables: &environment.variables,
                values_files: &[],
                values: None,
                config_files: None,
            },
        ];
        layers.extend(overrides.into_iter().map(|(number, entry)| Layer {
            place: format!("{place}.overrides.{number}"),
            variables: &entry.variables,
            values_files: &entry.values_files,
            values: Some(&entry.values),
            config_files: Some(&entry.config_files),
        }));
        layers
    }

    /// The place and value of the variable that wins.
    pub(super) fn variable(&self, name: &str) -> Option<(String, Value)> {
        let found = |layer: &Layer| {
            Some((format!("{}.variables.{name}", layer.place), api::encode(layer.variables.get(name)?)))
        };
        self.layers().iter().rev().find_map(found)
    }

    /// The config files that win, by name, each with its place.
    pub(super) fn config_files(&self) -> BTreeMap<&'a str, (String, &'a File)> {
        let mut files = BTreeMap::new();
        for layer in self.layers() {
            for (name, file) in layer.config_files.into_iter().flatten() {
                files.insert(name.as_str(), (format!("{}.configFiles.{name}", layer.place), file));
            }
        }
        files
    }

    pub fn manifest_files(&self, evaluator: &Evaluator) -> Result<&'a Files, Error> {
        self.files(&format!("{}.manifests", self.service_place()), &self.service.manifests.source, evaluator)
    }

    fn files(&self, place: &str, source: &'a Source, evaluator: &Evaluator) -> Result<&'a Files, Error> {
        static NONE: Files = Files::new();
        let Some(reference) = &source.config_map_ref else { return Ok(source.inline.as_ref().unwrap_or(&NONE)) };
        // Planning froze every ConfigMap but those of optional files that do not exist.
        Ok(self.plan.config_maps.get(&evaluator.text(place, &reference.name)?).unwrap_or(&NONE))
    }

    /// The path and text of a file. `None` is an optional one that does not exist.
    pub fn read(
        &self,
        place: &str,
        file: &'a File,
        evaluator: &Evaluator,
    ) -> Result<Option<(&'a str, &'a str)>, Error> {
        let files = match file.source == Source::default() {
            true => self.manifest_files(evaluator)?,
            false => self.files(place, &file.source, evaluator)?,
        };
        Ok(pick_file(place, &evaluator.text(&format!("{place}.path"), &file.path)?, file.optional, files)?)
    }

    pub fn release_name(&self, evaluator: &Evaluator) -> Result<String, Error> {
        let place = format!("{}.releaseName", self.service_place());
        let name = match &self.service.release_name {
            Some(text) => evaluator.text(&place, text)?,
            None => format!("{}-{}", self.target.service, self.target.environment),
        };
        if !names::is_label_value(&name) {
            let message = format!("\"{name}\" cannot be a label's value; use letters and digits, with - _ . between");
            return Err(Problem::new(place, message).into());
        }
        Ok(names::fit(&name, names::LABEL))
    }

    /// The image of each artifact.
    pub fn images(&self, evaluator: &Evaluator) -> Result<BTreeMap<String, String>, Error> {
        let image = |(name, artifact): (&String, _)| Ok((name.clone(), self.image(name, artifact, evaluator)?));
        expr::all(self.service.artifacts.iter().map(image)).map(BTreeMap::from_iter)
    }

    pub(super) fn image(&self, name: &str, artifact: &Artifact, evaluator: &Evaluator) -> Result<String, Error> {
        let parts = [
            ("imagePath", "", Some(&artifact.image_path)),
            ("tag", ":", artifact.tag.as_ref()),
            ("digest", "@", artifact.digest.as_ref()),
        ];
        let part = |(field, sign, text): (&str, &str, Option<&String>)| {
            let Some(text) = text else { return Ok(String::new()) };
            let place = format!("{}.artifacts.{name}.{field}", self.service_place());
            match evaluator.text(&place, text)? {
                text if text.is_empty() || text.len() > 255 || text.contains(char::is_whitespace) => {
                    let message =
                        format!("\"{text}\" cannot be an image's {field}; give one word of at most 255 characters");
                    Err(Problem::new(place, message).into())
                }
                text => Ok(format!("{sign}{text}")),
            }
        };
        expr::all(parts.map(part)).map(|parts| parts.concat())
    }
}

/// Checks that the images of all a run's stages fit in its status.
pub fn check_images<'a>(images: impl IntoIterator<Item = &'a BTreeMap<String, String>>) -> Result<(), Problem> {
    let size = |(name, image): (&String, &String)| name.len() + image.len() + 6;
    if images.into_iter().flatten().map(size).sum::<usize>() > MAX_IMAGE_BYTES {
        return Err(Problem::new(
            "stages",
            "the names of the run's images are past the limit of 64 KiB in all; deploy fewer instances in one run",
        ));
    }
    Ok(())
}

pub(super) fn pick_file<'a>(
    place: &str,
    path: &str,
    optional: bool,
    files: &'a Files,
) -> Result<Option<(&'a str, &'a str)>, Problem> {
    match files.get_key_value(path.strip_prefix("./").unwrap_or(path)).or_else(|| files.get_key_value(path)) {
        Some((path, text)) => Ok(Some((path, text))),
        None if optional => Ok(None),
        None => {
            let advice = api::suggest(path, files.keys());
            Err(Problem::new(
                place,
                format!("the source has no file {path}; set optional: true, or correct the path: {advice}"),
            ))
        }
    }
}
