//! A run keeps its scripts' logs, and people read them with no right on pods.

use crate::support::*;

const PASSWORD: &str = "heron-basalt-0815";
const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.1; done; rm go";

fn script(name: &str, run: &str) -> Value {
    json!({"name": name, "script": {"run": run}})
}

fn with_password(s: &Scenario, step: Value) -> Value {
    let data = json!({"password": PASSWORD, "key": "first-line-of-key\nsecond-line-of-key\n"});
    s.project.apply(&secret("db", data).labeled("reins.dev/readable", "true"));
    let read = |key: &str| format!(r#"<+secrets.getValue("db/{key}")>"#);
    step.with("/script/env", json!({"PASSWORD": read("password"), "KEY": read("key")}))
}

fn go(s: &Scenario) {
    // The container may end before the command has.
    let _ = s.project.try_kubectl(&["exec", s.project.running_pod("").name(), "--", "touch", "go"], "");
}

#[test]
fn a_viewer_reads_every_attempt_whole_and_masked_for_as_long_as_the_run_exists() {
    let s = Scenario::new();
    let text = r#"echo cause: $PASSWORD; echo "$KEY"; printf '\033[31mheron\033[0m-basalt-0815 \377\n'
        printf '%16380s%s\n' . $PASSWORD; seq 300; printf 'no line break'; exit 3"#;
    let retry = json!({"action": "Retry", "retryCount": 1, "retryIntervals": ["10ms"]});
    let steps = [script("silent", "true"), on_failure(with_password(&s, script("task", text)), retry)];
    s.stages(json!([plain("ops", &steps).with("/rollbackSteps", json!([script("undo", "seq 20")]))]));
    let run = s.start();
    run.ends();
    eventually("the pods to go", || s.project.list("Pod", "").is_empty().then_some(()));

    let wide = format!("{:>16380}***", ".");
    let start = ["cause: ***", "***", "***", "", "*** \u{fffd}", &wide].map(String::from).to_vec();
    let attempt = [start, numbers(1, 300), vec!["no line break".into()]].concat();
    let printed = s.logs(&run, "");
    assert_eq!(lines_of(&printed, "ops/task"), [attempt.clone(), vec!["==> attempt 2 <==".into()], attempt].concat());
    assert_eq!(lines_of(&printed, "ops/undo"), numbers(1, 20));
    assert_eq!(s.logs(&run, "ops/undo").lines().count(), 20);
    s.assert_hidden(PASSWORD);
    assert_eq!(s.project.list("RunLog", "").len(), 3, "a script that prints nothing has no log");
    assert!(!s.project.kubectl(&["get", "reins", "--output=name"]).contains("runlog"));

    s.reins(&format!("logs {} ops/tsak", run.name)).ends(1, &["did you mean ops/task?"]);
    s.reins(&format!("logs {} production", run.name)).ends(1, &["ops/silent, ops/task, ops/undo"]);
    let (_, [summary, _]) = s.reins(&format!("get {}", run.name)).result();
    assert_mentions(&summary, &["To read the logs:", &format!("reins -n {} logs {}", s.project.name, run.name)]);

    let (dashboard, page) = (Dashboard::start(&s, "--as vera"), format!("/runs/{}/{}", s.project.name, run.name));
    dashboard.shows(&page, &[&format!("href=\"{page}/logs?part=ops%2Fundo\"")]);
    let host = format!("Host: {}\r\n", dashboard.address);
    let (_, head, body) = dashboard.send(&format!("GET {page}/logs?part=ops%2Fundo"), &host, "");
    assert_mentions(&head.to_lowercase(), &["content-type: text/plain", "nosniff"]);
    assert_eq!(body, s.logs(&run, "ops/undo"));

    run.delete();
    eventually("the logs to go with their run", || s.project.list("RunLog", "").is_empty().then_some(()));
}

#[test]
fn a_runner_gets_each_line_of_a_nested_run_once_as_it_is_written_across_a_restart() {
    let s = Scenario::new();
    s.runner();
    let text = format!("seq 50; {UNTIL_GO}; seq 51 100; echo $PASSWORD; echo $PASSWORD >&2; {UNTIL_GO}; seq 101 150");
    s.define("Pipeline", "inner", json!({"stages": [plain("in", &[with_password(&s, script("task", &text))])]}));
    s.stages(json!([plain("out", &[json!({"name": "call", "pipeline": {"name": "inner"}})])]));
    let running = s.reins("run web --name outer --logs --as rita");
    running.prints("[out/call/in/task] 50");
    let (following, as_data) =
        (s.reins("logs outer out/call -f --as rita"), s.reins("watch outer --logs -o json --as rita"));
    following.prints("[out/call/in/task] 50");

    // The script still has the password that its Secret had when it started.
    s.operator.kill();
    s.project.patch("Secret", "db", json!({"stringData": {"password": "rotated-meanwhile"}}));
    go(&s);
    s.operator.start();
    running.prints("[out/call/in/task] ***");
    go(&s);

    let (code, [data, beside]) = as_data.result();
    assert_eq!((code, data.parse::<Value>().unwrap().text("/status/phase")), (Some(0), "Succeeded"));
    let progress = running.ends(0, &["out/call Running"]);
    assert_mentions(progress.lines().last().unwrap(), &["run outer Succeeded"]);
    for printed in [progress, following.ends(0, &[]), beside] {
        // Standard error is not in order with standard output.
        let (masked, others): (Vec<_>, Vec<_>) =
            lines_of(&printed, "out/call/in/task").into_iter().partition(|line| *line == "***");
        assert_eq!(others, numbers(1, 150));
        assert_eq!(masked.len(), 2);
    }
}

#[test]
fn a_script_that_is_cancelled_or_times_out_keeps_its_log() {
    let s = Scenario::new();
    let slow = script("slow", "trap 'echo stopping; exit 1' TERM; seq 15; sleep 3600 & wait");
    s.stages(json!([plain("ops", std::slice::from_ref(&slow))]));
    let run = s.start();
    let in_terminal = s.reins_in_terminal(80, "", &format!("watch {} --logs", run.name));
    in_terminal.prints("[ops/slow] 15");
    assert_eq!(lines_of(&s.logs(&run, ""), "ops/slow"), numbers(1, 15));
    s.runner().does(&run, "Cancel", "");
    // The tree is erased before a line is printed, and drawn again below it.
    in_terminal.ends(4, &["\x1b[J[ops/slow] stopping"]);
    assert_eq!(lines_of(&s.logs(&run, ""), "ops/slow"), [numbers(1, 15), vec!["stopping".into()]].concat());

    // This one prints, and runs out of time, while no operator reads it.
    let late = script("late", &format!("{UNTIL_GO}; seq 15; touch done; sleep 3600")).with("/timeout", "20s");
    s.stages(json!([plain("ops", &[late])]));
    let run = s.start();
    let started = run.wait("the Job", |run| run.part("ops/late")["job"].is_string());
    let pod = s.project.running_pod(&format!("reins.dev/run={}", run.name));
    s.operator.kill();
    go(&s);
    eventually("its lines", || s.project.try_kubectl(&["exec", pod.name(), "--", "ls", "done"], "").ok());
    eventually("the deadline", || (jiff::Timestamp::now() > started.part("ops/late").time("/deadline")).then_some(()));
    s.operator.start();
    assert_eq!(run.reports("Failed", "Timeout", &[]).part("ops/late")["lastLogLines"], json!(numbers(6, 15)));
    assert_eq!(lines_of(&s.logs(&run, ""), "ops/late"), numbers(1, 15));
}

#[test]
fn past_the_limit_the_start_and_the_end_are_kept_though_the_node_rotates_the_log() {
    let s = Scenario::new();
    // Together they are over the 10 MiB at which the kubelet starts a new file.
    let rows = |first, last| format!("seq {first} {last} | sed \"s/$/ $(printf %990s .)/\"");
    let text = format!("{}; echo full; {UNTIL_GO}; {}; exit 1", rows(1, 11_000), rows(11_001, 11_100));
    s.stages(json!([plain("ops", &[script("long", &text)])]));
    let run = s.start();
    s.reins(&format!("logs {} --follow", run.name)).prints("[ops/long] full");
    let pod = s.project.running_pod("");
    eventually("the rotation", || s.project.kubectl(&["logs", pod.name(), "--tail=1"]).is_empty().then_some(()));
    go(&s);
    run.reaches("Failed");

    let printed = s.logs(&run, "");
    let lines = lines_of(&printed, "ops/long");
    let words = Vec::from_iter(lines.iter().map(|line| line.split(' ').next().unwrap()).filter(|word| *word != "full"));
    let cut = words.iter().position(|word| *word == "[reins]").unwrap();
    let missing: usize = lines[cut].split(' ').nth(1).unwrap().parse().unwrap();
    assert_eq!(words[..cut], numbers(1, cut));
    assert_eq!(words[cut + 1..], numbers(cut + missing + 1, 11_100));
    let size: usize = lines.iter().map(|line| line.len() + 1).sum();
    assert!(cut > 500 && size.abs_diff(1 << 20) < 2000, "{cut} lines before the cut, of {size} bytes");
}

#[test]
fn random_bytes_and_a_line_without_end_take_little_memory_and_fit_in_an_object() {
    let s = Scenario::new();
    let endless = "head -c 60000000 /dev/zero | tr '\\0' x; echo; echo after the line";
    let steps = [script("line", endless), script("bytes", "head -c 3000000 /dev/urandom; echo; echo after the bytes")];
    s.stages(json!([plain("ops", &[script("warm", "echo up")])]));
    s.start().succeeds();
    let before = s.operator.peak_bytes();
    s.stages(json!([plain("ops", &steps)]));
    let run = s.start();
    assert!(!run.succeeds().to_string().contains("not kept"));
    assert!(s.operator.peak_bytes() < before + (40 << 20), "from {before} to {} bytes", s.operator.peak_bytes());
    let printed = s.logs(&run, "");
    assert_mentions(
        &printed,
        &["bytes of this line are left out", "[ops/line] after the line", "[ops/bytes] after the bytes"],
    );
}

#[test]
fn many_lines_share_a_write_and_a_write_that_hangs_fails_nothing() {
    let s = Scenario::new();
    let proxy = s.operator.behind_proxy();
    s.stages(json!([plain("ops", &[script("task", "seq 2000")])]));
    s.start().succeeds();
    let calls = Vec::from_iter(proxy.requests().into_iter().filter(|(path, _)| path.contains("/runlogs")));
    assert!((1..=2).contains(&calls.len()), "{calls:?}");

    proxy.hold("/runlogs");
    let run = s.start();
    assert_mentions(run.succeeds().part("ops/task").text("/message"), &["1999 | 2000", "did not answer"]);
}

#[test]
fn a_log_that_a_quota_refuses_fails_nothing_and_is_said() {
    let s = Scenario::new();
    s.project.kubectl(&["create", "quota", "logs", "--hard=count/runlogs.reins.dev=0"]);
    // The quota's controller learns of a new kind late, and then counts it only when the quota changes.
    let mut pods = 1000;
    eventually("the quota to count logs", || {
        pods += 1;
        let quota = s.project.patch("ResourceQuota", "logs", json!({"spec": {"hard": {"pods": pods}}}));
        quota["status"]["used"].get("count/runlogs.reins.dev").cloned()
    });
    s.stages(json!([plain("ops", &[script("task", "seq 30")])]));
    let run = s.start();
    assert_mentions(run.succeeds().part("ops/task").text("/message"), &["a log was not kept", "raise that quota"]);
    let printed = s.logs(&run, "");
    let lines = lines_of(&printed, "ops/task");
    assert_eq!(lines[..10], numbers(21, 30));
    assert_mentions(lines[10], &["[reins] a log was not kept", "exceeded quota"]);

    // A role of one's own, from before runs kept logs.
    s.project.kubectl(&["create", "role", "runs", "--verb=get,list,watch", "--resource=pipelineruns"]);
    s.project.kubectl(&["create", "rolebinding", "runs", "--role=runs", "--user=olga"]);
    s.wait_for_review(json!({"user": "olga", "resourceAttributes": {"namespace": s.project.name, "verb": "get", "group": "reins.dev", "resource": "pipelineruns"}}), true);
    s.reins(&format!("logs {} --as olga", run.name)).ends(0, &["[ops/task] 30", "Only the last lines", "runlogs"]);
}

#[test]
fn a_script_with_cluster_access_shows_neither_its_token_nor_a_secret_that_an_earlier_run_deployed() {
    let s = Scenario::new();
    s.deploy(&[idle("1"), secret("api", json!({"key": "otter-granite-4711"}))]).succeeds();
    s.operator.restart();
    // The image has no kubectl, so it spells out what it would have read.
    let text = "cat $KUBECONFIG; echo; echo read otter-granite-$((4700 + 11)); seq 20";
    s.steps(json!([script("look", text).with("/script/clusterAccess", true)]));
    let run = s.start();
    run.succeeds();
    assert_mentions(&s.logs(&run, ""), &[r#""token":"***""#, "read ***"]);
}
