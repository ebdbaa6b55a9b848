//! What `reins lint` finds by rendering. `e2e/scenarios/lint.rs` holds it against real runs, and has Helm and Kustomize.

use crate::folder::{Folder, QUICKSTART, line_of, quickstart};

const RUN: &str = "---\napiVersion: reins.dev/v1beta1\nkind: PipelineRun";
const DEPLOYMENT: &str = "kind: Deployment\n        metadata: {name: web}";
const RECREATE: (&str, &str) = ("          selector:\n", "          strategy: {type: Recreate}\n          selector:\n");

/// The quickstart without its run, so that its tag is open.
fn without_run(edits: &[(&str, &str)]) -> Folder {
    Folder::with(&[("a.yaml", quickstart(edits).split_once(RUN).unwrap().0)])
}

fn in_namespace(name: &str) -> String {
    DEPLOYMENT.replace("web}", &format!("web, namespace: {name}}}"))
}

#[test]
fn a_foreign_namespace_is_reported_at_its_object_for_the_stages_that_do_not_allow_it() {
    let edit = (DEPLOYMENT, &*in_namespace("shop-dev"));
    let (code, report) = without_run(&[edit]).reins("lint -f .");
    let line = line_of(QUICKSTART, "apiVersion: apps/v1");
    assert!(code == 1 && report.lines().count() == 1, "{report}");
    assert!(
        report.starts_with(&format!(
            "a.yaml:{line}: stage prod: web.yaml:7: Deployment/web: namespace shop-dev is outside"
        )),
        "{report}"
    );
    let allowed = ("namespace: shop-prod, s", "namespace: shop-prod, additionalNamespaces: [shop-dev], s");
    without_run(&[edit, allowed]).text("lint -f . --strict");
    without_run(&[(DEPLOYMENT, &in_namespace("2027"))]).refuses("lint -f .", "metadata.namespace must be text");
}

#[test]
fn a_promotion_is_checked_without_inputs() {
    let with = |fields: &str| {
        let run =
            format!("{RUN}\nmetadata: {{name: ship, namespace: shop}}\nspec:\n  promote: {{service: web, {fields}}}\n");
        Folder::with(&[("a.yaml", QUICKSTART), ("b.yaml", &run)])
    };
    with("from: dev, to: prod").text("lint -f . --strict");
    with("from: dev, to: prod").refuses("plan -f . --run ship", "deploys what is live");
    with("from: dev, to: qa").refuses("lint -f .", "b.yaml:6: spec.promote.to: Environment qa is not in the files");
    with("from: dev, to: dev").refuses("lint -f .", "from and to are the same");
}

#[test]
fn a_rollback_is_checked_without_a_pipeline() {
    let with = |rollback: &str| {
        let run = format!(
            "{RUN}\nmetadata: {{name: back, namespace: shop}}\nspec:\n  rollback: {{service: web, {rollback}}}\n"
        );
        Folder::with(&[("a.yaml", QUICKSTART), ("b.yaml", &run)])
    };
    with("environment: prod").text("lint -f . --strict");
    with("environment: prod").text("plan -f .");
    with("environment: prod").refuses("plan -f . --run back", "deploys what is stored");
    with("environment: qa")
        .refuses("lint -f .", "b.yaml:6: spec.rollback.environment: Environment qa is not in the files");
    with("environment: prod, infrastructure: eu").refuses("lint -f .", "has no infrastructure eu");
}

#[test]
fn what_a_run_would_accept_is_no_mistake() {
    let global = "        ---
        {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a, namespace: other} }
        ---
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: moons.example.com}
        spec: {group: example.com, scope: Cluster, names: {kind: Moon, plural: moons} }
        ---
        {apiVersion: example.com/v1, kind: Moon, metadata: {name: a, namespace: other} }
        ---\n";
    let never = "- canaryDeploy: {percentage: 25}\n      when: {condition: <+env.name> == 'qa'}";
    let of_a_step = "page: <+pipeline.startTs> <+stage.status>";
    for edits in [
        &[("        ---\n", global)][..],
        &[RECREATE, ("- canaryDeploy: {percentage: 25}", never)],
        &[("{percentage: 25}", "{percentage: 25, workload: <+input>}")],
        &[("tag: <+input>", "tag: <+lastPublished.tag>"), ("page: web", of_a_step)],
        &[("{{ .Values.replicas }}", "{{ mul 2 .Values.replicas }}"), ("{replicas: 1}", "{replicas: <+input>}")],
    ] {
        assert_eq!(without_run(edits).text("lint -f . --strict"), "No mistakes in 4 resources.\n");
    }
}

