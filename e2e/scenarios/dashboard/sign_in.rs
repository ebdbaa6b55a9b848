//! `reins dashboard` behind a real OpenID provider, with two replicas.

use super::{MARKUP, cell, page_of};
use crate::support::*;

const OFTEN: &str = "--oidc-recheck-interval 1s";
const ENDED: &str = "Your session has ended";

fn replicas(s: &Scenario, provider: &Provider, projects: &[&Namespace], options: &str) -> Replicas {
    Replicas::start(s, provider, projects, &cluster().address, 2, options)
}

fn sessions(s: &Scenario) -> Vec<Value> {
    s.project.list("Lease", "reins.dev/session-of")
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn someone_without_a_kubeconfig_follows_a_notification_and_approves_on_a_phone_in_a_browser() {
    let s = Scenario::in_sandbox();
    let provider = Provider::start(&s, json!({"accounts": {"alice": account("alice", &["sre"])}}));
    let (chat, path) = (Server::start(), format!("/runs/{}/run-01", s.project.name));
    s.operator.restart_with(&["--dashboard-url", &provider.url]);
    s.connector("chat", "Http", &chat.url("/events"), json!({"token": "any"}));
    s.amend(
        "Pipeline",
        "web",
        json!({"notifications": [{"connectorRef": {"name": "chat"}, "events": ["ApprovalWaiting"]}]}),
    );
    s.amend("Environment", "dev", needs_approval());
    s.bind_group(&s.project, "sre", "approver");
    s.wait_for_admission(true);
    let (_replicas, browser) = (replicas(&s, &provider, &[&s.project], OFTEN), Browser::start(&s));
    s.service(super::tagged(idle("1")));
    let run = s.start_with(super::with_tag("1.37"));
    let sent = eventually("a notification", || chat.calls().into_iter().find(|call| call.method == "POST"));
    let sent: Value = sent.body.parse().unwrap();
    assert_eq!(sent["url"], format!("{}{path}", provider.url));
    assert!(sent.text("/text").ends_with(sent.text("/url")));

    browser.set_size((375, 667));
    browser.visit(sent.text("/url"));
    browser.sign_in("alice");
    browser.sees(".awaited", "busybox:1.37");
    let button =
        browser.evaluate("document.querySelector(\"[aria-label='Approve dev']\").getBoundingClientRect().toJSON()");
    assert!(button["bottom"].as_f64() < Some(667.0) && button["height"].as_f64() >= Some(44.0), "{button}");
    assert!(!browser.is_wider_than_its_window());
    // Another group takes nothing away, and not what she is typing.
    browser.type_into(".awaited textarea", "Looks good");
    provider.set_account("alice", account("alice", &["sre", "on-call"]));
    browser.sees("#account", "on-call");
    assert_eq!(browser.evaluate("document.activeElement.value"), "Looks good");
    browser.click("[aria-label='Approve dev']");
    let vote = run.succeeds().at("/status/approvals/0/votes/0").clone();
    assert_eq!([&vote["user"], &vote["group"]], ["alice@example.com", "sre"]);
    browser.sees("h1 + .badge", "Succeeded");
    assert_eq!(browser.evaluate("document.cookie"), "");

    // The page stays open through all of this.
    provider.set_account("alice", account("alice", &[]));
    browser.sees("main", "You see no project");
    assert_eq!(browser.evaluate("document.documentElement.textContent.includes('busybox')"), false);
    provider.set_account("alice", account("alice", &["sre"]));
    browser.sees("#approvals", "alice@example.com");
    browser.evaluate("fetch('/auth/sign-out', {method: 'POST'}).then(() => 0)");
    browser.sees("main", ENDED);
    assert_eq!(
        (browser.evaluate("document.documentElement.textContent.includes('busybox')"), sessions(&s).len()),
        (json!(false), 0)
    );

    // The provider still knows her, and asks all the same.
    browser.click(".door a");
    browser.sign_in("alice");
    browser.sees("#approvals", "alice@example.com");
    browser.click(".who summary");
    browser.click("#sign-out");
    browser.sees("main", "You are signed out");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_lost_group_and_an_expired_session_end_a_form_that_is_open_in_a_browser() {
    let s = Scenario::in_sandbox();
    let provider = Provider::start(&s, json!({"accounts": {"rita": account("rita", &["shop"])}}));
    s.bind_group(&s.project, "shop", "runner");
    s.service(versioned());
    let browser = Browser::start(&s);
    let _replicas = replicas(&s, &provider, &[&s.project], &format!("--session-lifetime 25s {OFTEN}"));
    browser.visit(&format!("{}/start?pipeline={}/web", provider.url, s.project.name));
    browser.sign_in("rita");
    browser.sees("main", "Start a run of web");
    provider.set_account("rita", account("rita", &[]));
    browser.sees("main", "You see no project");
    provider.set_account("rita", account("rita", &["shop"]));
    browser.sees("main", "Start a run of web");
    let cookie = Visitor::signed_in(&s, &provider, "rita").session_cookie();
    browser.sees("main", ENDED);
    // A browser forgets the cookie by itself. Someone who has kept it gets nothing either.
    let (address, headers) =
        (provider.url.trim_start_matches("http://"), format!("Cookie: {cookie}\r\nX-Reins-Live: 1\r\n"));
    eventually("the kept cookie to be refused", || (exchange(address, "GET /", &headers, "").0 == 401).then_some(()));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn another_teams_project_shows_nowhere_and_rbac_decides_each_action() {
    let s = Scenario::in_sandbox();
    let other = s.namespace("walrus");
    s.amend("Environment", "dev", needs_approval());
    let run = s.deploy(&[idle("1")]);
    let status = run.waits_at("dev", "WaitingForApproval")["status"].take();
    let theirs =
        |name: &str| run_of("walrus", name).with("/spec/triggeredBy", "walrus-keeper").with("/status", status.clone());
    other.create_all(1, |_| theirs("walrus-1"));
    other.apply(&object(
        "Release",
        "walrus",
        json!({"spec": {"version": "walrus.1", "pipelineRef": {"name": "walrus"}}}),
    ));
    for (kind, name) in [("Pipeline", "web"), ("Environment", "dev"), ("rsvc", "web")] {
        other.apply(&object(kind, "walrus", json!({"spec": s.project.get(kind, name)["spec"]})));
    }
    s.bind_group(&s.project, "shop", "viewer");
    s.bind_group(&other, "zoo", "runner");
    let accounts =
        json!({"vera": account("vera", &["shop", "sre", "system:masters"]), "bob": account("bob", &["zoo"])});
    let provider = Provider::start(&s, json!({"accounts": accounts}));
    let _replicas = replicas(&s, &provider, &[&s.project, &other], "");
    let [vera, bob] = ["vera", "bob"].map(|login| Visitor::signed_in(&s, &provider, login));

    assert!(!bob.shows("/search?q=walrus", &["walrus-1", "walrus-keeper", "walrus.1"]).contains("run-01"));
    vera.shows("/", &["1 to 1 of 1", "1 run awaits approval"]);
    for path in
        ["/", "/environments", "/releases", "/definitions", "/delivery", "/start", "/search?q=alru", "/search?q=w"]
    {
        let page = vera.get(path);
        assert!(
            page.code == 200 && !page.body.contains("walrus") && !page.body.contains("system:masters"),
            "{path}: {}",
            page.body
        );
    }
    for path in [
        "/runs/THEIRS/walrus-1",
        "/runs/THEIRS/walrus-1/logs",
        "/runs/THEIRS/walrus-1/stages/dev/steps/rollingDeploy",
        "/pipelines/THEIRS/walrus",
        "/environments/THEIRS/walrus",
        "/environments/THEIRS/walrus/walrus",
        "/environments?project=THEIRS",
        "/start?pipeline=THEIRS/walrus",
        "/promote?project=THEIRS&service=walrus&from=walrus&to=dev",
    ] {
        let [real, unreal] = [&*other.name, "nowhere"].map(|project| {
            let page = vera.get(&path.replace("THEIRS", project));
            (page.code, text_in(&format!("<>{}", page.body), "<", "</main>").replace(project, ""))
        });
        assert_eq!(real, unreal, "{path} tells that the project exists");
    }

    let version = |visitor: &Visitor| {
        visitor.get("/").body.split_once("data-version=\"").unwrap().1.split('"').next().unwrap().to_owned()
    };
    s.operator.kill();
    let before = eventually("both replicas to agree", || Some(version(&vera)).filter(|first| *first == version(&vera)));
    other.create_all(1, |_| theirs("walrus-2"));
    (0..2).for_each(|_| drop(bob.shows("/", &["walrus-2"])));
    assert_eq!([version(&vera), version(&vera)], [before.clone(), before]);

    let approval = "order=Approve+0+dev";
    assert_mentions(&vera.post(&page_of(&run), approval).body, &["vera@example.com", "cannot create resource"]);
    assert_eq!(bob.post(&page_of(&run), approval).code, 404);
    assert_eq!(
        bob.post("/rollback", &format!("project={}&service=web&environment=dev&from=2&to=1&once=a", s.project.name))
            .code,
        404
    );
    let from_elsewhere =
        bob.curl(&format!("{}/start", provider.url), &["--header", "Origin: https://shop.example", "--data", "a"]);
    assert_eq!(from_elsewhere.code, 403);
    assert_eq!((s.project.list("RunAction", "").len(), s.project.list("PipelineRun", "").len()), (0, 1));

    s.project.delete("RoleBinding", "shop-reins-viewer");
    (0..2).for_each(|_| assert!(!vera.shows("/", &["You see no project"]).contains("run-01")));
    assert!(!vera.get("/").body.contains("No run yet"));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn claims_can_be_chosen_and_none_makes_a_system_user() {
    let s = Scenario::in_sandbox();
    let accounts = json!({
        "zoe": {"preferred_username": format!("zoë{MARKUP}"), "teams": ["shop"]},
        "root": {"preferred_username": "system:kube-controller-manager"},
        "spaced": {"preferred_username": " system:admin"},
        "nameless": {"teams": ["shop"]},
    });
    // Only the UserInfo endpoint has the claims, and there is no refresh token.
    let provider = Provider::start(&s, json!({"accounts": accounts, "refreshTokens": false, "claimsInIdToken": false}));
    s.bind_group(&s.project, "id:shop", "runner");
    s.service(manifests(&[idle("1")]));
    let claims = "--oidc-username-claim preferred_username --oidc-groups-claim teams --oidc-groups-prefix id: --oidc-auth-param ui_locales=de";
    let _replicas = replicas(&s, &provider, &[&s.project], &format!("{claims} {OFTEN}"));
    for (login, words) in
        [("root", "belongs to Kubernetes"), ("spaced", "belongs to Kubernetes"), ("nameless", "usernameClaim")]
    {
        let visitor = Visitor::new(&s, &provider);
        assert_mentions(&visitor.sign_in(login, "/").body, &["You are not signed in", words]);
        assert_eq!(visitor.get("/").code, 401);
    }
    assert!(sessions(&s).is_empty());

    let zoe = Visitor::new(&s, &provider);
    assert_eq!(zoe.sign_in("zoe", "//shop.example/?a=b").url, format!("{}//shop.example/?a=b", provider.url));
    s.wait_for_admission(true);
    assert_eq!(zoe.post("/start", &format!("pipeline={}/web", s.project.name)).code, 303);
    assert_eq!(s.project.list("PipelineRun", "")[0]["spec"]["triggeredBy"], format!("zoë{MARKUP}"));
    assert!(!zoe.shows("/", &["zoë&lt;img"]).contains(MARKUP));
    provider.set_account("zoe", json!({"preferred_username": "zoë"}));
    zoe.shows("/", &["You see no project"]);
    provider.set_account("zoe", Value::Null);
    zoe.shows("/", &[ENDED]);

    // An answer of the provider is good only in the browser that has asked for it.
    let (victim, stranger) = (Visitor::new(&s, &provider), Visitor::new(&s, &provider));
    let asked = stranger.curl(&provider.url, &["--head"]).body;
    assert_mentions(&asked, &["code_challenge_method=S256", "nonce=", "ui_locales=de", "HttpOnly", "SameSite=Lax"]);
    let state = asked.split_once("state=").unwrap().1.split('&').next().unwrap();
    assert_mentions(
        &victim.get(&format!("/auth/callback?state={state}&code=a")).body,
        &["did not begin in this browser"],
    );
    assert_mentions(&stranger.get(&format!("/auth/callback?state={state}&code=a")).body, &["invalid_grant"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn replicas_share_a_session_spend_each_refresh_token_once_and_end_it_together() {
    let s = Scenario::in_sandbox();
    let provider = Provider::start(&s, json!({"accounts": {"vera": account("vera", &["shop"])}, "bareRefusals": true}));
    s.bind_group(&s.project, "shop", "viewer");
    let mut replicas = replicas(&s, &provider, &[&s.project], OFTEN);
    let vera = Visitor::signed_in(&s, &provider, "vera");
    let (address, headers) =
        (provider.url.trim_start_matches("http://"), format!("Cookie: {}\r\n", vera.session_cookie()));
    let mut renewals = std::collections::BTreeSet::new();
    eventually("five rechecks, with many tabs at once", || {
        std::thread::scope(|scope| {
            (0..8).for_each(|_| _ = scope.spawn(|| assert_eq!(exchange(address, "GET /", &headers, "").0, 200)))
        });
        renewals.insert(sessions(&s)[0].text("/spec/renewTime").to_owned());
        (renewals.len() > 5).then_some(())
    });
    assert_eq!(sessions(&s)[0]["spec"]["holderIdentity"], "vera@example.com");

    let thief = vera.copy(&s, &provider);
    assert_eq!((thief.get("/").code, vera.post("/auth/sign-out", "").code), (200, 303));
    assert_eq!([thief.get("/").code, thief.get("/changes").code], [401, 401]);

    let vera = Visitor::signed_in(&s, &provider, "vera");
    provider.daemon.freeze(true);
    let refused =
        eventually("a recheck that hangs", || Some(vera.post("/start", "a=b")).filter(|reply| reply.code == 503));
    assert_mentions(&refused.body, &["Nothing was done", "Sign out"]);
    assert_eq!(vera.get("/").code, 200);
    provider.daemon.freeze(false);
    provider.set_account("vera", account("vera", &[]));
    vera.shows("/", &["You see no project"]);

    let vera = Visitor::signed_in(&s, &provider, "vera");
    drop(replicas.processes.pop());
    assert_eq!([vera.get("/").code, vera.get("/").code], [200, 200]);
    provider.set_account("vera", Value::Null);
    vera.shows("/", &[ENDED]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn without_the_api_server_pages_answer_and_say_that_they_are_stale() {
    const STALE: &str = "The API server does not answer. This page is stale";
    let s = Scenario::in_sandbox();
    let first = s.deploy(&[idle("1")]);
    first.succeeds();
    let provider = Provider::start(&s, json!({"accounts": {"rita": account("rita", &["shop"])}}));
    s.bind_group(&s.project, "shop", "runner");
    let port = free_port();
    let (relay, server) = s.relay(port);
    let _replicas = Replicas::start(&s, &provider, &[&s.project], &server, 1, "");
    let rita = Visitor::signed_in(&s, &provider, "rita");
    assert!(!rita.shows("/environments", &[&cell("dev"), "run-01"]).contains("stale"));
    let personal = Dashboard::start(&s, "--kubeconfig dashboard-kubeconfig");
    personal.shows("/", &["run-01"]);

    relay.freeze(true);
    s.deploy(&[idle("2")]).succeeds();
    assert!(!rita.shows("/environments", &[STALE, "run-01"]).contains("run-02"));
    rita.shows(&page_of(&first), &[STALE, "Succeeded"]);
    personal.shows("/", &[STALE, "run-01"]);
    drop(relay);
    let comment = "order=Comment+-&reason=any";
    assert_mentions(&rita.post(&page_of(&first), comment).body, &["Nothing was done, since the API server fails"]);
    assert_mentions(&personal.post(&page_of(&first), comment).2, &[STALE, "look before you try again"]);

    let _relay = s.relay(port);
    eventually("the page to be current", || {
        Some(rita.get("/environments").body).filter(|page| page.contains("run-02") && !page.contains("stale"))
    });
}

#[test]
fn it_does_not_start_with_settings_that_are_unsafe_or_cannot_work() {
    let s = Scenario::without_operator();
    std::fs::write(s.directory.join("secret"), "any").unwrap();
    std::fs::write(s.directory.join("empty"), "\n").unwrap();
    let good =
        "--url https://reins.example --oidc-issuer https://127.0.0.1:1 --oidc-client-id a --oidc-secret-file secret";
    for (options, code, words) in [
        (good.replace("--url https", "--url http"), 2, "use https"),
        (good.replace("https://127.0.0.1:1", "http://id.example"), 2, "use https"),
        (good.replace("file secret", "file empty"), 1, "--oidc-secret-file: empty: it is empty"),
        (format!("{good} --oidc-groups-prefix system:"), 2, "use another prefix"),
        (format!("{good} --oidc-ca-file secret"), 1, "holds no certificate"),
        (format!("{good} --as rita"), 1, "cannot act --as"),
        (format!("{good} --kubeconfig kubeconfig"), 1, "may not impersonate users"),
    ] {
        s.reins(&format!("dashboard {options}")).ends(code, &[words]);
    }
}
