//! A new image through three environments, beside a script that does the same.

use super::*;

const ENVIRONMENTS: [&str; 3] = ["dev", "staging", "prod"];
const ROUNDS: usize = 5;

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

/// The milliseconds from the Deployment in `from` being ready to the first of `changes` in `to`.
fn reaction(deployments: &Changes, from: &Namespace, changes: &Changes, to: &Namespace) -> f64 {
    let is_in = |object: &Value, namespace: &Namespace| object.text("/metadata/namespace") == namespace.name;
    let is_ready = |object: &Value| {
        object.at("/status/observedGeneration") == object.at("/metadata/generation")
            && ["replicas", "updatedReplicas", "availableReplicas"]
                .iter()
                .all(|count| object["status"][count] == object["spec"]["replicas"])
    };
    let ready = deployments.iter().find(|(_, object)| is_in(object, from) && is_ready(object)).unwrap().0;
    let written = changes.iter().find(|(_, object)| is_in(object, to)).unwrap().0;
    (written - ready).as_secs_f64() * 1000.0
}

#[test]
#[ignore = "make bench"]
fn a_promotion_takes_as_long_as_a_script() {
    let (s, mut figures) = (Scenario::without_operator(), Figures::new());
    let ours = [s.target.clone(), s.environment("staging"), s.environment("prod")];
    let theirs = ENVIRONMENTS.map(|name| s.namespace(&format!("script-{name}")));
    s.stages(json!(ENVIRONMENTS.map(stage)));
    let meter = s.operator.metered();
    by_script(&theirs, 0);
    s.deploy(&[release(0)]).succeeds();

    let [mut script, mut reins, mut to_record] = [const { Vec::new() }; 3];
    let no_old_pods = |targets: &[Namespace]| {
        eventually("old pods to go", || targets.iter().all(|target| target.list("Pod", "").len() == 3).then_some(()))
    };
    for round in 1..=ROUNDS {
        no_old_pods(&ours);
        script.push(timed(|| by_script(&theirs, round)));
        no_old_pods(&theirs);
        let feeds = ["Deployment", "Secret"].map(|kind| cluster().objects().follow(kind));
        let service = object("rsvc", "web", json!({"spec": manifests(&[release(round)])}));
        let text = text_of(&[service, run_of("web", &format!("round-{round}"))]);
        reins.push(timed(|| {
            kubectl_with(&s.project, &["apply", "--server-side", "--force-conflicts"], &text);
            meter.await_successes(round + 1);
        }));
        let [deployments, secrets] = feeds.map(|feed| Vec::from_iter(feed.try_iter()));
        for pair in ours.windows(2) {
            to_record.push(reaction(&deployments, &pair[0], &secrets, &pair[1]));
        }
    }
    println!("each round, s: the script {script:.1?}, Reins {reins:.1?}");
    let (script, reins) = (median(script), median(reins));
    figures.show("the script, s", script);
    figures.show("Reins, s", reins);
    figures.at_most("Reins to the script", reins / script, 1.0);
    figures.show("beside the pods that stop: from ready to the next stage's first write, ms", median(to_record));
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
    for round in 0..=2 * ROUNDS {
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
