use super::*;
use crate::api;
use crate::plan::testing::yaml;

const T0: &str = "startTime: '1970-01-01T00:00:00Z'";

fn status(stages: &str) -> RunStatus {
    api::decode("", &yaml(&format!("{{phase: Waiting, progress: 3/6, {T0}, stages: [{stages}]}}"))).unwrap()
}

fn canary() -> RunStatus {
    status(&format!(
        "{{name: dev, stage: dev, phase: Succeeded, {T0}, completionTime: '1970-01-01T00:00:04Z', steps: [{{name: deploy, phase: Succeeded}}]}},
         {{name: prod, stage: prod, phase: Waiting, reason: WaitingForApproval, step: gate, message: 'gate: waiting', {T0},
           service: web, environment: prod, infrastructure: eu, artifacts: {{primary: 'web:2'}}, steps: [
           {{name: shift, phase: Succeeded, outputs: {{percentage: '10'}}}},
           {{name: verify, phase: Succeeded, metrics: [{{name: errors, verdict: Warn, value: '2', oldValue: '1', samples: 5, message: high}}]}},
           {{name: gate, phase: Waiting, reason: WaitingForApproval, {T0}, message: \"waiting for 1 approval from group sre: is it \\e[2Jfine?\"}},
           {{name: promote, phase: Pending}}]}}"
    ))
}

fn tree(status: &RunStatus, size: (usize, usize)) -> String {
    let run =
        crate::plan::testing::typed("{metadata: {name: web-1}, spec: {pipelineRef: {name: web}, triggeredBy: alice}}");
    let view = View { run: &run, status, program: "reins -n shop", lists_all: false };
    view.tree(Timestamp::from_second(75).unwrap(), size).iter().map(|line| line.paint(false)).collect()
}

#[test]
fn the_tree_has_times_traffic_verdicts_and_the_way_on() {
    let expected = "\
web-1  Waiting  Pipeline web, by alice, 3/6 steps, 1m15s
✓ dev           4s
  ✓ deploy
◆ prod       1m15s  Waiting, web in prod/eu, web:2, traffic 10%
  ✓ shift
  ✓ verify
                    errors 2 (old 1), Warn at sample 5: high
  ◆ gate     1m15s  waiting for 1 approval from group sre: is it
                    [2Jfine?
  ○ promote

To go on:
  reins -n shop approve web-1 prod/gate
  reins -n shop reject web-1 prod/gate
";
    assert_eq!(tree(&canary(), (66, 99)), expected);
}

#[test]
fn a_small_terminal_gets_what_is_active_and_never_more_rows_than_it_has() {
    assert!(!tree(&canary(), (80, 12)).contains("deploy"));
    assert!(tree(&canary(), (80, 8)).ends_with("reject web-1 prod/gate\n"));
    for (width, height) in (1..90).step_by(7).flat_map(|width| (0..20).map(move |height| (width, height))) {
        let rows =
            tree(&canary(), (width, height)).lines().map(|line| line.width().div_ceil(width).max(1)).sum::<usize>();
        assert!(rows <= height, "{width} by {height}");
    }
}

#[test]
fn each_kind_of_wait_has_its_command() {
    let stage = |name: &str, fields: &str| format!("{{name: {name}, stage: s, phase: Waiting, {fields}}}");
    let step = |fields: &str| stage("a", &format!("steps: [{{name: x, phase: Waiting, {fields}}}]"));
    let gate = "reason: WaitingForApproval, environment: prod";
    for (stages, expected) in [
        ([stage("a", gate), stage("b", gate)].join(","), &["approve r a", "reject r a"][..]),
        (stage("a", "reason: WaitingForStart"), &["start r a"]),
        (stage("a", "reason: WaitingForLock"), &[]),
        (step("reason: Frozen"), &["bypass-freeze r --reason WHY"]),
        (step("reason: Scheduled"), &["start r a/x", "unschedule r a/x"]),
        (step("reason: WaitingForChild, run: child, message: 'run child: waits'"), &["get child"]),
        (step("onTimeout: Abort"), &["retry r a/x", "mark-as-success r a/x", "ignore r a/x", "rollback r a/x"]),
    ] {
        assert_eq!(
            waits::commands("", "r", &status(&stages)),
            Vec::from_iter(expected.iter().map(|text| format!(" {text}")))
        );
    }
    assert_eq!(waits::commands("p", "r", &RunStatus { paused_by: "a".into(), ..status("") }), ["p resume r"]);
}

#[test]
fn a_fleet_is_shown_as_its_waves_with_the_targets_that_need_attention() {
    let target = |number: usize| {
        let (wave, phase) = match number {
            0 => (1, Phase::Succeeded),
            7 => (2, Phase::Failed),
            1..250 => (2, Phase::Succeeded),
            _ => (3, Phase::Skipped),
        };
        let message = if number == 7 { "it is down" } else { "" }.to_owned();
        StageStatus {
            name: format!("s-c{number}"),
            stage: "s".into(),
            service: "web".into(),
            wave,
            phase,
            message,
            ..Default::default()
        }
    };
    let status = RunStatus { phase: Phase::Failed, stages: (0..1000).map(target).collect(), ..Default::default() };
    let shown = tree(&status, (100, usize::MAX));
    let words = Vec::from_iter(shown.lines().skip(1).map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    let expected = [
        "✓ s, wave 1 of 3 1 target: 1 Succeeded",
        "✓ s-c0 web in /",
        "✗ s, wave 2 of 3 249 targets: 248 Succeeded, 1 Failed",
        "✗ s-c7 Failed, web in /",
        "it is down",
        "- s, wave 3 of 3 750 targets: 750 Skipped",
        "To go on:",
        "reins -n shop retry web-1",
        "reins -n shop rollback web-1 s",
        "To see every target:",
        "reins -n shop get web-1 --all-targets",
    ];
    assert_eq!(Vec::from_iter(words.iter().filter(|line| !line.is_empty())), expected);
}
