//! Which run may set a value, after other runs have.

use super::{Config, start, update, values};
use crate::support::*;

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_older_run_neither_overwrites_nor_reverts_a_newer_ones_value() {
    let s = Scenario::in_sandbox();
    let git = GitServer::start(&s);
    let (config, rita) = (Config::new(&s, &git), s.runner());
    let held = |steps: &[Value]| {
        let run = start(&s, &[&[pause("first")], steps].concat());
        run.waits_at("dev/first", "WaitingForStart");
        run
    };
    let note = update(&config.url, "").with("/gitUpdate/files/0/set", json!({"note": "some"}));
    let (older, beside) = (held(&[update(&config.url, "v2")]), held(&[note]));
    let newer = start(&s, &[update(&config.url, "v3")]);
    newer.succeeds();

    [&older, &beside].iter().for_each(|run| drop(rita.does(run, "Start", "dev/first")));
    older.reports("Cancelled", "Superseded", &["the later run", "run-03", "image.tag in values.yaml"]);
    beside.succeeds();
    assert_eq!(config.file("values.yaml"), values("v3").replace("none", "some"));

    // The value is the same again, but it is the last run's.
    start(&s, &[update(&config.url, "v4"), update(&config.url, "v3").with("/name", "again")]).succeeds();
    newer.sequel(&rita.does(&newer, "Rollback", "")).reports("Cancelled", "Superseded", &["the later run", "run-04"]);
    assert_eq!(config.count(), 5);

    // The newer run leaves no trace in Git, and spells all in another way.
    config.commit(&[("list.yaml", "images: [{name: web, tag: v1}]\n")]);
    let set = |path: &str, tag: &str| {
        update(&config.url, "").with("/gitUpdate/files", json!([{"path": "list.yaml", "set": {path: tag}}]))
    };
    let older = held(&[set("images[0].tag", "v0")]);
    let newer = start(&s, &[set("images[name=web].tag", "v1").without("/gitUpdate/ref")]);
    assert_eq!(newer.succeeds().part("dev/git").text("/outputs/changed"), "false");
    rita.does(&older, "Start", "dev/first");
    older.reports("Cancelled", "Superseded", &["the later run", &newer.name]);

    // One that was rolled back is in nobody's way.
    let older = held(&[set("images[0].tag", "v2")]);
    let newer = start(&s, &[set("images[0].tag", "v3")]);
    newer.succeeds();
    newer.sequel(&rita.does(&newer, "Rollback", "")).succeeds();
    rita.does(&older, "Start", "dev/first");
    older.succeeds();
    assert_mentions(&config.file("list.yaml"), &["tag: v2"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_value_that_was_set_behind_gates_is_not_set_past_them() {
    let s = Scenario::in_sandbox();
    let git = GitServer::start(&s);
    let config = Config::new(&s, &git);
    s.service(json!({}));
    s.steps(json!([update(&config.url, "v2")]));
    s.start().succeeds();
    s.amend("Environment", "dev", needs_approval());

    // Nor does a run that finds the value there make it its own.
    start(&s, &[update(&config.url, "v2")]).succeeds();
    let record = s.project.list("ChangeRecord", "").remove(0);
    let words = ["image.tag in values.yaml", "through Environment dev", record.text("/metadata/name")];
    start(&s, &[update(&config.url, "v3")]).reports("Failed", "Authorization", &words);
    start(&s, &[update(&config.url, "").with("/gitUpdate/files/0/set", json!({"note": "some"}))]).succeeds();
    assert_eq!(config.file("values.yaml"), values("v2").replace("none", "some"));

    s.project.delete("ChangeRecord", record.text("/metadata/name"));
    start(&s, &[update(&config.url, "v3")]).succeeds();
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_value_that_another_environment_has_deployed_since_is_not_reverted() {
    let s = Scenario::in_sandbox();
    let git = GitServer::start(&s);
    let (config, rita) = (Config::new(&s, &git), s.runner());
    let writer = start(&s, &[update(&config.url, "v2")]);
    writer.succeeds();
    s.service(json!({}));
    s.steps(json!([update(&config.url, "v2")]));
    let finder = s.start();
    finder.succeeds();

    writer.sequel(&rita.does(&writer, "Rollback", "")).reports("Cancelled", "Superseded", &[&finder.name]);
    assert_eq!(config.file("values.yaml"), values("v2"));
}
