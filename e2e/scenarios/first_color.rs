//! The first blue/green of a Deployment that Reins never deployed: only their template tells its pods from the new color's.

use crate::support::*;

fn adopt(s: &Scenario, deployment: &Value) {
    s.target.kubectl_apply(deployment).unwrap();
    s.target.kubectl_apply(&web_service()).unwrap();
    s.target.wait_rolled_out("web");
}

#[test]
fn a_stage_that_would_leave_the_swap_for_later_is_refused() {
    let s = Scenario::new();
    adopt(&s, &web("1"));
    let before = s.target.inventory();
    s.steps(json!([new_color()]));
    let words = ["Service/web", "add blueGreenSwap to the stage"];
    s.deploy(&[web("2"), web_service()]).reports("Failed", "InvalidDefinition", &words);
    assert_eq!(s.target.inventory(), before);
}

#[test]
fn a_stage_that_ends_before_its_swap_leaves_a_service_that_survives_a_restart() {
    let s = Scenario::new();
    adopt(&s, &web("1"));
    let fails = on_failure(json!({"restart": {"workload": "Deployment/absent"}}), json!({"action": "MarkAsFailure"}));
    let never = swap().with("/when/condition", "false");
    for (steps, phase) in
        [(json!([new_color(), shift(100), fails, swap()]), "Failed"), (json!([new_color(), never]), "Succeeded")]
    {
        s.steps(steps);
        let ended = s.deploy(&[web("2"), web_service()]).reaches(phase);
        assert_mentions(ended.text("/status/stages/0/cleanupSteps/0/message"), &["not swapped in"]);
        assert_eq!(s.target.get("Deployment", "web-blue")["spec"]["replicas"], 0);
        assert_eq!(s.target.get("Service", "web")["spec"]["selector"], json!({"app": "web"}));
    }
    s.target.kubectl(&["rollout", "restart", "deployment/web"]);
    s.target.wait_rolled_out("web");
    s.serves(&s.target, "1");

    s.steps(json!([new_color(), swap()]));
    s.start().succeeds();
    s.serves(&s.target, "2");
}

#[test]
fn a_color_that_missed_its_swap_stays_for_a_later_one_if_the_old_pods_have_their_track() {
    let s = Scenario::new();
    s.deploy(&[web("1"), web_service()]).succeeds();
    s.steps(json!([new_color(), swap().with("/when/condition", "false")]));
    s.deploy(&[web("2"), web_service()]).succeeds();
    assert_eq!(["web", "web-stage"].map(|name| s.target.behind(name)), [["1"], ["2"]]);
    s.steps(json!([swap()]));
    s.start().succeeds();
    assert_eq!(s.target.behind("web"), ["2"]);
}

#[test]
fn a_deployment_that_is_at_zero_gets_its_requests_when_it_is_scaled_up() {
    let s = Scenario::new();
    adopt(&s, &idle("1"));
    s.steps(json!([new_color(), pause("staged"), swap()]));
    let run = s.deploy(&[web("2"), web_service()]);
    s.during(&run, "dev/staged", || {
        s.target.kubectl(&["scale", "deployment/web", "--replicas=1"]);
        s.serves(&s.target, "1");
    });
    run.succeeds();
}
