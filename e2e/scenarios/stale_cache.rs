//! A watch that replays the past.

use crate::support::*;

#[test]
fn older_copies_of_a_finished_run_change_nothing() {
    let s = Scenario::without_operator();
    let proxy = s.operator.behind_proxy();
    let run = s.deploy(&[idle("1"), page("page", "1")]);
    run.succeeds();
    let finished =
        s.project.wait("PipelineRun", &run.name, "let go", |run| run.items("/metadata/finalizers").is_empty());
    let mut copies = proxy.copies_of(&run.name);
    copies.retain(|copy| !copy.is("Finished"));
    assert!(copies.iter().any(|copy| copy["status"]["phase"] == "Running"), "the proxy saw only {copies:?}");

    // With these gone, a step that ran again would show.
    s.target.delete("Deployment", "web");
    s.target.delete("ConfigMap", "page");
    let before = s.target.fingerprint();

    // After the restart, the operator no longer remembers that it finished the run.
    for restart in [false, true] {
        if restart {
            s.operator.restart();
            s.let_operator_catch_up();
        }
        for copy in &copies {
            proxy.replay(copy);
            s.let_operator_catch_up();
            assert_eq!(run.get(), finished, "after a replay of {}", copy["status"]);
            assert_eq!(s.target.fingerprint(), before, "after a replay of {}", copy["status"]);
        }
    }
}
