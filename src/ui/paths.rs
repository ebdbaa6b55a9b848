//! The addresses of the pages.

use crate::api::StageStatus;
use crate::api::dashboard::run_path;
use crate::api::names::percent_encode;
use crate::plan::{Kind, List};

pub fn with_query(path: &str, fields: &[(&str, &str)]) -> String {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    match query.extend_pairs(fields.iter().filter(|(_, value)| !value.is_empty())).finish().as_str() {
        "" => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

/// The first segment of the path of a definition's page.
pub fn plural(kind: Kind) -> String {
    format!("{kind:?}s").to_lowercase()
}

pub fn definition(kind: Kind, project: &str, name: &str) -> String {
    format!("/{}/{}/{}", plural(kind), percent_encode(project), percent_encode(name))
}

/// The list of one project's runs, with one more filter.
pub fn runs_with(project: &str, filter: &str, value: &str) -> String {
    with_query("/", &[("project", project), (filter, value)])
}

/// A rollback step may have the name of another step, so the path tells the lists apart.
pub const STEP_LISTS: [(&str, List); 3] =
    [("steps", List::Steps), ("rollback", List::Rollback), ("cleanup", List::Cleanup)];

pub fn step(project: &str, run: &str, stage: &str, list: List, step: &str) -> String {
    let list = STEP_LISTS.iter().find(|(_, own)| *own == list).map_or("", |(name, _)| name);
    format!("{}/stages/{}/{list}/{}", run_path(project, run), percent_encode(stage), percent_encode(step))
}

/// `part` is a `stage` or a `stage/step`, or empty for all.
pub fn logs(project: &str, run: &str, part: &str) -> String {
    with_query(&format!("{}/logs", run_path(project, run)), &[("part", part)])
}

/// The query's field that names a stage instance to show, which its wave might hide.
pub const INSTANCE: &str = "instance";

pub fn instance(project: &str, run: &str, stage: &str) -> String {
    format!("{}#{}", with_query(&run_path(project, run), &[(INSTANCE, stage)]), stage_anchor(stage))
}

pub fn wave_anchor(instance: &StageStatus) -> String {
    format!("wave-{}-{}", instance.wave, instance.stage)
}

pub fn stage_anchor(stage: &str) -> String {
    format!("stage-{stage}")
}
