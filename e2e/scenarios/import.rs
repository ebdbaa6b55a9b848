//! `reins import`, from Harness's files to a run.

use std::path::Path;
use std::process::Command;

use crate::catalog;
use crate::support::*;

const PROJECT: &str = include_str!("import.yaml");

/// The exit status, the resources and the list.
fn import(s: &Scenario, path: &Path) -> (i32, String, String) {
    let mut reins = Command::new(env!("CARGO_BIN_EXE_reins"));
    let output = reins.args(["import", "-n", &s.project.name]).arg(path).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

pub fn import_text(s: &Scenario, text: &str) -> (i32, String, String) {
    let path = s.directory.join("harness.yaml");
    std::fs::write(&path, text).unwrap();
    import(s, &path)
}

#[test]
fn the_api_server_accepts_what_each_sample_gives() {
    let s = Scenario::without_operator();
    let root = repository().join(third_party()).join("harness-samples");
    let folders =
        ["harness-lab/harness", "cd-pipeline-sample/harness", "cd-pipeline-sample/Core-components/Environments"];
    let files = folders.iter().flat_map(|folder| std::fs::read_dir(root.join(folder)).unwrap());
    let own = repository().join("src/import/tests/everything.yaml");
    for path in files.map(|entry| entry.unwrap().path()).chain([root.clone(), own]) {
        let (status, resources, list) = import(&s, &path);
        assert!([0, 3].contains(&status), "{list}");
        let arguments = ["apply", "--dry-run=server", "--validate=strict", "-f", "-"];
        let accepted = cluster().try_kubectl(&arguments, &resources);
        assert!(accepted.as_ref().is_ok_and(|lines| lines.contains("created")), "{}: {accepted:?}", path.display());
    }
}

#[test]
fn an_imported_canary_pipeline_runs() {
    let s = Scenario::new();
    let prod = s.environment("prod");
    let (status, resources, list) =
        import_text(&s, &PROJECT.replace("DEV", &s.target.name).replace("PROD", &prod.name));
    assert_eq!(status, 3);
    assert_mentions(
        &list,
        &["ConfigMap web-app-files", "ServiceAccount prod-deployer", "harness.yaml:62: ", "JiraCreate"],
    );
    s.project.apply(&config_map("web-app-files", json!({"web.yaml": text_of(&[web("v<+serviceVariables.version>")])})));
    cluster().try_kubectl(&["apply", "-f", "-"], &resources).unwrap();
    s.project.wait("Pipeline", "ship-web", "ready", |pipeline| pipeline.is("Ready"));

    let sets = json!([{"configMapRef": {"name": "ship-web-next"}}]);
    let run = s.start_with(json!({"pipelineRef": {"name": "ship-web"}, "inputsFrom": sets}));
    s.during(&run, "staging/ticket", || assert_eq!(s.target.version(), "v1.10"));
    run.reports("Waiting", "WaitingForApproval", &["Promote 1.10?"]);
    assert_eq!(prod.inventory(), ["Deployment/web-canary"]);
    s.person("carol", "approver", &["qa"]).is_refused(&run, order("Approve", ""), &["sre"]);
    s.approver("alice").orders(&run, order("Approve", "live/trial_ask").with("/inputs/ticket", "WEB 7"));

    assert_eq!(run.succeeds().part("live/primary_log")["outputs"]["said"], "WEB 7 in Production");
    assert_eq!((prod.inventory(), prod.version()), (vec!["Deployment/web".to_owned()], "v1.10".to_owned()));
}

#[test]
fn the_exit_status_says_how_it_went_however_the_file_was_saved() {
    let s = Scenario::without_operator();
    let steps = "{execution: {steps: [{step: {identifier: nap, type: Wait, spec: {duration: 1s}}}]}}";
    let whole =
        format!("pipeline:\n  identifier: p\n  stages:\n  - stage: {{identifier: s, type: Custom, spec: {steps}}}\n");
    let (status, resources, _) = import_text(&s, &whole);
    assert_eq!(status, 0);
    assert_mentions(&resources, &["kind: Pipeline", &format!("namespace: {}", s.project.name)]);

    let saved = format!("\u{feff}kind: Secret\n---\n{whole}---\n").replace('\n', "\r\n");
    let (status, again, _) = import_text(&s, &saved);
    assert_eq!((status, again), (0, resources));

    for (text, words) in [("pipeline:\n\tname: p\n", "harness.yaml:2"), ("kind: Secret\n", "nothing here is Harness's")]
    {
        let (status, resources, list) = import_text(&s, text);
        assert_eq!((status, resources.as_str()), (1, ""));
        assert_mentions(&list, &[words]);
    }
    assert_eq!(import(&s, &s.directory.join("absent.yaml")).0, 1);
}

/// Each host is an OpenSSH server with a home of its own.
#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_imported_deployment_to_hosts_goes_in_its_phases_and_a_bad_one_is_taken_back() {
    let s = catalog::scenario("ssh-deploy", "ssh curl");
    let (home, ports) = (s.directory.display(), [free_port(), free_port()]);
    let keys = "for key in host key; do ssh-keygen -q -t ed25519 -N '' -f $key; done";
    cluster().shell(&format!("mkdir -p /run/sshd && cd {home} && mkdir {} {} && {keys}", ports[0], ports[1]));
    let _servers = ports.map(|port| {
        let config = format!(
            "ListenAddress {NODE}:{port}\nHostKey {home}/host\nAuthorizedKeysFile {home}/key.pub\nPidFile none\nStrictModes no\n\
             ForceCommand cd {home}/{port} && HOME=$PWD sh -c \"$SSH_ORIGINAL_COMMAND\"\n"
        );
        write_files(&s.directory, &[(&format!("sshd-{port}"), &config)]);
        Daemon::start(&s.directory, port, &["/usr/sbin/sshd", "-D", "-e", "-f", &format!("{home}/sshd-{port}")])
    });
    let read = |path: &str| std::fs::read_to_string(s.directory.join(path)).unwrap_or_default();
    let known = String::from_iter(ports.map(|port| format!("[{NODE}]:{port} {}", read("host.pub"))));
    catalog::readable_secret(&s, "login", json!({"username": "root", "identity": read("key"), "known_hosts": known}));
    let builds = Server::answering(|call, _| axum::response::IntoResponse::into_response(call.uri.clone()));

    let hosts = ports.map(|port| format!("'{NODE}:{port}'")).join(", ");
    let project = include_str!("../../src/import/tests/hosts.yaml").replace("till1.example, till2.example", &hosts);
    let (_, resources, _) = import_text(&s, &project.replace("https://builds.example", &builds.url("")));
    cluster().try_kubectl(&["apply", "-f", "-"], &resources).unwrap();
    let start = |file: &str, note: &str| {
        s.start_with(json!({"pipelineRef": {"name": "tills"}, "inputs": {"primary_artifactPath": file, "note": note}}))
    };
    let on_hosts = |path: &str| ports.map(|port| read(&format!("{port}/Till/{path}")));

    let odd = r#"it's "$(touch odd)" *"#;
    start("one.jar", odd).succeeds();
    assert_eq!(on_hosts("Shop floor/one.jar"), ["/jars/one.jar"; 2]);
    assert_eq!(on_hosts("note"), [format!("{odd}\n"), String::new()]);

    start("broken.jar", "another").reports("RolledBack", "ScriptFailed", &["broken"]);
    assert_eq!(builds.uris(), ["/jars/one.jar", "/jars/one.jar", "/jars/broken.jar"]);
    assert_eq!(on_hosts("Shop floor/broken.jar"), [""; 2]);
    assert_eq!(on_hosts("settings.yaml")[0], format!("for {odd}"));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn imported_scripts_start_in_their_repositories_and_a_stage_asks_for_its_inputs() {
    let s = Scenario::in_sandbox();
    let (git, server) = (GitServer::start(&s), Server::start());
    let shop = git.repository("shop");
    let first = shop.commit(&[("VERSION", "1.4")]);
    shop.commit(&[("VERSION", "1.5")]);
    git.repository("tools").commit(&[("name", "lint")]);
    let account = git.open_url("").replace("/.git", "");
    let project = include_str!("import_scripts.yaml").replace("ACCOUNT", &account).replace("SERVER", &server.url(""));
    let (status, resources, list) = import_text(&s, &project);
    assert_eq!(status, 0, "{list}");
    assert_mentions(&list, &["each run must give: check: codebase_ref"]);
    s.project.wait("ServiceAccount", "default", "made", |_| true);
    cluster().try_kubectl(&["apply", "-f", "-"], &resources).unwrap();
    s.project.wait("Pipeline", "check", "ready", |pipeline| pipeline.is("Ready"));

    let inputs = json!({"codebase_ref": first, "place": "DEV", "infrastructures.0": "main"});
    let run = s.start_with(json!({"pipelineRef": {"name": "check"}, "inputs": inputs}));
    run.waits_at("tell/stage_inputs", "WaitingForApproval");
    s.approver("alice").orders(&run, order("Approve", "tell/stage_inputs").with("/inputs/ticket", "WEB-7"));
    run.succeeds();
    assert_eq!(server.uris(), ["/dev/WEB-7/1.4-lint-eu", "/nested/from-the-set"]);
}
