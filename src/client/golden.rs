//! Samples of each stored format, as the first release that has it writes them. They are never edited: a later
//! release must open them whole.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::blob;
use crate::api::{self, RunStatus};
use crate::engine::{self, Decision};
use crate::plan::{self, Plan};
use crate::workload::history::{self, History, Manifests};

/// Whether `new` has all that `old` has. Later releases may add fields.
pub fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => old.iter().all(|(key, old)| holds(&new[key], old)),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => new == old,
    }
}

fn opens_whole<T: Serialize + DeserializeOwned>(sample: &str, format: u32) -> T {
    let opened: T = blob::open(&blob::unpack(&blob::pack(sample.as_bytes())).unwrap(), format).unwrap();
    assert!(holds(&api::encode(&opened), &serde_json::from_str(sample).unwrap()));
    opened
}

#[test]
fn format_1_of_history_and_revisions_opens_whole() {
    opens_whole::<History>(include_str!("golden/history-1.json"), history::FORMAT);
    opens_whole::<History>(include_str!("golden/history-1-canary.json"), history::FORMAT);
    opens_whole::<Manifests>(include_str!("golden/manifests-1.json"), history::MANIFESTS_FORMAT);
}

#[test]
fn format_1_of_a_record_opens_whole_and_keeps_its_name() {
    let sample: Value = serde_json::from_str(include_str!("golden/record-1.json")).unwrap();
    let record: api::DeploymentRecord = api::decode("", &sample).unwrap();
    assert!(holds(&api::encode(&record), &sample));
    assert_eq!(sample["metadata"]["name"], plan::TargetKey::of_record("shop", &record.spec).record_name());
}

/// A promotion compares it with the one that is stored.
#[test]
fn the_hash_of_a_services_definition_never_changes() {
    let (plan, status, _) = resume(include_str!("golden/plan-2.json"), include_str!("golden/status-2.json"), (1, 9));
    assert_eq!(plan.provenance(&status, 1, &Default::default()).definition, "49166fad75");
}

#[test]
fn format_1_of_a_change_record_opens_whole_and_keeps_its_name() {
    let spec: api::ChangeRecordSpec = opens_whole(include_str!("golden/changes-1.json"), api::ChangeRecordSpec::FORMAT);
    assert_eq!(api::Subject { text: spec.subject, environment: None }.record_name(), "changes-02af4468f87dcd48ee7b");
}

#[test]
fn format_1_of_a_log_opens_whole() {
    let spec: api::RunLogSpec = opens_whole(include_str!("golden/log-1.json"), api::RunLogSpec::FORMAT);
    let lines = crate::workload::log::Transcript::default().add("", &api::RunLog::new("a", spec));
    assert_eq!([&lines[1], &lines[3]], ["[dev/rollingDeploy] first", "[dev/rollingDeploy] last, with ***"]);
    assert!(lines[0].contains("attempt 2, pod web-5d8f7-x2k4p") && lines[2].contains("2 lines (13 bytes)"));
}

/// Asserts that the run opens whole. Gives what the engine decides at the start of this step of this stage.
fn resume(plan: &str, status: &str, (stage, step): (usize, usize)) -> (Plan, RunStatus, Decision) {
    let plan: Plan = opens_whole(plan, plan::FORMAT);
    let sample: Value = serde_json::from_str(status).unwrap();
    let status: RunStatus = api::decode("", &sample).unwrap();
    assert!(holds(&api::encode(&status), &sample));
    let now = status.stages[stage].steps[step].start_time.unwrap();
    let decision = engine::advance(&plan, &status, &Default::default(), now);
    crate::render::check_plan(&plan, &crate::expr::Secrets::deferred()).unwrap();
    (plan, status, decision)
}

#[test]
fn a_run_in_flight_with_a_format_1_plan_goes_on_where_it_was() {
    let (plan, stored, next) = resume(include_str!("golden/plan-1.json"), include_str!("golden/status-1.json"), (1, 0));
    assert_eq!(next.status, stored);
    assert_eq!(Vec::from_iter(next.active.keys().map(|attempt| (attempt.stage, attempt.step))), [(1, 0)]);
    assert_eq!(plan.target_key(&plan.stages[1]).unwrap().id(), "api-prod-dacaec3801");
}

#[test]
fn format_2_of_history_opens_whole() {
    opens_whole::<History>(include_str!("golden/history-2.json"), history::FORMAT);
    opens_whole::<History>(include_str!("golden/history-2-helm.json"), history::FORMAT);
}

#[test]
fn format_3_of_history_opens_whole() {
    opens_whole::<History>(include_str!("golden/history-3.json"), history::FORMAT);
    opens_whole::<History>(include_str!("golden/history-3-first-colour.json"), history::FORMAT);
    opens_whole::<History>(include_str!("golden/history-3-provenance.json"), history::FORMAT);
    opens_whole::<History>(include_str!("golden/history-3-rolled-back.json"), history::FORMAT);
    opens_whole::<History>(include_str!("golden/history-3-snapshots.json"), history::FORMAT);
}

#[test]
fn a_run_in_flight_with_a_format_2_plan_goes_on_where_it_was() {
    let sample = include_str!("golden/status-2.json");
    let (.., next) = resume(include_str!("golden/plan-2.json"), sample, (1, 9));
    // The sample's wait has not said yet when it ends.
    let message = "waiting 1h, until 2026-12-25T18:34:17Z";
    let mut expected: RunStatus =
        serde_json::from_str(&sample.replace("hold: started", &format!("hold: {message}"))).unwrap();
    expected.stages[1].steps[9].message = message.to_owned();
    let end = Some("2026-12-25T18:34:17.517Z".parse().unwrap());
    expected.stages[1].steps[9].until = end;
    assert_eq!((next.status, next.wake_at, next.active.len()), (expected, end, 0));
}

#[test]
fn format_1_of_a_large_runs_stages_opens_whole() {
    let mut sample: Value = serde_json::from_str(include_str!("golden/packed-stages-1.json")).unwrap();
    let status: RunStatus = api::decode("", &sample).unwrap();
    let last = &status.stages[200];
    assert_eq!((&*last.name, last.wave, &*last.namespace, last.holds_lock), ("s-c201", 2, "shop-201", true));
    assert!(holds(&api::encode(&status)["stages"], &sample["stages"]));

    let refusal = |sample: &Value| api::decode::<RunStatus>("", sample).unwrap_err().message;
    sample["packedStages"]["data"] = "AAAA".into();
    assert!(refusal(&sample).contains("packedStages is damaged"));
    sample["packedStages"]["format"] = 2.into();
    assert!(refusal(&sample).contains("newer format 2"));
}

#[test]
fn a_triggers_queued_runs_open_whole() {
    opens_whole::<plan::trigger::Memory>(include_str!("golden/triggers-1-queued.json"), plan::trigger::FORMAT);
}

#[test]
fn a_format_from_a_newer_release_is_refused_and_not_misread() {
    let error = blob::open::<History>(br#"{"format": 99}"#, history::FORMAT).unwrap_err();
    assert!(error.contains("upgrade the operator"));
}
