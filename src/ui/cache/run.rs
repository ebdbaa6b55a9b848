//! A run as the cache holds it: what lists show and search, and the rest packed.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kube::api::ObjectMeta;

use crate::api::{self, Action, Metadata, Phase, PipelineRun, PipelineRunSpec, Reason, RunStatus, RunType, labels};
use crate::engine;
use crate::plan::RunInfo;
use crate::workload::Packed;

const SHOWN_STAGES: usize = 12;
const SHOWN_NOTES: usize = 3;
const SEARCHED_NOTE: usize = 200;
/// A list shows so much of why something has failed.
pub const FAILURE_MESSAGE: usize = 180;

/// The whole of a run.
pub struct Run {
    pub metadata: ObjectMeta,
    pub spec: PipelineRunSpec,
    pub info: RunInfo,
    pub status: RunStatus,
}

/// Who or what has started a run.
pub enum Starter {
    Parent {
        name: String,
        uid: String,
    },
    /// A person has retried or rolled back that run.
    Origin {
        name: String,
        uid: String,
        action: Action,
        user: String,
    },
    Trigger {
        name: String,
        event: String,
    },
    Person(String),
    Release(String),
    Unknown,
}

/// A deploy stage that is under way.
pub struct ActiveStage {
    pub name: String,
    pub phase: Phase,
    pub service: String,
    pub environment: String,
    pub infrastructure: String,
    pub version: String,
    pub message: String,
}

pub struct RunRow {
    pub project: String,
    pub name: String,
    pub uid: String,
    pub created: Timestamp,
    pub rank: String,
    pub pipeline: String,
    /// What it does, if that is to promote or to roll back.
    pub subject: Option<String>,
    /// Its Release's name and version.
    pub release: Option<(String, String)>,
    pub starter: Starter,
    pub kind: Option<RunType>,
    pub phase: Phase,
    pub awaits_approval: bool,
    /// Whole, unless the run has ended.
    pub message: String,
    pub start_time: Option<Timestamp>,
    pub completion_time: Option<Timestamp>,
    /// The first few.
    pub notes: Box<[String]>,
    /// The first few.
    pub stages: Box<[(String, Phase)]>,
    pub stage_count: usize,
    pub active: Box<[ActiveStage]>,
    pub services: Box<[String]>,
    pub environments: Box<[String]>,
    /// All who have started it, voted on it or acted on it.
    pub people: Box<[String]>,
    /// All that a search finds it by, in lower case.
    pub words: Box<str>,
    whole: Packed<PipelineRun>,
}

fn distinct<'a>(texts: impl Iterator<Item = &'a String>) -> Box<[String]> {
    BTreeSet::from_iter(texts.filter(|text| !text.is_empty())).into_iter().cloned().collect()
}

impl Starter {
    fn of(run: &PipelineRun) -> Self {
        let (spec, user) = (&run.spec, run.spec.triggered_by.clone().unwrap_or_default());
        if let Some(parent) = &spec.parent {
            Self::Parent { name: parent.name.clone(), uid: parent.uid.clone() }
        } else if let Some(origin) = spec.origin.clone() {
            let (name, uid) = (origin.run_ref.name, origin.run_ref.uid.unwrap_or_default());
            Self::Origin { name, uid, action: origin.action, user }
        } else if let Some(name) = user.strip_prefix(crate::plan::trigger::EXECUTOR) {
            Self::Trigger {
                name: name.to_owned(),
                event: api::shorten(run.annotation(labels::EVENT).unwrap_or(""), 80),
            }
        } else if !user.is_empty() {
            Self::Person(user)
        } else {
            spec.release.as_ref().map_or(Self::Unknown, |release| Self::Release(release.name.clone()))
        }
    }

    /// Whether the run with this UID has made it.
    pub fn is_run(&self, wanted: &str) -> bool {
        matches!(self, Self::Parent { uid, .. } | Self::Origin { uid, .. } if uid == wanted)
    }
}