#[test]
fn an_open_input_hides_no_mistake_that_it_has_no_part_in() {
    without_run(&[RECREATE]).refuses("lint -f .", "its strategy is Recreate");
}

#[test]
fn an_input_that_decides_is_asked_for_and_then_checked() {
    let folder = without_run(&[
        (DEPLOYMENT, &in_namespace("<+serviceVariables.home>")),
        ("{replicas: 1}", "{replicas: 1, home: <+input>}"),
    ]);
    assert!(folder.notes("lint -f .").contains("stage dev of Pipeline web: it depends on an input; give it with -i: "));
    folder.refuses("lint -f . --strict", "but not every stage was rendered");
    folder.refuses("lint -f . -i web.home=other", "namespace other is outside");
    folder.refuses("lint -f . -i tag=a/b", "cannot be an image's tag");
    folder.refuses("lint -f . -i home={", "--input.home: \"{\" is not allowed");
}

#[test]
fn an_input_is_for_the_pipelines_that_have_it_and_one_must() {
    let other = "{apiVersion: reins.dev/v1beta1, kind: Pipeline, metadata: {name: pause},
                  spec: {stages: [{name: s, steps: [{wait: {duration: <+input>}}]}]}}";
    let folder = Folder::with(&[("a.yaml", QUICKSTART), ("b.yaml", other)]);
    folder.text("lint -f . -i tag=2 -i duration=1s");
    folder.refuses("lint -f . -i tag=2 -i duration=soon", "\"soon\" is not a duration");
    folder.refuses("lint -f . -i wbe.tag=2", "no Pipeline in the files has the input wbe.tag");
    folder.refuses("lint -f . -i wbe.tag=2", "did you mean web.tag?");
}

#[test]
fn a_source_or_a_program_that_is_out_of_reach_is_named() {
    let (head, rest) = QUICKSTART.split_once("  manifests:\n").unwrap();
    let chart = "{apiVersion: v2, name: web, version: 1.0.0}";
    let dependent =
        chart.replace('}', ", dependencies: [{name: db, version: 1.0.0, repository: \"http://127.0.0.1:1\"}]}");
    for (manifests, words) in [
        ("{git: {url: 'http://127.0.0.1:1/a.git'}}".to_owned(), "it is not fetched; add --checkout DIR or --fetch"),
        ("{renderer: Helm, helmRepository: {url: 'http://127.0.0.1:1', chart: a}}".to_owned(), "add --fetch"),
        (format!("{{renderer: Helm, inline: {{Chart.yaml: '{dependent}'}}}}"), "dependency db: it is not fetched"),
        (format!("{{renderer: Helm, inline: {{Chart.yaml: '{chart}'}}}}"), "no helm on its PATH"),
        ("{renderer: Kustomize, inline: {kustomization.yaml: 'resources: []'}}".to_owned(), "no kustomize on its PATH"),
    ] {
        let text = format!("{head}  manifests: {manifests}\n{}", &rest[rest.find("\n---\n").unwrap()..]);
        let folder = Folder::with(&[("a.yaml", &text)]);
        for (line, code) in [("lint -f .", 0), ("lint -f . --strict", 1)] {
            let output = folder.command(line).env("PATH", "/nonexistent").output().unwrap();
            let notes = String::from_utf8_lossy(&output.stderr);
            assert!(
                output.status.code() == Some(code) && notes.lines().count() == 2 && notes.contains(words),
                "{output:?}"
            );
            assert_eq!(output.stdout, b"No mistakes in 5 resources, but not every stage was rendered.\n");
        }
    }
}
