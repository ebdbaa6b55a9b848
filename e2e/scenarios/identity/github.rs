//! Git's own server, behind a stand-in for GitHub Enterprise Server.

use super::{assert_all_hidden, retest};
use crate::support::clouds::{APP_ID, Cloud};
use crate::support::*;

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_github_app_reads_a_repository_with_a_token_that_may_only_read() {
    let s = Scenario::in_sandbox();
    let (git, cloud) = (GitServer::start(&s), Cloud::start(&s));
    let (front, repository) = (cloud.front(&s, &git.site.url("")), git.repository("web"));
    repository.commit(&[("web.yaml", &idle("1").to_string())]);
    let key = cloud.github_app(&s);
    let app = json!({"githubAppID": APP_ID, "githubAppPrivateKey": key, "ca.crt": authority()});
    let connect = |entries: Value| {
        s.connector("git", "Git", &front.url("/acme"), entries);
        retest(&s, "git");
    };

    // The API and the installation follow from the URL.
    connect(app.clone());
    s.service(repository.service("GoTemplate", &["web.yaml"]).with("/manifests/git/url", front.url("/acme/web.git")));
    s.start().succeeds();
    s.start().succeeds();
    assert_eq!((s.target.version(), cloud.count("access_tokens")), ("1".into(), 1));

    // A token that GitHub has revoked is not used twice.
    cloud.revoke_all();
    retest(&s, "git");
    eventually("another token", || (cloud.count("access_tokens") == 2).then_some(()));
    s.start().succeeds();

    let app = app.without("/githubAppID").with("/githubAppClientID", APP_ID);
    let named = app.with("/githubAppInstallationID", "7").with("/githubAppBaseURL", format!("{}/api/v3/", cloud.url));
    let lookups = cloud.count("/acme/installation");
    connect(named.clone());
    s.start().succeeds();
    assert_eq!((cloud.count("access_tokens"), cloud.count("/acme/installation")), (3, lookups));

    for (key, value, reason, words) in [
        ("/githubAppInstallationID", "8", "NotFound", "does not have the installation 8 of App 4711"),
        ("/githubAppInstallationID", "../7", "Authentication", "githubAppInstallationID is malformed"),
        ("/githubAppID", "1", "Authentication", "GitHub refused the installation 7 of App 1 (401"),
        ("/githubAppPrivateKey", "no key", "Authentication", "githubAppPrivateKey is no RSA key"),
        ("/password", "left-over-token", "Authentication", "it holds password, and a GitHub App too"),
    ] {
        connect(named.clone().with(key, value));
        s.judges("Connector", "git", reason, words);
    }
    cloud.throttle(usize::MAX, 900);
    connect(named.with("/githubAppInstallationID", "9"));
    s.judges("Connector", "git", "Connectivity", "GitHub throttles the calls for the installation 9");
    assert_all_hidden(&s, &cloud);
    s.assert_hidden(key.lines().nth(3).unwrap());
}
