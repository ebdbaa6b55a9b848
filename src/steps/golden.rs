//! The states that steps of runs in flight have saved must open whole in every later release.

use serde_json::Value;

use super::*;
use crate::api;
use crate::store::golden::holds;

fn open_whole<S: Step>(kind: &str) {
    let samples: Value = serde_json::from_str(include_str!("../store/golden/states-2.json")).unwrap();
    for sample in samples[kind].as_array().unwrap() {
        let state: S::State = api::decode("state", sample).unwrap();
        assert!(holds(&api::encode(&state), sample), "{kind}: {sample}");
    }
}

#[test]
fn saved_states_open_whole() {
    open_whole::<rolling_deploy::RollingDeploy>("rollingDeploy");
    open_whole::<apply::Apply>("apply");
    open_whole::<scale::Scale>("scale");
    open_whole::<patch::Patch>("patch");
    open_whole::<delete::Delete>("delete");
    open_whole::<script::Script>("script");
}
