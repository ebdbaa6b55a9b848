//! A new image through three environments, beside a script that does the same.

use super::*;

const ENVIRONMENTS: [&str; 3] = ["dev", "staging", "prod"];
const ROUNDS: usize = 11;

fn release(round: usize) -> Value {
    let image = ["busybox:1.36", "busybox:1.37"][round % 2];
    in_container(web(&round.to_string()), "/image", image).with("/spec/replicas", 3)
}

fn by_script(targets: &[Namespace], round: usize) {
    for target in targets {
        target.kubectl_apply(&release(round)).unwrap();
        target.kubectl(&["rollout", "status", "deployment/web"]);
    }
}

type Changes = [(Instant, Value)];

fn first_change(changes: &Changes, namespace: &Namespace, is_wanted: impl Fn(&Value) -> bool) -> Instant {
    let is_it = |object: &Value| object.text("/metadata/namespace") == namespace.name && is_wanted(object);
    changes.iter().find(|(_, object)| is_it(object)).unwrap().0
}

fn is_ready(deployment: &Value) -> bool {
    deployment.at("/status/observedGeneration") == deployment.at("/metadata/generation")
        && ["replicas", "updatedReplicas", "availableReplicas"]
            .iter()
            .all(|count| deployment["status"][count] == deployment["spec"]["replicas"])
}

/// The milliseconds from the Deployment in `from` being ready to the first of `changes` in `to`.
fn reaction(deployments: &Changes, from: &Namespace, changes: &Changes, to: &Namespace) -> f64 {
    (first_change(changes, to, |_| true) - first_change(deployments, from, is_ready)).as_secs_f64() * 1000.0
}

const PARTS: [&str; 5] = ["in all", "before the first write", "rollouts", "between them", "after the last"];

/// The seconds of each of the `PARTS`.
fn profile(targets: &[Namespace; 3], promote: impl FnOnce()) -> [f64; 5] {
    let (feed, mut began) = (cluster().objects().follow("Deployment"), Instant::now());
    let all = timed(|| {
        began = Instant::now();
        promote();
    });
    // The promotion's own watch may have been quicker than this one.
    let changes = Vec::from_iter(std::iter::from_fn(|| feed.recv_timeout(Duration::from_millis(200)).ok()));
    let at = |target, is_wanted: fn(&Value) -> bool| (first_change(&changes, target, is_wanted) - began).as_secs_f64();
    let spans = targets.each_ref().map(|target| (at(target, |_| true), at(target, is_ready)));
    let (first, last) = (spans[0].0, spans[2].1);
    let rollouts = spans.iter().map(|(written, ready)| ready - written).sum::<f64>();
    println!("written and ready, s: {spans:.2?}");
    [all, first, rollouts, last - first - rollouts, all - last]
}

#[test]
#[ignore = "make bench"]
fn a_promotion_takes_as_long_as_a_script() {
    let (s, mut figures) = (Scenario::new(), Figures::new());
    let ours = [s.target.clone(), s.environment("staging"), s.environment("prod")];
    let theirs = ENVIRONMENTS.map(|name| s.namespace(&format!("script-{name}")));
    s.stages(json!(ENVIRONMENTS.map(stage)));
    by_script(&theirs, 0);
    s.deploy(&[release(0)]).succeeds();

    let [mut script, mut reins] = [const { Vec::new() }; 2];
    let no_old_pods = |targets: &[Namespace]| {
        eventually("old pods to go", || targets.iter().all(|target| target.list("Pod", "").len() == 3).then_some(()))
    };
    for round in 1..=ROUNDS {
        no_old_pods(&ours);
        script.push(profile(&theirs, || by_script(&theirs, round)));
        no_old_pods(&theirs);
        let service = object("rsvc", "web", json!({"spec": manifests(&[release(round)])}));
        let text = text_of(&[service, run_of("web", &format!("round-{round}"))]);
        // As `rollout status`, it learns of the end from a watch.
        let runs = s.project.follow("PipelineRun");
        reins.push(profile(&ours, || {
            kubectl_with(&s.project, &["apply", "--server-side", "--force-conflicts"], &text);
            let changes = std::iter::repeat_with(|| runs.recv_timeout(Duration::from_secs(120)).unwrap().1);
            let mut own = changes.filter(|run| run.name() == format!("round-{round}"));
            let ended = own.find(|run| !run.at("/status/completionTime").is_null()).unwrap();
            assert_eq!(ended["status"]["phase"], "Succeeded");
        }));
    }
    let part = |rounds: &[[f64; 5]], index: usize| median(rounds.iter().map(|round| round[index]).collect());
    for (index, name) in PARTS.iter().enumerate() {
        println!("{name}, s: the script {:.3}, Reins {:.3}", part(&script, index), part(&reins, index));
    }
    figures.at_most("Reins to the script", part(&reins, 0) / part(&script, 0), 1.0);
}

/// Old pods that stop would take the operator's processors, so here no pod comes or goes at that moment.
#[test]
#[ignore = "make bench"]
fn the_next_stage_follows_at_once() {
    let (s, mut figures) = (Scenario::new(), Figures::new());
    let prod = s.environment("prod");
    s.amend("Environment", "dev", json!({"variables": {"pods": 1}}));
    s.stages(json!([stage("dev"), stage("prod")]));
    let [mut to_record, mut to_apply] = [const { Vec::new() }; 2];
    for round in 0..ROUNDS {
        let workload = gated(web(&round.to_string())).with("/spec/strategy/type", "Recreate");
        s.service(sized_by_variable(workload));
        let run = s.start();
        s.target.running_pod(&format!("version={round}"));
        let feeds = ["Deployment", "Secret"].map(|kind| cluster().objects().follow(kind));
        timed(|| s.target.open_gate("app=web"));
        // Asking for the run meanwhile would slow it.
        std::thread::sleep(Duration::from_secs(1));
        run.succeeds();
        let [deployments, secrets] = feeds.map(|feed| Vec::from_iter(feed.try_iter()));
        to_record.push(reaction(&deployments, &s.target, &secrets, &prod));
        to_apply.push(reaction(&deployments, &s.target, &deployments, &prod));
    }
    println!("each round, ms: {to_record:.0?}");
    figures.at_most("from ready to the next stage's first write, ms", median(to_record), 60.0);
    figures.show("from ready to the next stage's Deployment, ms", median(to_apply));
}
