//! Starting, following and steering runs from the command line.

use crate::support::*;

const RITA: &str = "--as rita";

fn newest(s: &Scenario) -> Run<'_> {
    s.run_in(&s.project, eventually("a run", || s.project.list("PipelineRun", "").pop()).name())
}

#[test]
fn a_run_is_followed_line_by_line_and_the_printed_command_unblocks_it() {
    let s = Scenario::new();
    let (_, _) = (s.runner(), s.approver("alice"));
    s.service(manifests(&[gated(web("<+serviceVariables.version>"))]).with("/variables/version", "<+input>"));
    s.steps(json!([rolling(), approval().with("/approval/inputs/ticket", "none")]));
    let following = s.reins(&format!("run web -i version=2 {RITA}"));
    following.prints("dev/rollingDeploy Running: Deployment/web: 1/1 pods updated, 0 ready");
    s.target.open_gate("app=web");
    let approve = following.prints("to go on: ");
    s.launch(&format!("{approve} {RITA}")).ends(1, &["rita may not Approve", "reins-approver"]);
    s.launch(&format!("{approve} --as alice")).ends(1, &["Refused: ", "group sre"]);
    s.launch(&format!("{approve} --as alice --as-group sre -i ticket=QA-1 -m fine")).ends(0, &["Applied: "]);
    let log = following.ends(0, &["dev/gate Succeeded", "Succeeded: all stages succeeded"]);
    assert!(!log.contains('\x1b'));

    let run = newest(&s).get();
    assert_eq!((run.text("/spec/triggeredBy"), run.part("dev/gate").text("/outputs/ticket")), ("rita", "QA-1"));
    let action =
        s.project.list("RunAction", "").into_iter().find(|action| action["status"]["phase"] == "Applied").unwrap();
    assert_eq!((action.at("/spec/runRef/uid"), action.at("/spec/attempt")), (run.at("/metadata/uid"), &json!(1)));
    assert_eq!(s.reins(&format!("get {} -o json", run.name())).json()["status"], run["status"]);
    s.reins("get -A").ends(0, &["NAMESPACE", run.name()]);
    s.launch(&format!("kubectl reins -n {} get {}", s.project.name, run.name())).ends(0, &["✓ gate", "by rita"]);
}

#[test]
fn the_exit_status_is_the_result_and_a_wrong_name_gets_the_right_one() {
    let s = Scenario::new();
    s.service(manifests(&[broken("1")]));
    s.reins("run web --name bad")
        .ends(3, &["dev/rollback/rollingRollback Succeeded", "run bad RolledBack", "InvalidImageName"]);
    s.reins("get bad").ends(3, &["✗ rollingDeploy", "rollback:"]);
    s.reins("run web -i tag=1").ends(1, &["Failed: spec.inputs.tag"]);
    s.reins("run wbe").ends(1, &["there is no Pipeline wbe", "did you mean web?"]);
    s.reins("watch bda").ends(1, &["did you mean bad?"]);

    s.stages(json!([plain("a", &[hold()])]));
    let name = s.reins("run web --detach").ends(0, &[]);
    s.run_in(&s.project, name.trim()).at_step("hold");
    let watching = s.reins(&format!("watch {} -o json", name.trim()));
    s.reins(&format!("cancel {} --watch", name.trim())).ends(4, &["Applied: "]);
    assert_eq!(watching.ends(4, &[]).parse::<Value>().unwrap()["status"]["phase"], "Cancelled");

    let watching = s.reins("run web --name later --at 1h");
    watching.prints("run later Waiting: scheduled for");
    s.operator.kill();
    s.project.patch("PipelineRun", "later", json!({"metadata": {"finalizers": null}}));
    s.project.delete("PipelineRun", "later");
    watching.ends(1, &["PipelineRun/later was deleted"]);
}

