//! Runs come and go among objects that have nothing to do with them.

use std::collections::BTreeSet;

use crate::support::*;

/// After each wave of runs with names of their own: the operator's memory, and its series.
fn churn(unrelated: usize, waves: usize, size: usize) -> Vec<(usize, BTreeSet<String>)> {
    let s = Scenario::without_operator();
    s.project.clutter(unrelated);
    let meter = s.operator.metered();
    let wave = |wave: usize| {
        let name = |number: usize| format!("churn-{wave}-{number}");
        // Every tenth deploys a release that nothing has named before.
        let deploys = |number: usize| number.is_multiple_of(10);
        s.project.create_all(size / 10, |tenth| {
            let manifests = manifests(&[idle("1").with("/metadata/name", name(tenth * 10))]);
            object("rsvc", &name(tenth * 10), json!({"spec": manifests}))
        });
        s.project.create_all(size, |number| {
            let own = stage("dev").with("/services/0/name", name(number));
            let stage = if deploys(number) { own } else { plain(&format!("s{number}"), &[quick("a")]) };
            object("Pipeline", &name(number), json!({"spec": {"stages": [stage]}}))
        });
        s.project.create_all(size, |number| run_of(&name(number), &name(number)).with("/spec/ttlAfterFinished", "1s"));
        meter.await_successes((wave + 1) * size);
        eventually("the runs to expire", || s.project.list("PipelineRun", "").is_empty().then_some(()));
        for plural in ["pipelines", "services"] {
            let path = format!("/apis/reins.dev/v1beta1/namespaces/{}/{plural}", s.project.name);
            cluster().kubectl(&["delete", "--raw", &path]);
        }
        s.project
            .wait("Environment", "dev", "lists no deleted Service", |dev| dev.items("/status/deployments").is_empty());
        meter.await_rest();
        assert_eq!(meter.sum("reins_runs_active") + meter.sum("reins_lock_waiters"), 0);
        // Which codes the server has answered with is chance, and there are only so many.
        let names = meter.series().into_iter().map(|(name, _)| name).filter(|name| !name.contains("code="));
        (s.operator.resident_bytes(), names.filter(|name| !name.contains(r#"result="error""#)).collect())
    };
    let after = Vec::from_iter((0..waves).map(wave));
    assert!(after.iter().all(|(_, series)| *series == after[0].1), "the series have changed: {after:#?}");
    after
}

#[test]
fn new_names_make_no_new_metric_series() {
    assert!(churn(30, 2, 20)[0].1.iter().any(|name| name.starts_with("reins_steps_total")));
}

#[test]
#[ignore = "make soak"]
fn memory_levels_off_while_thousands_of_runs_come_and_go() {
    let kib = Vec::from_iter(churn(3000, 8, 400).into_iter().map(|(bytes, _)| bytes >> 10));
    println!("KiB after each wave of 400 runs: {kib:?}");
    let (earlier, later) = kib.split_at(4);
    assert!(later.iter().max() < earlier.iter().max().map(|most| most + 2048).as_ref(), "{kib:?}");
}
