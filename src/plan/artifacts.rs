//! Works out a stage's images, and says what a registry must be asked for that.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use super::deployment::Images;
use super::fields::connector_name;
use super::image_names::{self, Image};
use super::scope::Published;
use super::{Deployment, Plan, RunScope};
use crate::api::{Artifact, Problem, RunStatus};
use crate::error::bail;
use crate::expr::{self, Error, Evaluator, Result, pattern};

const MAX_IMAGE_BYTES: usize = 64 * 1024;

/// A question to a registry.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lookup {
    pub field_path: String,
    pub image_path: String,
    pub connector: Option<String>,
    pub question: Question,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    /// The highest tag that matches this regular expression.
    LastTag(Option<String>),
    /// The digest of this tag.
    Digest(String),
}

impl Lookup {
    /// Its key among a Release's pins.
    pub fn key(&self) -> String {
        match &self.question {
            Question::Digest(tag) => format!("{}:{tag}", self.image_path),
            Question::LastTag(pattern) => format!("{} last {}", self.image_path, pattern.as_deref().unwrap_or(".*")),
        }
    }
}

pub fn tag_filter(pattern: &str) -> Result<Regex, String> {
    let regex = pattern::compile(pattern);
    regex.map_err(|error| format!("\"{pattern}\" is not a regular expression: {error}; correct it"))
}

impl Artifact {
    /// Checks the parts of the image that hold no expression.
    pub(super) fn check_literals(&self, field_path: &str) -> Result<(), Problem> {
        for (field, text) in
            [("imagePath", Some(&self.image_path)), ("tag", self.tag.as_ref()), ("digest", self.digest.as_ref())]
        {
            if let Some(text) = text.filter(|text| !expr::has_expression(text)) {
                image_names::check_part(self, field, text)
                    .map_err(|message| Problem::new(format!("{field_path}.{field}"), message))?;
            }
        }
        Ok(())
    }

    /// The text of its tag. `tagRegex` alone asks for the last one.
    pub(super) fn tag_text(&self) -> Option<&str> {
        self.tag.as_deref().or(self.digest.is_none().then_some("<+lastPublished.tag>"))
    }
}

impl Deployment<'_> {
    pub(super) fn artifact_path(&self, name: &str) -> String {
        format!("{}.artifacts.{name}", self.service_path())
    }

    /// An image as it is written. `<+lastPublished.tag>` is what `evaluator`'s scope says.
    pub(super) fn image(&self, name: &str, artifact: &Artifact, evaluator: &Evaluator) -> Result<String> {
        let field_path = self.artifact_path(name);
        let filter = artifact.tag_regex.as_ref().map(|text| {
            let field_path = format!("{field_path}.tagRegex");
            tag_filter(&evaluator.text(&field_path, text)?)
                .map_err(|message| Error::from(Problem::new(field_path, message)))
        });
        let parts = [
            ("imagePath", "", Some(artifact.image_path.as_str())),
            ("tag", ":", artifact.tag_text()),
            ("digest", "@", artifact.digest.as_deref()),
        ];
        let part = |(field, sign, text): (&str, &str, Option<&str>)| {
            let Some(text) = text else { return Ok(String::new()) };
            let field_path = format!("{field_path}.{field}");
            let filter = filter.clone().filter(|_| field == "tag").transpose()?;
            let message = match (evaluator.text(&field_path, text)?, filter) {
                (text, _) if evaluator.has_stand_in() => return Ok(format!("{sign}{text}")),
                (text, Some(filter)) if !filter.is_match(&text) => {
                    format!("\"{text}\" does not match the tagRegex {filter}; give a tag that does")
                }
                (text, _) => match image_names::check_part(artifact, field, &text) {
                    Ok(()) => return Ok(format!("{sign}{text}")),
                    Err(message) => message,
                },
            };
            Err(Problem::new(field_path, message).into())
        };
        expr::all(parts.map(part)).map(|parts| parts.concat())
    }

    /// The images as they are written, before any question to a registry.
    pub(super) fn written_images(&self, scope: RunScope) -> Result<Images> {
        let scope = scope.in_artifact(Published::Later);
        let evaluator = Evaluator::new(&scope, None);
        let image = |(name, artifact): (&String, _)| Ok((name.clone(), self.image(name, artifact, &evaluator)?));
        expr::all(self.service.artifacts.iter().map(image)).map(BTreeMap::from_iter)
    }
}

