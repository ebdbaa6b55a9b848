//! The sample that new users apply first, unchanged.

use crate::support::*;

const SAMPLE: &str = "config/samples/quickstart.yaml";

#[test]
fn the_quickstart_reaches_dev_and_then_prod() {
    let s = Scenario::alone();
    let [shop, dev, prod] = ["shop", "shop-dev", "shop-prod"].map(Namespace::named);
    [&shop, &dev, &prod].into_iter().for_each(|namespace| s.reserve(&namespace.name));
    cluster().kubectl(&["apply", "-f", SAMPLE]);
    let run = s.run_in(&shop, "web-1");
    assert!(run.get().is("Reconciling"), "a run is in progress before any operator has seen it");

    s.operator.start();
    let active = run.wait("prod", |run| run["status"]["currentStage"] == "prod");
    assert!(active.is("Reconciling") && !active.is("Ready") && !active.is("Finished"), "{active:#}");
    let done = run.succeeds();
    assert!(done.is("Ready") && done.is("Finished") && !done.is("Reconciling") && !done.is("Stalled"), "{done:#}");
    assert_eq!(done["status"]["observedGeneration"], done["metadata"]["generation"]);
    let steps: Vec<_> = done.items("/status/stages/1/steps").iter().map(|step| step.text("/name")).collect();
    assert_eq!(steps, ["canaryDeploy", "wait", "canaryDelete", "rollingDeploy"]);

    s.serves(&dev, "web 1 in dev");
    s.serves(&prod, "web 1 in prod");
    assert_eq!(dev.get("Deployment", "web")["status"]["readyReplicas"], 1);
    assert_eq!(prod.get("Deployment", "web")["status"]["readyReplicas"], 4);
    assert!(!prod.has("Deployment", "web-canary"));
    shop.wait("Environment", "prod", "lists web", |prod| prod.at("/status/deployments/0/run") == "web-1");

    let table = shop.kubectl(&["get", "rrun"]);
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[0], ["NAME", "PIPELINE", "PHASE", "STAGE", "PROGRESS", "AGE", "MESSAGE"]);
    assert_eq!(rows[1][..3], ["web-1", "web", "Succeeded"]);
    // The sample's five, and a record for each Environment.
    assert_eq!(shop.kubectl(&["get", "reins", "-o", "name"]).lines().count(), 7);
    // Two stages start and end, and then the run ends.
    let events = eventually("five events", || Some(run.events()).filter(|events| events.len() >= 5));
    assert_mentions(&events.join("\n"), &["dev", "prod", "Succeeded"]);

    let finished = shop.wait("PipelineRun", "web-1", "let go", |run| run.items("/metadata/finalizers").is_empty());
    let workloads = (dev.fingerprint(), prod.fingerprint());
    cluster().kubectl(&["apply", "-f", SAMPLE]);
    s.let_operator_catch_up();
    assert_eq!(run.get(), finished, "applying again changed the run");

    run.delete();
    eventually("the plan to go with its run", || shop.list("Secret", "reins.dev/stores=plan").is_empty().then_some(()));
    assert_eq!((dev.fingerprint(), prod.fingerprint()), workloads);

    cluster().kubectl(&["apply", "-f", "config/samples/bad-release.yaml"]);
    let failed = s.run_in(&shop, "web-2").reports("RolledBack", "RolloutFailed", &["no-such-tag"]);
    assert!(failed.is("Stalled") && !failed.is("Ready"), "{failed:#}");
    assert_eq!(prod.fingerprint(), workloads.1);
    s.serves(&dev, "web 1 in dev");
}