#[test]
fn in_a_terminal_the_tree_is_drawn_again_in_place_and_fits_80_columns() {
    let s = Scenario::new();
    let message = "a long question that cannot fit beside the step's name, and so has to be wrapped";
    s.stages(json!([plain("a", &[approval().with("/approval/message", message)])]));
    let run = s.start();
    let [colored, plain] =
        ["", "NO_COLOR=1"].map(|variables| s.reins_in_terminal(80, variables, &format!("watch {}", run.name)));
    [&colored, &plain].iter().for_each(|terminal| drop(terminal.prints("To go on:")));
    s.approver("alice").does(&run, "Approve", "");
    assert!(colored.ends(0, &["\x1b[32m✓"]).contains("F\x1b[J"));
    let screens = plain.ends(0, &["wrapped", "✓ gate"]);
    for line in screens.lines().map(|line| line.rsplit("\x1b[J").next().unwrap()) {
        assert!(line.trim_end().chars().count() <= 80 && !line.contains('\x1b'), "{line:?}");
    }
}

#[test]
fn each_action_has_its_subcommand() {
    let s = Scenario::new();
    let fails = json!({"timeout": "1ms", "approval": {}});
    let intervention =
        |name: &str| on_failure(fails.clone().with("/name", name), json!({"action": "ManualIntervention"}));
    s.service(manifests(&[idle("1")]));
    s.amend("Environment", "dev", frozen());
    let steps = [pause("first"), intervention("one"), intervention("two"), quick("later")];
    s.stages(json!([plain("a", &steps), stage("dev")]));
    let run = s.start();
    let applies = |line: &str| s.reins(&line.replacen(' ', &format!(" {} ", run.name), 1)).ends(0, &["Applied: "]);
    run.waits_at("a/first", "WaitingForStart");
    s.reins(&format!("defer {} a/later", run.name)).ends(1, &["give one with --reason"]);
    s.reins(&format!("reject {}", run.name)).ends(1, &["Refused: ", "Start a/first"]);
    for line in [
        "pause ",
        "resume ",
        "schedule a/later --at 1h",
        "unschedule a/later",
        "defer a/later -m no",
        "restore a/later",
        "comment -m hi",
        "start ",
    ] {
        applies(line);
    }
    run.sees("a/one", "Waiting");
    applies("retry ");
    run.wait("a second attempt", |run| run.part("a/one")["attempts"] == 2 && run.part("a/one")["phase"] == "Waiting");
    applies("ignore ");
    run.sees("a/two", "Waiting");
    applies("mark-as-success ");
    run.waits_at("dev", "Frozen");
    s.reins(&format!("get {}", run.name)).ends(0, &[&format!("bypass-freeze {} --reason WHY", run.name)]);
    applies("bypass-freeze -m urgent");
    run.succeeds();
    assert_mentions(&applies("rollback dev --watch"), &["the rollback is done"]);
    assert!(!s.target.has("Deployment", "web"));
}

#[test]
fn status_and_history_show_what_runs_where_also_to_a_viewer() {
    let s = Scenario::new();
    s.reins("status").ends(0, &["No deployments found"]);
    s.service(manifests(&[idle("1")]).with("/artifacts/primary", json!({"imagePath": "web", "tag": "<+input>"})));
    for tag in ["1", "2"] {
        s.reins(&format!("run web --name v{tag} -i tag={tag}")).ends(0, &[]);
    }
    let words = |text: String| {
        Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.split_whitespace().take(6)).join(" ")))
    };
    let rows = [
        "SERVICE ENVIRONMENT INFRASTRUCTURE REVISION VERSION RUN",
        "web dev main 2 web:2 v2",
        "web dev main 1 web:1 v1",
    ];
    assert_eq!(words(s.reins("status").ends(0, &[])), rows[..2]);
    assert_eq!(s.reins("status -o json").json()[0]["artifacts"], json!({"primary": "web:2"}));
    s.person("vera", "viewer", &[]);
    s.project.delete("PipelineRun", "v1");
    assert_eq!(words(s.reins("history web --as vera").ends(0, &[])), rows);
    s.reins("history wbe").ends(1, &["did you mean web?"]);
}