impl RunScope<'_> {
    /// The stage's artifacts whose tag the registry chooses.
    pub fn last_published(&self) -> Vec<String> {
        let Some(deployment) = self.deployment() else { return Vec::new() };
        let scope = self.in_artifact(Published::Later);
        let evaluator = Evaluator::new(&scope, None);
        let artifacts = deployment.service.artifacts.iter();
        let asking = artifacts
            .filter(|(name, artifact)| matches!(deployment.image(name, artifact, &evaluator), Err(Error::Later)));
        asking.map(|(name, _)| name.clone()).collect()
    }

    /// The question for the digest of `image`, if it lacks one and the stage's artifact `name` has a Connector.
    pub fn digest_lookup(&self, name: &str, image: &str) -> Option<Lookup> {
        let Image { path, tag: Some(tag), digest: None } = Image::parse(image) else { return None };
        let deployment = self.deployment()?;
        let (field_path, artifact) = (deployment.artifact_path(name), deployment.service.artifacts.get(name)?);
        let connector = connector_name(&Evaluator::new(self, None), &field_path, artifact.connector_ref.as_ref());
        let (image_path, question) = (path.to_owned(), Question::Digest(tag.to_owned()));
        Some(Lookup { field_path, image_path, connector: Some(connector.ok()??), question })
    }
}

/// Works out the images of one stage instance.
pub struct Resolver<'a> {
    pub plan: &'a Plan,
    pub status: &'a RunStatus,
    pub stage: usize,
    pub answers: &'a dyn Fn(&Lookup) -> Option<String>,
    /// The questions that the outcome rests on.
    pub asked: BTreeSet<Lookup>,
}

