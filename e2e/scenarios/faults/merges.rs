//! The ways in which a pull request on a real Gitea can end.

use crate::git_update::pull_requests::{REPOSITORY, Server};
use crate::git_update::{VALUES, start, values};
use crate::support::*;

#[test]
#[ignore = "make soak"]
fn each_way_to_merge_gives_its_commit_and_is_reverted() {
    let s = Scenario::in_sandbox();
    let (server, rita) = (Server::start(&s), s.runner());
    for (number, style) in (1..).zip(["merge", "rebase", "rebase-merge", "squash", "fast-forward-only"]) {
        let run = start(&s, &[server.step("v2"), hold()]);
        let branch = server.awaited(&run, number).text("/head/ref").to_owned();
        // A reviewer adds to it, and the base moves on.
        server.gitea.commit("config", &branch, &[("review.txt", style)]);
        if style != "fast-forward-only" {
            server.gitea.commit("config", "main", &[("other.txt", style)]);
        }
        server.merge(number, style);
        assert_eq!(run.sees("dev/git", "Succeeded").part("dev/git").text("/outputs/commit"), server.head(), "{style}");
        rita.fails(&run, "dev/hold");
        run.reaches("RolledBack");
        assert_eq!((server.get("/raw/values.yaml"), server.get("/raw/review.txt")), (VALUES.into(), style.into()));
    }

    let run = start(&s, &[server.step("v2")]);
    server.awaited(&run, 6);
    server.gitea.call("PATCH", &format!("{REPOSITORY}/pulls/6"), json!({"state": "closed"}));
    run.reports("RolledBack", "ApprovalRejection", &["pulls/6 was closed without a merge"]);

    let run = s.start();
    server.gitea.commit("config", server.awaited(&run, 7).text("/head/ref"), &[("values.yaml", &values("v9"))]);
    server.merge(7, "squash");
    run.reports("Failed", "GitFailed", &["merged with another value of image.tag", "nothing was reverted"]);

    // It is merged just as the run is cancelled, while the operator is away.
    let run = s.start();
    server.awaited(&run, 8);
    s.operator.kill();
    server.merge(8, "rebase");
    rita.submit(&run, order("Cancel", "")).unwrap();
    s.operator.start();
    let expected = if run.ends().text("/status/phase") == "Succeeded" { "v2" } else { "v9" };
    assert_eq!(server.get("/raw/values.yaml"), values(expected));

    // Without a rollback, too, no pull request stays open.
    let step = on_failure(server.step("v3"), json!({"action": "MarkAsFailure"}));
    let run = start(&s, &[step]);
    server.awaited(&run, 9);
    rita.fails(&run, "dev/git");
    run.reaches("Failed");
    assert_eq!(server.get("/pulls/9")["state"], "closed");

    server.protect();
    start(&s, &[server.step("v3").without("/gitUpdate/pullRequest")]).reports(
        "RolledBack",
        "GitFailed",
        &["protected"],
    );
}

#[test]
#[ignore = "make soak"]
fn a_merge_that_its_run_has_not_seen_yet_is_not_overwritten() {
    let s = Scenario::in_sandbox();
    let (server, rita) = (Server::start(&s), s.runner());
    let older = start(&s, &[pause("first"), server.step("v2").without("/gitUpdate/pullRequest")]);
    older.waits_at("dev/first", "WaitingForStart");
    // With a Connector of its own, the newer run can be kept from seeing the merge.
    let own = s.project.get("Connector", "gitea")["spec"].clone();
    s.define("Connector", "second", own.clone());
    let newer = start(&s, &[server.step("v3").with("/gitUpdate/connectorRef/name", "second")]);
    server.awaited(&newer, 1);
    s.amend("Connector", "second", json!({"apiUrl": "http://127.0.0.1:1"}));
    newer.wait("its blindness", |run| run.part("dev/git").text("/message").contains("trying again"));
    server.squash_without_trailers(1);

    rita.does(&older, "Start", "dev/first");
    older.reports("Cancelled", "Superseded", &[&newer.name]);
    s.define("Connector", "second", own);
    s.amend("Connector", "second", json!({"apiUrl": null}));
    newer.succeeds();
    assert_eq!(server.get("/raw/values.yaml"), values("v3"));
}

#[test]
#[ignore = "make soak"]
fn a_run_tells_of_a_conflict_and_of_what_people_did_during_a_freeze() {
    let s = Scenario::in_sandbox();
    let server = Server::start(&s);
    let says = |run: &Run, words: &str| run.wait(words, |run| run.part("dev/git").text("/message").contains(words));
    s.service(json!({}));
    s.steps(json!([server.step("v2")]));
    let run = s.start();
    server.awaited(&run, 1);
    s.operator.kill();
    s.amend("Environment", "dev", frozen());
    server.merge(1, "merge");
    s.operator.start();
    says(&run, "although the Environment was frozen (always)");
    run.ends();
    s.amend("Environment", "dev", json!({"freeze": null}));

    s.steps(json!([server.step("v3")]));
    let run = s.start();
    let branch = server.awaited(&run, 2).text("/head/ref").to_owned();
    server.gitea.commit("config", "main", &[("values.yaml", &values("v9"))]);
    says(&run, "resolve any conflict there");

    s.amend("Environment", "dev", frozen());
    says(&run, "is closed until that ends");
    server.gitea.call("DELETE", &format!("{REPOSITORY}/branches/{branch}"), Value::Null);
    s.amend("Environment", "dev", json!({"freeze": null}));
    run.reports("RolledBack", "GitFailed", &["was deleted during the freeze"]);
}
