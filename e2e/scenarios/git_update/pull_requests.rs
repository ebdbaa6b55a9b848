//! Pull requests on a real Gitea.

use super::{VALUES, start, update, values};
use crate::support::*;

pub const REPOSITORY: &str = "/repos/acme/config";

pub struct Server {
    pub gitea: Gitea,
    url: String,
}

impl Server {
    pub fn start(s: &Scenario) -> Self {
        let gitea = Gitea::start(s);
        s.amend("Connector", "gitea", json!({"allowPush": true}));
        Self { url: gitea.repository("config", &[("values.yaml", VALUES)]), gitea }
    }

    pub fn get(&self, path: &str) -> Value {
        self.gitea.call("GET", &format!("{REPOSITORY}{path}"), Value::Null)
    }

    pub fn step(&self, tag: &str) -> Value {
        update(&self.url, tag).with("/gitUpdate/connectorRef/name", "gitea").with("/gitUpdate/pullRequest", json!({}))
    }

    /// Waits until the run waits for the pull request, and gives that.
    pub fn awaited(&self, run: &Run, number: u32) -> Value {
        let words = format!("waiting for the merge of {}/acme/config/pulls/{number}", self.gitea.url);
        run.wait(&words, |run| run["status"].to_string().contains(&words));
        self.get(&format!("/pulls/{number}"))
    }

    pub fn merge(&self, number: u32, style: &str) {
        self.merge_with(number, json!({"Do": style}));
    }

    /// As GitLab does by default.
    pub fn squash_without_trailers(&self, number: u32) {
        let fields = json!({"Do": "squash", "MergeTitleField": "Release", "MergeMessageField": "Nothing more."});
        self.merge_with(number, fields);
    }

    fn merge_with(&self, number: u32, fields: Value) {
        // It refuses while it still checks for conflicts.
        let path = format!("{REPOSITORY}/pulls/{number}/merge");
        eventually("the merge", || (self.gitea.try_call("POST", &path, fields.clone()).0 == 200).then_some(()));
    }

    pub fn head(&self) -> String {
        self.get("/branches/main").text("/commit/id").to_owned()
    }

    pub fn protect(&self) {
        self.gitea.call("POST", &format!("{REPOSITORY}/branch_protections"), json!({"rule_name": "main"}));
    }
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_pull_request_is_opened_once_and_its_rollback_closes_or_reverts_it() {
    let s = Scenario::in_sandbox();
    let (server, rita) = (Server::start(&s), s.runner());
    server.protect();

    let run = start(&s, &[server.step("v2").with("/gitUpdate/pullRequest/title", "Release v2")]);
    assert_eq!(server.awaited(&run, 1)["title"], "Release v2");
    s.operator.restart();
    server.merge(1, "squash");
    let outputs = run.succeeds().part("dev/git")["outputs"].clone();
    assert_eq!((outputs.text("/commit"), server.get("/raw/values.yaml")), (&*server.head(), values("v2").into()));
    assert_eq!(outputs["pullRequest"], server.get("/pulls/1")["html_url"]);

    let undo = run.sequel(&rita.does(&run, "Rollback", ""));
    assert_mentions(server.awaited(&undo, 2).text("/title"), &["Revert"]);
    server.merge(2, "merge");
    assert_eq!(undo.succeeds().stage_phases(), ["dev RolledBack"]);
    assert_eq!(server.get("/raw/values.yaml"), VALUES);

    let run = start(&s, &[server.step("v3")]);
    server.awaited(&run, 3);
    rita.fails(&run, "dev/git");
    run.reaches("RolledBack");
    let all = server.get("/pulls?state=all");
    assert_eq!(Vec::from_iter(all.items("").iter().map(|own| own.text("/state"))), ["closed"; 3]);
    assert_eq!((server.get("/raw/values.yaml"), server.get("/branches").items("").len()), (VALUES.into(), 1));
    s.assert_hidden(&server.gitea.token);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_pull_request_is_open_only_while_no_freeze_and_no_later_run_is_in_its_way() {
    let s = Scenario::in_sandbox();
    let (server, rita) = (Server::start(&s), s.runner());
    let state = |number: u32| server.get(&format!("/pulls/{number}"))["state"].clone();
    s.service(json!({}));
    s.steps(json!([server.step("v2")]));
    let first = s.start();
    server.awaited(&first, 1);
    s.amend("Environment", "dev", frozen());
    first.wait("the freeze", |run| run.part("dev/git").text("/message").contains("is closed until that ends"));
    assert_eq!(state(1), "closed");
    s.amend("Environment", "dev", json!({"freeze": null}));
    s.operator.restart();
    assert_eq!(server.awaited(&first, 1)["state"], "open");
    server.squash_without_trailers(1);
    first.succeeds();

    let older = start(&s, &[server.step("v3")]);
    server.awaited(&older, 2);
    let newer = start(&s, &[server.step("v4")]);
    server.awaited(&newer, 3);
    server.squash_without_trailers(3);
    newer.succeeds();
    assert!(!server.get("/branches/main").text("/commit/message").contains("Reins-"));
    older.reports("Cancelled", "Superseded", &[&newer.name, "pulls/2 is closed"]);
    assert_eq!(state(2), "closed");

    // The first run's value is back, but it is the last run's.
    let last = start(&s, &[server.step("v2")]);
    server.awaited(&last, 4);
    server.squash_without_trailers(4);
    last.succeeds();
    first.sequel(&rita.does(&first, "Rollback", "")).reports("Cancelled", "Superseded", &[&last.name]);

    // A merge that comes before Reins could close it is reverted. The note is as a later run's would be.
    let late = start(&s, &[server.step("v6")]);
    server.awaited(&late, 5);
    s.operator.kill();
    let record = s.project.list("ChangeRecord", "").remove(0);
    let noted = record.items("/spec/changes").iter().rfind(|own| own["run"] == last.name).unwrap().clone();
    let noted = noted.with("/rank", "9").with("/run", "later");
    s.project.patch("ChangeRecord", record.text("/metadata/name"), json!({"spec": {"changes": [noted]}}));
    server.merge(5, "merge");
    s.operator.start();
    late.reports("RolledBack", "GitFailed", &["was merged after the later run later has set image.tag"]);
    s.project.delete("ChangeRecord", record.text("/metadata/name"));

    let rejected = start(&s, &[server.step("v5")]);
    server.awaited(&rejected, 6);
    server.gitea.call("PATCH", &format!("{REPOSITORY}/pulls/6"), json!({"state": "closed"}));
    rejected.wait("its end", |run| run.is("Finished"));
    assert!(!s.project.list("ChangeRecord", "")[0]["spec"].to_string().contains("proposed"));
    assert_eq!(s.project.get("PipelineRun", &rejected.name).part("dev/git")["reason"], "ApprovalRejection");
    assert_eq!((server.get("/raw/values.yaml"), server.get("/branches").items("").len()), (values("v2").into(), 1));
}
