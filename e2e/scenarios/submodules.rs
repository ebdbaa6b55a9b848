//! Git submodules, from a real server.

use crate::support::*;

fn note(name: &str, text: &str) -> String {
    text_of(&[page(name, text)])
}

fn text(s: &Scenario, name: &str) -> String {
    s.target.get("ConfigMap", name).text("/data/index.html").into()
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_submodules_that_the_paths_need_come_at_their_pinned_commits_for_every_renderer() {
    let s = Scenario::in_sandbox();
    let server = GitServer::start(&s);
    let [web, lib, open] = ["web", "lib", "open"].map(|name| server.repository(name));
    let pinned = open.commit(&[("open.yaml", &note("open", "pinned"))]);
    lib.commit(&[
        ("base/kustomization.yaml", "resources: [base.yaml]"),
        ("base/base.yaml", &note("base", "pinned")),
        ("chart/Chart.yaml", CHART_FILE),
        ("chart/templates/a.yaml", &note("chart", "{{ .Values.word }}")),
        ("values.yaml", "word: pinned"),
    ]);
    web.pin("vendor/lib", "../lib.git", &lib.pin("k8s/open", &server.open_url("open"), &pinned));
    web.pin("unused", "../absent.git", &pinned);
    web.shell(r"sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' .gitmodules");
    web.shell("mkdir linked && ln -s ../vendor/lib/k8s linked/lib");
    web.commit(&[
        ("overlay/kustomization.yaml", "{resources: [../vendor/lib/base], namePrefix: own-}"),
        ("own/a.yaml", &note("own", "{{ .Values.word }}")),
    ]);
    open.commit(&[("open.yaml", &note("open", "later"))]);
    lib.commit(&[("base/base.yaml", &note("base", "later")), ("values.yaml", "word: later")]);

    let values = json!([{"path": "vendor/lib/values.yaml", "optional": true}]);
    for (service, name) in [
        (web.service("Kustomize", &["overlay"]), "own-base"),
        (web.service("GoTemplate", &["own"]).with("/valuesFiles", values.clone()), "own"),
        (web.service("Helm", &["vendor/lib/chart"]).with("/valuesFiles", values), "chart"),
    ] {
        s.service(service);
        s.start().succeeds();
        assert_eq!(text(&s, name), "pinned");
    }
    assert_eq!(server.site.calls("open.git/info/refs"), [false; 0]);
    s.service(web.service("Plain", &["linked"]));
    s.start().succeeds();
    assert_eq!(text(&s, "open"), "pinned");
    let calls = server.site.calls("open.git/info/refs");
    assert!(!calls.is_empty() && !calls.contains(&true), "the credential went outside its Connector");
    assert_eq!(server.site.calls("absent.git/info/refs"), [false; 0]);

    let (head, missing) = (lib.push(), "1".repeat(40));
    s.service(web.service("Plain", &["unused"]));
    for (url, commit, reason, words) in [
        ("../absent.git", &head, "NotFound", "absent.git"),
        ("../lib.git", &missing, "NotFound", "push it to the submodule's repository"),
        (&*format!("file://{}", lib.directory.display()), &head, "InvalidDefinition", "its url in .gitmodules"),
        (&*server.open_url("lib").replace("public", "acme"), &head, "Authentication", "whose url covers it too"),
    ] {
        web.pin("unused", url, commit);
        s.start().reports("Failed", reason, &["manifests.git", "submodule unused", words]);
    }
    let deep = server.repository("deep");
    let last = (0..5).fold(deep.commit(&[]), |inner, _| deep.pin("a", "../deep.git", &inner));
    web.pin("unused", "../deep.git", &last);
    s.start().reports("Failed", "LimitExceeded", &["unused/a/a/a/a/a", "limit of 5"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_trigger_sees_a_submodule_move_only_where_it_watches() {
    let s = Scenario::in_sandbox();
    let server = GitServer::start(&s);
    let [web, lib] = ["web", "lib"].map(|name| server.repository(name));
    let bump = |path: &str, file: &str, text: &str| web.pin(path, "../lib.git", &lib.commit(&[(file, text)]));
    let runs_after = |commit: String| {
        s.judges("Trigger", "auto", "Valid", &commit[..12]);
        s.project.list("PipelineRun", "").len()
    };
    s.stages(json!([plain("a", &[quick("a")])]));
    bump("k8s/whole", "base/a.yaml", "1");
    let first = bump("vendor", "README.md", "1");
    let git = web.source(&["k8s", "vendor/base"]).with("/interval", "1s");
    s.define("Trigger", "auto", json!({"pipelineRef": {"name": "web"}, "git": git}));
    assert_eq!([runs_after(first), runs_after(bump("vendor", "README.md", "2"))], [0, 0]);
    for (path, count) in [("vendor", 1), ("k8s/whole", 2)] {
        bump(path, "base/a.yaml", path);
        eventually("the Trigger's run", || (s.project.list("PipelineRun", "").len() == count).then_some(()));
    }
}