impl RunRow {
    pub fn of(mut run: PipelineRun) -> Option<Self> {
        run.metadata.managed_fields = None;
        run.metadata.annotations.iter_mut().for_each(|all| all.retain(|key, _| !key.starts_with("kubectl.")));
        let (spec, status, notes) = (&run.spec, run.status_or_default(), run.notes());
        let (stages, starter) = (&status.stages, Starter::of(&run));
        let of_steps = stages.iter().flat_map(engine::all_steps).flat_map(|step| &step.votes);
        let voters = status.approvals.iter().flat_map(|gate| &gate.votes).chain(of_steps).map(|vote| &vote.user);
        let author = spec.triggered_by.iter().filter(|user| !user.starts_with(crate::plan::trigger::EXECUTOR));
        let people = distinct(author.chain(voters).chain(status.actions.iter().map(|action| &action.user)));
        let services = distinct(stages.iter().map(|stage| &stage.service));
        let environments = distinct(stages.iter().map(|stage| &stage.environment));

        let mut words = BTreeSet::from([run.name().to_owned(), spec.pipeline().to_owned()]);
        words.extend(people.iter().chain(&services).chain(&environments).chain(&spec.triggered_by).cloned());
        words.extend(stages.iter().flat_map(|own| own.artifacts.values().chain([&own.chart, &own.commit])).cloned());
        words.insert(api::shorten(&spec.description, SEARCHED_NOTE));
        words.extend(spec.release.iter().flat_map(|release| [release.name.clone(), release.version.clone()]));
        words.extend(notes.iter().map(|(key, value)| format!("{key}: {}", api::shorten(value, SEARCHED_NOTE))));
        let active = stages.iter().filter(|stage| stage.phase.is_active() && !stage.service.is_empty());
        let active = active.map(|stage| ActiveStage {
            name: stage.name.clone(),
            phase: stage.phase,
            service: stage.service.clone(),
            environment: stage.environment.clone(),
            infrastructure: stage.infrastructure.clone(),
            version: stage.version(),
            message: stage.message.clone(),
        });
        let note = |(key, value): &(&str, &str)| api::shorten(&format!("{key}: {value}"), 48);
        Some(Self {
            project: run.namespace().to_owned(),
            name: run.name().to_owned(),
            uid: run.uid().to_owned(),
            created: run.created(),
            rank: status.rank.clone(),
            pipeline: spec.pipeline().to_owned(),
            subject: (spec.rollback.is_some() || spec.promote.is_some()).then(|| spec.subject()),
            release: spec.release.as_ref().map(|release| (release.name.clone(), release.version.clone())),
            starter,
            kind: status.r#type,
            phase: status.phase,
            awaits_approval: stages.iter().any(|stage| {
                let of_steps = stage.steps.iter().map(|step| (step.phase, step.reason));
                let mut all = of_steps.chain([(stage.phase, stage.reason)]);
                all.any(|own| own == (Phase::Waiting, Some(Reason::WaitingForApproval)))
            }),
            message: match status.phase {
                Phase::Succeeded => String::new(),
                phase if phase.is_finished() => api::shorten(&status.message, FAILURE_MESSAGE),
                _ => status.message.clone(),
            },
            start_time: status.start_time,
            completion_time: status.completion_time,
            notes: notes.iter().take(SHOWN_NOTES).map(note).collect(),
            stages: stages.iter().take(SHOWN_STAGES).map(|stage| (stage.name.clone(), stage.phase)).collect(),
            stage_count: stages.len(),
            active: active.collect(),
            services,
            environments,
            people,
            words: Vec::from_iter(words).join("\n").to_lowercase().into(),
            whole: Packed::new(&run)?,
        })
    }

    pub fn whole(&self) -> Option<Run> {
        let run = self.whole.unpack()?;
        let info = RunInfo::of(&run);
        Some(Run { info, metadata: run.metadata, spec: run.spec, status: run.status.unwrap_or_default() })
    }

    /// Sorts the newest last.
    pub fn age(&self) -> (Timestamp, &str) {
        (self.created, &self.rank)
    }
}

impl Metadata for Run {
    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }
}
