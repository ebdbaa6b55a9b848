//! How a status stores its stage instances. Those of a large run would not fit in etcd as plain JSON, so they are
//! compressed, beside one short row for each. Whoever decodes a status gets them whole.

use std::borrow::Cow;

use flate2::Compression;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::{StageStatus, gzip, is_default};

const FORMAT: u32 = 1;
const MOST_UNPACKED: u64 = 64 << 20;
const PLAIN_INSTANCES: usize = 200;
const PLAIN_STEPS: usize = 1000;
/// The steps, with a default rollback step and a cleanup step for each instance.
const PLAIN_ENTRIES: usize = PLAIN_STEPS + 2 * PLAIN_INSTANCES;

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredStages<'a> {
    /// One entry for each stage instance. If packedStages is set, each has only name, stage, wave, phase and reason.
    stages: Cow<'a, [StageStatus]>,
    /// The whole entries of a run with over 200 stage instances or 1,000 steps.
    packed_stages: Option<PackedStages>,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
struct PackedStages {
    /// The version of this form, which is 1.
    format: u32,
    /// The entries as a JSON list, gzipped and in base64.
    data: String,
}

/// Whether a run with these instances, each given as its number of steps, is stored compressed from its start.
pub fn is_large_run(steps: impl ExactSizeIterator<Item = usize>) -> bool {
    steps.len() > PLAIN_INSTANCES || steps.sum::<usize>() > PLAIN_STEPS
}

pub fn are_packed(stages: &[StageStatus]) -> bool {
    let entries = |stage: &StageStatus| stage.steps.len() + stage.rollback_steps.len() + stage.cleanup_steps.len();
    is_large_run(stages.iter().map(|stage| stage.steps.len()))
        || stages.iter().map(entries).sum::<usize>() > PLAIN_ENTRIES
}

pub(super) fn serialize<S: Serializer>(stages: &[StageStatus], serializer: S) -> Result<S::Ok, S::Error> {
    if !are_packed(stages) {
        return StoredStages { stages: stages.into(), packed_stages: None }.serialize(serializer);
    }
    let row = |own: &StageStatus| {
        let StageStatus { wave, phase, reason, .. } = *own;
        StageStatus { name: own.name.clone(), stage: own.stage.clone(), wave, phase, reason, ..Default::default() }
    };
    let data = gzip::pack(&serde_json::to_string(stages).map_err(ser::Error::custom)?, Compression::default());
    let packed_stages = Some(PackedStages { format: FORMAT, data });
    StoredStages { stages: stages.iter().map(row).collect(), packed_stages }.serialize(serializer)
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<StageStatus>, D::Error> {
    let StoredStages { stages, packed_stages } = StoredStages::deserialize(deserializer)?;
    let Some(PackedStages { format, data }) = packed_stages else { return Ok(stages.into_owned()) };
    if format > FORMAT {
        return Err(de::Error::custom(format!("packedStages has the newer format {format}; upgrade reins")));
    }
    let whole = gzip::unpack(&data, MOST_UNPACKED).and_then(|json| Ok(serde_json::from_str(&json)?));
    whole.map_err(|error| de::Error::custom(format!("packedStages is damaged: {error}")))
}
