//! Under default settings, nothing that runs leave behind grows without a bound.

use std::collections::BTreeMap;

use crate::support::*;

const KEPT: usize = 5000;
const SLACK: usize = 100;

/// How many objects of each kind there are that runs make.
fn census(s: &Scenario) -> BTreeMap<String, usize> {
    let count = |namespace: &Namespace, kind: &str| {
        let listed = namespace.kubectl(&["get", kind, "--no-headers", "--chunk-size=0"]);
        (
            format!("{kind} in {}", if namespace.name == s.project.name { "project" } else { "target" }),
            listed.lines().count(),
        )
    };
    let own =
        ["pipelineruns", "runactions", "runlogs", "secrets", "deploymentrecords"].map(|kind| count(&s.project, kind));
    own.into_iter().chain(["secrets", "configmaps"].map(|kind| count(&s.target, kind))).collect()
}

fn remark() -> Value {
    order("Comment", "").with("/reason", "seen")
}

#[test]
#[ignore = "make soak"]
fn a_full_project_stays_as_large_as_it_is_while_runs_go_on() {
    const WAVE: usize = 3 * SLACK;
    let s = Scenario::new();
    let runner = s.runner();
    s.service(manifests(&[page("page", "<+pipeline.sequenceId>"), mounting(idle("1"), "page")]));
    s.define("Pipeline", "logs", json!({"stages": [plain("a", &[json!({"script": {"run": "echo a line"}})])]}));
    let start = |name: &str, pipeline: &str| {
        runner.create(&run_of(pipeline, name)).unwrap();
        s.run_in(&s.project, name)
    };
    // The oldest run is a real one, with a plan and a log.
    let oldest = start("oldest", "logs");
    let finished = oldest.succeeds()["status"].take().with("/completionTime", jiff::Timestamp::now().to_string());
    let comment = runner.orders(&oldest, remark());
    assert_eq!(census(&s)["runlogs in project"], 1);

    // Copies fill the project, since real runs would take an hour.
    s.operator.kill();
    s.project.create_all(KEPT, |number| run_of("web", &format!("old-{number}")).with("/status", finished.clone()));
    let judged = comment["status"].clone();
    for number in 0..KEPT {
        let action = runner.submit(&s.run_in(&s.project, &format!("gone-{number}")), remark()).unwrap();
        s.project.patch("RunAction", &format!("{}/status", action.name()), json!({"status": judged}));
    }
    let meter = s.operator.metered();

    let mut after = Vec::new();
    for wave in 0..2 {
        for number in 0..WAVE {
            let run = start(&format!("new-{wave}-{number}"), "web");
            run.succeeds();
            runner.orders(&run, remark());
            runner.submit(&s.run_in(&s.project, "gone"), remark()).unwrap();
        }
        meter.await_rest();
        let (counts, record) = (census(&s), s.project.list("DeploymentRecord", "").remove(0));
        println!("{counts:?}, {} KiB of memory", s.operator.resident_bytes() >> 10);
        let real = (wave + 1) * WAVE;
        assert!((KEPT..=KEPT + SLACK).contains(&counts["pipelineruns in project"]), "{counts:?}");
        assert!((KEPT..=KEPT + SLACK).contains(&(counts["runactions in project"] - real)), "{counts:?}");
        assert_eq!(record.items("/status/history").len(), 100);
        after.push(
            ["secrets in target", "configmaps in target", "deploymentrecords in project"].map(|kind| counts[kind]),
        );
    }
    assert_eq!(after[0], after[1]);
    s.project.wait_gone("PipelineRun", "oldest");
    eventually("its plan and its log to go", || {
        let counts = census(&s);
        (counts["runlogs in project"] == 0 && counts["secrets in project"] == 2 * WAVE).then_some(())
    });
}