impl Resolver<'_> {
    /// `None` until all that is in `asked` has an answer.
    pub fn images(&mut self) -> Result<Option<Images>> {
        let mut images = Images::new();
        let Some(deployment) = self.plan.deployment(&self.plan.stages[self.stage]) else { return Ok(Some(images)) };
        let mut artifacts = Vec::from_iter(&deployment.service.artifacts);
        // A sidecar may take its tag from the primary.
        artifacts.sort_by_key(|(name, _)| *name != "primary");
        for (name, artifact) in artifacts {
            if self.is_open(&deployment, name, artifact, &images) {
                continue;
            }
            let Some(image) = self.image(&deployment, name, artifact, &images)? else { return Ok(None) };
            images.insert(name.clone(), image);
        }
        Ok(Some(images))
    }

    /// Whether, without a run, the image waits for something that no registry can tell.
    fn is_open(&self, deployment: &Deployment, name: &str, artifact: &Artifact, so_far: &Images) -> bool {
        let scope = RunScope::running(self.plan, self.status, Some(self.stage)).with_images(so_far);
        let scope = scope.in_artifact(Published::Tag("1"));
        self.plan.stand_in.is_some()
            && deployment.image(name, artifact, &Evaluator::new(&scope, None)) == Err(Error::Later)
    }

    fn image(
        &mut self,
        deployment: &Deployment,
        name: &str,
        artifact: &Artifact,
        so_far: &Images,
    ) -> Result<Option<String>> {
        let scope = RunScope::running(self.plan, self.status, Some(self.stage)).with_images(so_far);
        let field_path = deployment.artifact_path(name);
        let written = |published: Published| {
            deployment.image(name, artifact, &Evaluator::new(&scope.in_artifact(published), None))
        };
        let evaluator = Evaluator::new(&scope, None);
        let lookup = |question| {
            Ok::<_, Error>(Lookup {
                field_path: field_path.clone(),
                image_path: evaluator.text(&format!("{field_path}.imagePath"), &artifact.image_path)?,
                connector: connector_name(&evaluator, &field_path, artifact.connector_ref.as_ref())?,
                question,
            })
        };
        let earlier = self.earlier(&deployment.target.service, name);
        let image = match written(Published::Later) {
            Err(Error::Later) => {
                let mut tags = earlier.iter().filter_map(|image| Some((Image::parse(image).tag?, image)));
                // An earlier image counts if its tag, as the last one, gives that very image.
                let same =
                    tags.find(|(tag, image)| written(Published::Tag(tag)).is_ok_and(|own| is_pin_of(image, &own)));
                if let Some((_, image)) = same {
                    return Ok(Some(image.clone()));
                }
                let pattern =
                    artifact.tag_regex.as_ref().map(|text| evaluator.text(&format!("{field_path}.tagRegex"), text));
                let Some(tag) = self.ask(lookup(Question::LastTag(pattern.transpose()?))?) else { return Ok(None) };
                written(Published::Tag(&tag))?
            }
            image => image?,
        };
        let Image { tag: Some(tag), digest: None, .. } = Image::parse(&image) else { return Ok(Some(image)) };
        if !self.plan.pins(artifact) {
            return Ok(Some(image));
        }
        let others =
            self.status.stages.iter().filter(|_| self.plan.pin_artifacts).flat_map(|stage| stage.artifacts.values());
        let mut pinned = earlier.iter().chain(others).filter(|other| other.contains('@'));
        match pinned.find(|other| is_pin_of(other, &image)) {
            Some(pinned) => Ok(Some(pinned.clone())),
            None => Ok(self.ask(lookup(Question::Digest(tag.to_owned()))?).map(|digest| format!("{image}@{digest}"))),
        }
    }

    /// The images that bind this artifact: those of the stage's other instances, or with `pinArtifacts` of any stage.
    fn earlier(&self, service: &str, name: &str) -> Vec<String> {
        let own = &self.plan.stages[self.stage].stage;
        let is_alike = |stage: &&crate::api::StageStatus| {
            stage.service == service && (self.plan.pin_artifacts || stage.stage == *own)
        };
        let stages = self.status.stages.iter().filter(is_alike);
        stages.filter_map(|stage| stage.artifacts.get(name).cloned()).collect()
    }

    fn ask(&mut self, lookup: Lookup) -> Option<String> {
        let answer = (self.answers)(&lookup);
        self.asked.insert(lookup);
        answer
    }
}

/// Whether `pinned` is `image`, with or without a digest added.
fn is_pin_of(pinned: &str, image: &str) -> bool {
    pinned.strip_prefix(image).is_some_and(|rest| rest.is_empty() || rest.starts_with('@'))
}

impl Plan {
    /// Whether an expression names the digest of an artifact.
    pub fn reads_digest(&self) -> bool {
        let mut names = self.services.values().flat_map(|service| service.artifacts.keys());
        self.mentions("artifact.digest") || names.any(|name| self.mentions(&format!(".{name}.digest")))
    }

    /// Whether the artifact's digest is looked up, where it names none.
    pub(super) fn pins(&self, artifact: &Artifact) -> bool {
        self.pin_artifacts || self.reads_digests && artifact.connector_ref.is_some()
    }
}

/// Checks that the images of all a run's stages fit in its status. That of a large run is compressed, so a repeat is free.
pub fn check_images<'a>(images: impl IntoIterator<Item = &'a Images>, is_large: bool) -> Result<(), Problem> {
    let mut seen = BTreeSet::new();
    let images = images.into_iter().filter(|own| !is_large || seen.insert(*own));
    let size = |(name, image): (&String, &String)| name.len() + image.len() + 6;
    if images.flatten().map(size).sum::<usize>() > MAX_IMAGE_BYTES {
        let message =
            "the names of the run's images are past the limit of 64 KiB in all; deploy fewer instances in one run";
        bail!("stages", "{message}");
    }
    Ok(())
}
