//! The states that steps of runs in flight have saved must open whole in every later release.

use serde_json::Value;

use super::*;
use crate::api;
use crate::client::golden::holds;
use crate::deploy::Step;

fn open_whole<S: Step>(file: &str, kind: &str) {
    let samples: Value = serde_json::from_str(file).unwrap();
    for sample in samples[kind].as_array().unwrap() {
        let state: S::State = api::decode("state", sample).unwrap();
        assert!(holds(&api::encode(&state), sample), "{kind}: {sample}");
    }
}

#[test]
fn saved_states_open_whole() {
    let file = include_str!("../client/golden/states-2.json");
    open_whole::<rolling_deploy::RollingDeploy>(file, "rollingDeploy");
    open_whole::<apply::Apply>(file, "apply");
    open_whole::<scale::Scale>(file, "scale");
    open_whole::<patch::Patch>(file, "patch");
    open_whole::<delete::Delete>(file, "delete");
    open_whole::<script::Script>(file, "script");
    open_whole::<verify::Verify>(include_str!("../client/golden/states-2-verify.json"), "verify");
    let file = include_str!("../client/golden/states-3.json");
    open_whole::<blue_green_deploy::BlueGreenDeploy>(file, "blueGreenDeploy");
    open_whole::<traffic_shift::TrafficShift>(file, "trafficShift");
    open_whole::<blue_green_swap::BlueGreenSwap>(file, "blueGreenSwap");
    open_whole::<blue_green_scale_down::BlueGreenScaleDown>(file, "blueGreenScaleDown");
    open_whole::<traffic_shift::TrafficShift>(include_str!("../client/golden/states-3-ready.json"), "trafficShift");
    let file = include_str!("../client/golden/states-3-ordered.json");
    open_whole::<rolling_deploy::RollingDeploy>(file, "rollingDeploy");
    open_whole::<rolling_rollback::RollingRollback>(file, "rollingRollback");
}
