//! Manifests, values and config files from Git.

use crate::support::*;

const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {{ toJson .Values }} }";

fn settings(target: &Namespace) -> Value {
    target.get("ConfigMap", "settings")["data"].clone()
}

fn release(repository: &Repository, version: &str) -> String {
    repository.commit(&[("k8s/web.yaml", &text_of(&[idle(version)]))])
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_branch_a_tag_and_a_commit_are_deployed_and_each_commit_is_fetched_once() {
    let s = Scenario::in_sandbox();
    let server = GitServer::start(&s);
    let repository = server.repository("web");
    let first = release(&repository, "1");
    let second = release(&repository, "2");
    repository.shell("git tag -a v2 -m v2 && git tag light && git branch feature/x");
    let third = release(&repository, "3");
    s.service(repository.service("GoTemplate", &["k8s/"]).with("/manifests/git/ref", "<+input>"));

    let cases = [
        ("main", &third, "3", 1),
        ("main", &third, "3", 1),
        ("v2", &second, "2", 2),
        ("light", &second, "2", 2),
        ("feature/x", &second, "2", 2),
        (&first, &first, "1", 3),
    ];
    for (reference, commit, version, packs) in cases {
        let done = s.start_with(json!({"inputs": {"ref": reference}})).succeeds();
        assert_eq!(
            (done.part("dev").text("/commit"), s.target.version().as_str(), server.packs()),
            (commit.as_str(), version, packs),
            "{reference}"
        );
    }
    assert_eq!(s.project.get("Environment", "dev").text("/status/deployments/0/commit"), first);

    s.operator.restart();
    s.service(repository.service("GoTemplate", &["k8s"]).without("/manifests/git/ref"));
    assert_eq!(s.start().succeeds().part("dev").text("/commit"), third);
    assert_eq!(server.packs(), 3, "the cache did not outlast the restart");
    s.assert_hidden(PASSWORD);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn runs_at_once_share_one_shallow_fetch() {
    let s = Scenario::in_sandbox();
    let server = GitServer::start(&s);
    let repository = server.repository("web");
    repository.shell("head -c 3000000 /dev/urandom >old.bin");
    repository.commit(&[]);
    repository.shell("rm old.bin");
    release(&repository, "1");
    s.service(repository.service("GoTemplate", &["k8s"]));
    s.steps(json!([{"dryRun": {}}]));
    Vec::from_iter((0..6).map(|_| s.start())).iter().for_each(|run| drop(run.succeeds()));
    assert_eq!(server.packs(), 1);
    assert!(s.operator.cached_bytes() < 1_000_000, "the history was fetched too");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_cache_keeps_to_its_size() {
    let s = Scenario::in_sandbox();
    s.operator.restart_with(&["--cache-size", "2"]);
    let server = GitServer::start(&s);
    let repository = server.repository("web");
    s.service(repository.service("GoTemplate", &["k8s"]));
    for version in ["1", "2", "3", "4"] {
        repository.shell("head -c 800000 /dev/urandom >large.bin");
        release(&repository, version);
        s.start().succeeds();
    }
    assert!((1_600_000..2 << 20).contains(&s.operator.cached_bytes()));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_run_keeps_its_commit_through_a_push_a_restart_an_outage_and_a_retry() {
    let s = Scenario::in_sandbox();
    let (prod, mut server) = (s.environment("prod"), GitServer::start(&s));
    let repository = server.repository("web");
    let commit = release(&repository, "1");
    s.service(repository.service("GoTemplate", &["k8s"]));
    s.stages(json!([stage("dev"), stage("prod").with("/manual", true)]));
    let run = s.start();
    run.waits_at("prod", "WaitingForStart");

    release(&repository, "2");
    server.site.stop();
    s.operator.kill();
    std::fs::remove_dir_all(s.directory.join("cache")).unwrap();
    s.operator.start();
    let runner = s.runner();
    runner.does(&run, "Start", "prod");
    assert_eq!(run.succeeds().part("prod").text("/commit"), commit);
    assert_eq!(prod.version(), "1");
    assert_eq!(
        run.sequel(&runner.does(&run, "Retry", "")).sees("dev", "Succeeded").part("dev").text("/commit"),
        commit
    );
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn every_way_back_works_while_git_is_down() {
    let s = Scenario::in_sandbox();
    let mut server = GitServer::start(&s);
    let repository = server.repository("web");
    s.service(repository.service("GoTemplate", &["k8s"]));
    let commits = ["1", "2"].map(|version| (release(&repository, version), s.start().succeeds()).0);
    release(&repository, "3");
    s.steps(json!([rolling(), hold()]));
    let run = s.start();
    run.at_step("hold");
    server.site.stop();

    s.runner().fails(&run, "dev/hold");
    run.reaches("RolledBack");
    assert_eq!(s.target.version(), "2");
    s.start().reports("Failed", "Connectivity", &["services.web.manifests.git", &repository.url]);
    s.steps(json!([{"rollingRollback": {}}]));
    s.start().succeeds();
    assert_eq!(s.target.version(), "1");
    assert_eq!(s.project.get("Environment", "dev").text("/status/deployments/0/commit"), commits[0]);
    s.reins("rollback web -e dev --to 2 --yes").ends(0, &[&commits[0][..12], &commits[1][..12]]);
    assert_eq!(s.target.version(), "2");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn values_and_config_files_come_from_this_repository_or_another() {
    let s = Scenario::in_sandbox();
    let server = GitServer::start(&s);
    let (app, config) = (server.repository("app"), server.repository("config"));
    app.shell("mkdir k8s && ln -s ../shared/settings.yaml k8s/linked.yaml");
    app.commit(&[
        ("shared/settings.yaml", SETTINGS),
        ("k8s/values.yaml", "{a: own, b: own, c: own, d: own}"),
        ("k8s/values-dev.yaml", "{b: beside}"),
        ("k8s/values-prod.yaml", "{b: wrong}"),
        ("k8s/README.md", "{{ not a template"),
        ("env/dev.yaml", "{c: root}"),
        ("other/web.yaml", &text_of(&[idle("1")])),
    ]);
    config.shell(r"printf '\377\000' >store.jks");
    config.commit(&[("dev/values.yaml", "{d: other <+env.name>}"), ("app.ini", "env=<+env.name>")]);
    let other = |path: &str| json!({"path": path, "git": config.source(&[])});
    let files = json!([{"path": "values-<+env.name>.yaml"}, {"path": "env/dev.yaml"}, {"path": "absent.yaml", "optional": true}, other("<+env.name>/values.yaml")]);
    let values =
        json!({"ini": r#"<+configFile.getAsString("ini")>"#, "store": r#"<+configFile.getAsBase64("store")>"#});
    let service = app.service("GoTemplate", &["k8s"]).with("/valuesFiles", files).with("/values", values);
    s.service(service.with("/configFiles", json!({"ini": other("app.ini"), "store": other("store.jks")})));
    s.start().succeeds();
    assert_eq!(
        settings(&s.target),
        json!({"a": "own", "b": "beside", "c": "root", "d": "other dev", "ini": "env=dev", "store": "/wA="})
    );
    assert_eq!(s.target.inventory(), ["ConfigMap/settings"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn urls_work_as_github_gitlab_and_bitbucket_give_them() {
    let s = Scenario::in_sandbox();
    let server = GitServer::start(&s);
    let repository = server.repository("web");
    release(&repository, "1");
    for url in [repository.url.replace(".git", ""), repository.url.replace("https://", "https://someone@")] {
        s.service(repository.service("GoTemplate", &["k8s"]).with("/manifests/git/url", url));
        s.start().succeeds();
    }
    // A public repository needs only the CA.
    s.connector("git", "Git", &server.site.url("/public"), json!({"ca.crt": authority()}));
    s.service(
        repository.service("GoTemplate", &["k8s"]).with("/manifests/git/url", server.site.url("/public/web.git")),
    );
    s.start().succeeds();
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn ssh_takes_a_key_and_only_a_known_host() {
    let s = Scenario::in_sandbox();
    let server = GitServer::start(&s);
    let repository = server.repository("web");
    let commit = release(&repository, "1");
    let (_sshd, url, entries) = repository.over_ssh(&s, "otter-flint-1234");
    s.service(repository.service("GoTemplate", &["k8s"]).with("/manifests/git/url", url.as_str()));

    let key = std::fs::read_to_string(s.directory.join("key.pub")).unwrap();
    let impostor = format!("{} {key}", entries.text("/known_hosts").split(' ').next().unwrap());
    let stranger = std::fs::read_to_string(s.directory.join("host")).unwrap();
    for (wrong, words) in [
        (entries.clone().with("/known_hosts", impostor), "known_hosts"),
        (entries.clone().without("/known_hosts"), "ssh-keyscan"),
        (entries.clone().with("/identity", stranger), "Permission denied"),
    ] {
        s.connector("git", "Git", &url, wrong);
        s.start().reports("Failed", "Authentication", &[words]);
    }
    s.connector("git", "Git", &url, entries);
    assert_eq!(s.start().succeeds().part("dev").text("/commit"), commit);
    s.judges("Connector", "git", "Valid", "connected");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_lfs_pointer_is_never_deployed_in_place_of_its_file() {
    let s = Scenario::in_sandbox();
    let server = GitServer::start(&s);
    let repository = server.repository("web");
    let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 12345\n", "a".repeat(64));
    let keys = object("Secret", "keys", json!({"data": {"store.jks": "{{ .Files.Get .Values.file | b64enc }}"}}));
    repository.commit(&[
        ("k8s/web.yaml", &text_of(&[idle("1")])),
        ("k8s/crds.yaml", &pointer),
        ("chart/Chart.yaml", CHART_FILE),
        ("chart/templates/keys.yaml", &text_of(&[keys])),
        ("chart/store.jks", &pointer),
    ]);
    s.service(repository.service("GoTemplate", &["k8s"]));
    s.start().says("Failed", &["crds.yaml", "Git LFS pointer"]);
    let chart = |file: &str| repository.service("Helm", &["chart"]).with("/values/file", file);
    s.service(chart("store.jks"));
    s.start().says("Failed", &["templates/keys.yaml: store.jks is a Git LFS pointer"]);
    s.target.assert_empty();

    // One that nothing reads, such as a chart's logo, does no harm.
    s.service(chart("absent"));
    s.start().succeeds();
}
