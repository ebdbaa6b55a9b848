//! The shared dashboard, with 5,000 runs and 20 people who keep pages open while runs go on.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

const VIEWERS: usize = 20;
const RUNS: usize = 5000;
const SERVICES: usize = 20;
const OTHER_PROJECTS: usize = 100;
const WATCHED: Duration = Duration::from_secs(60);
const ENVIRONMENTS: [&str; 3] = ["dev", "staging", "prod"];

/// The watches on PipelineRuns that the API server has open.
fn watches() -> f64 {
    let metrics = cluster().kubectl(&["get", "--raw", "/metrics"]);
    let is_wanted =
        |line: &&str| line.starts_with("apiserver_longrunning_requests") && line.contains("\"pipelineruns\"");
    metrics.lines().filter(is_wanted).map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

/// The most in some seconds, since each watch is opened anew now and then.
fn steady_watches() -> f64 {
    let sample = |_| {
        std::thread::sleep(Duration::from_secs(1));
        watches()
    };
    (0..5).map(sample).fold(0.0, f64::max)
}

/// Deploys each Service once, and gives the records as long a history as 5,000 runs leave.
fn fill(s: &Scenario) {
    let _ = [s.environment("staging"), s.environment("prod")];
    let name = |number: usize| format!("app-{}", number % SERVICES);
    let mut statuses = Vec::new();
    for name in (0..SERVICES).map(name) {
        let artifacts =
            json!({"primary": {"imagePath": format!("registry.example/shop/{name}"), "tag": "<+input>.default(1.0)"}});
        s.define("rsvc", &name, manifests(&[as_app(idle("1"), &name)]).with("/artifacts", artifacts));
        let stages = ENVIRONMENTS
            .map(|own| stage(own).with("/services/0/name", &*name).with("/steps", json!([quick("check"), rolling()])));
        s.define("Pipeline", &name, json!({"stages": stages}));
        statuses.push(s.start_with(json!({"pipelineRef": {"name": name}})).succeeds()["status"].take());
    }
    s.operator.kill();
    s.project.create_all(RUNS - SERVICES, |number| {
        let run = run_of(&name(number), &format!("old-{number}")).annotated("commit", &format!("{number:040x}"));
        run.with("/spec/triggeredBy", format!("person-{}@example.com", number % VIEWERS))
            .with("/status", statuses[number % SERVICES].clone())
    });
    for record in s.project.list("DeploymentRecord", "") {
        let entry = |number: usize| {
            let own = record.at("/status/history/0").clone().with("/id", format!("{number:08}"));
            own.with("/artifacts/primary", format!("registry.example/shop/app:0.{number}"))
        };
        s.project.patch(
            "DeploymentRecord",
            record.name(),
            json!({"status": {"history": Value::from_iter((0..100).map(entry))}}),
        );
    }
    for number in 0..OTHER_PROJECTS {
        s.namespace(&number.to_string()).apply(&object(
            "Pipeline",
            "wait",
            json!({"spec": {"stages": [plain("a", &[quick("b")])]}}),
        ));
    }
    s.operator.start();
}

#[test]
#[ignore = "make bench"]
fn twenty_viewers_of_five_thousand_runs_get_quick_pages_from_shared_watches() {
    let (s, mut figures) = (Scenario::alone(), Figures::new());
    s.operator.start();
    fill(&s);
    let logins = Vec::from_iter((0..VIEWERS).map(|number| format!("person-{number}")));
    let accounts = Value::from_iter(logins.iter().map(|login| (login.clone(), account(login, &["shop"]))));
    let provider = Provider::start(&s, json!({"accounts": accounts}));
    s.bind_group(&s.project, "shop", "runner");
    let replicas = Replicas::start(&s, &provider, &[], &cluster().address, 1, "");
    let without_viewers = steady_watches();
    let cookies = Vec::from_iter(logins.iter().map(|login| Visitor::signed_in(&s, &provider, login).session_cookie()));

    let project = &s.project.name;
    let pages = [
        "/".to_owned(),
        "/?environment=prod&page=40".to_owned(),
        "/environments".to_owned(),
        format!("/runs/{project}/old-2500"),
        format!("/services/{project}/app-1"),
        format!("/environments/{project}/prod/app-2"),
        format!("/runs/{project}/old-7/stages/prod/steps/rollingDeploy"),
        "/search?q=app-1".to_owned(),
        "/delivery".to_owned(),
        "/definitions".to_owned(),
    ];
    let (address, is_over) = (provider.url.trim_start_matches("http://"), AtomicBool::new(false));
    // As the page's script does.
    let keep_open = |cookie: &String, path: &String| {
        let (headers, mut times) = (format!("Cookie: {cookie}\r\nX-Reins-Live: 1\r\n"), Vec::new());
        while !is_over.load(Ordering::Relaxed) {
            let began = Instant::now();
            let (code, _, page) = exchange(address, &format!("GET {path}"), &headers, "");
            times.push(began.elapsed().as_secs_f64() * 1000.0);
            assert!(code == 200 && !page.contains("stale"), "{path}: {page}");
            std::thread::sleep(Duration::from_millis(300));
            let version = page.split_once("data-version=\"").unwrap().1.split('"').next().unwrap();
            exchange(address, &format!("GET /changes?after={version}"), &headers, "");
        }
        times
    };
    let (pid, mut with_viewers) = (replicas.processes[0].pid(), 0.0);
    let (began, used) = (Instant::now(), processor_seconds(pid));
    let times = std::thread::scope(|scope| {
        let viewers =
            cookies.iter().zip(pages.iter().cycle()).map(|(cookie, path)| scope.spawn(|| keep_open(cookie, path)));
        let viewers = Vec::from_iter(viewers);
        for number in (0..).take_while(|_| began.elapsed() < WATCHED) {
            s.start_with(json!({"pipelineRef": {"name": "app-1"}, "inputs": {"tag": format!("2.{number}")}}))
                .succeeds();
            std::thread::sleep(Duration::from_secs(2));
        }
        with_viewers = steady_watches();
        is_over.store(true, Ordering::Relaxed);
        Vec::from_iter(viewers.into_iter().map(|viewer| viewer.join().unwrap()))
    });

    for (position, path) in pages.iter().enumerate() {
        figures.show(
            &format!("median ms of {path}"),
            median(times.iter().skip(position).step_by(pages.len()).flatten().copied().collect()),
        );
    }
    let mut all = times.concat();
    all.sort_by(f64::total_cmp);
    figures.show("pages", all.len() as f64);
    figures.show("median ms", median(all.clone()));
    figures.at_most("99th percentile, ms", all[all.len() * 99 / 100], 300.0);
    figures.show("slowest, ms", all[all.len() - 1]);
    figures.show("% of a core", (processor_seconds(pid) - used) / began.elapsed().as_secs_f64() * 100.0);
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<usize>().unwrap();
    figures.at_most("peak memory, MiB", mib(peak << 10), 96.0);
    figures.show("watches on runs, of all programs", with_viewers);
    figures.at_most("watches on runs that the viewers add", with_viewers - without_viewers, 0.0);
}
