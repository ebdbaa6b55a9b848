//! What `status`, `history` and the dashboard know of a Service that is deployed through Git.

use super::{Config, update};
use crate::support::*;

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_record_follows_commits_and_their_reverts_and_a_stale_retry_asks_first() {
    let s = Scenario::in_sandbox();
    let git = GitServer::start(&s);
    let (config, rita) = (Config::new(&s, &git), s.runner());
    s.service(json!({}));
    let start = |tag: &str, later: &[Value]| {
        s.steps(json!([&[update(&config.url, tag)], later].concat()));
        s.start()
    };
    let record = || s.project.list("DeploymentRecord", "").remove(0);
    let live = || (record()["status"]["revision"].clone(), record().text("/status/version").to_owned());

    // It has nothing to commit, and still tells what is live. The second such run tells nothing new.
    for _ in 0..2 {
        start("v1", &[]).succeeds();
        assert_eq!(live(), (1.into(), "v1".to_owned()));
    }
    let failed = start("v2", &[hold()]);
    failed.sees("dev/hold", "Running");
    s.reins("status").ends(0, &["Deploying"]);
    s.operator.restart();
    rita.fails(&failed, "dev/hold");
    failed.reaches("RolledBack");
    assert_eq!(live(), (1.into(), "v1".to_owned()));

    let good = start("v3", &[]);
    good.succeeds();
    let version = format!("v3, {:.7}", config.head());
    assert_eq!(live(), (2.into(), version.clone()));
    s.target.apply(&idle("1"));
    s.steps(json!([{"restart": {"workload": "Deployment/web"}}]));
    s.start().succeeds();
    assert_eq!(live(), (2.into(), version.clone()));
    s.reins(&format!("retry {}", failed.name)).ends(1, &["would replace revision 2", &good.name, "--yes"]);
    s.reins("history web -e dev").ends(0, &[&version, "RolledBack"]);
    s.reins("diff web -e dev").ends(2, &["deployed through Git"]);
    s.reins("rollback web -e dev").ends(1, &[&format!("reins rollback {}", good.name)]);
    s.environment("prod");
    s.reins("promote web --from dev --to prod --yes").ends(1, &["deployed through Git"]);
    let page = Dashboard::start(&s, "--as rita").shows("/environments", &[&version, "Another tool applies it"]);
    assert!(!page.contains("/promote?"));
    s.let_operator_catch_up();
    assert!(record()["status"]["conditions"].is_null());

    good.sequel(&rita.does(&good, "Rollback", "")).succeeds();
    assert_eq!(live(), (1.into(), "v1".to_owned()));
    let outcomes = Vec::from_iter(record().items("/status/history").iter().map(|own| own.text("/outcome").to_owned()));
    assert_eq!(outcomes, ["Succeeded", "Succeeded", "RolledBack", "Undone", "Succeeded"]);
}
