//! The commands that work on files, held against the operator and the API server.

use crate::support::*;

/// Applies what `init` has printed, and starts an operator for its project.
fn adopt(s: &mut Scenario, arguments: &str, project: &str) {
    let resources = s.launch(&format!("reins init {arguments} --project {project} -o json")).json();
    for namespace in resources.items("/items").iter().filter(|item| item["kind"] == "Namespace") {
        s.delete_at_end("Namespace", namespace.name());
    }
    cluster().objects().kubectl_apply(&resources).unwrap();
    s.project = Namespace::named(project);
    for environment in s.project.list("Environment", "") {
        let place = environment.at("/spec/infrastructures/0");
        let right = json!({"namespace": place["namespace"], "resource": "secrets", "verb": "create"});
        s.wait_for_right(place.text("/serviceAccountName"), right, true);
    }
    s.operator.serve_too(project);
}

#[test]
fn init_gives_a_working_pipeline_for_a_folder_a_chart_and_a_kustomization() {
    let plain = text_of(&[idle("1").with("/metadata/namespace", "elsewhere"), web_service()]);
    let template =
        text_of(&[in_container(idle("1"), "/image", "{{ .Values.image.repository }}:{{ .Values.image.tag }}")]);
    let sources: [(&[(&str, &str)], _, _); 3] = [
        (&[("web/all.yaml", &plain)], "-i tag=1.37", "busybox:1.37"),
        (
            &[
                ("web/Chart.yaml", CHART_FILE),
                ("web/values.yaml", "image: {repository: busybox, tag: 1.10}"),
                ("web/templates/a.yaml", &template),
            ],
            "",
            "busybox:1.10",
        ),
        (
            &[
                ("web/kustomization.yaml", "namespace: old\nresources: [a.yaml]\n"),
                ("web/a.yaml", &text_of(&[idle("1")])),
            ],
            "",
            IMAGE,
        ),
    ];
    for (files, input, image) in sources {
        let mut s = Scenario::without_operator();
        write_files(&s.directory, files);
        let project = format!("{}-new", s.project.name);
        adopt(&mut s, "web", &project);
        s.reins(&format!("run web {input}")).ends(0, &["prod Succeeded"]);
        let live = Namespace::named(&format!("{project}-prod")).get("Deployment", "web");
        assert_eq!(container(&live)["image"], image);

        let rendered =
            s.launch(&format!("reins init web --project {project} | reins render -f - -s prod {input} -o json")).json();
        let rendered = rendered.items("/items").iter().find(|item| item["kind"] == "Deployment").unwrap();
        for pointer in [
            "/metadata/namespace",
            "/metadata/labels",
            "/spec/template/metadata/labels",
            "/spec/template/spec/containers/0/image",
        ] {
            assert_eq!(rendered.at(pointer), live.at(pointer));
        }
    }
}

#[test]
fn init_takes_over_a_running_deployment_with_its_service_and_configuration() {
    let mut s = Scenario::without_operator();
    for object in [page("page", "{{ kept }}"), mounting(web("1"), "page"), web_service(), page("unrelated", "")] {
        s.target.kubectl_apply(&object).unwrap();
    }
    let before = [s.target.wait_rolled_out("web"), s.target.get("Service", "web")];
    let (project, arguments) = (format!("{}-new", s.project.name), format!("--deployment web -n {}", s.target.name));
    adopt(&mut s, &arguments, &project);
    s.reins("run web -i tag=1.37").ends(0, &["prod Succeeded"]);
    let after = [s.target.get("Deployment", "web"), s.target.get("Service", "web")];
    assert_eq!((&after[0]["metadata"]["uid"], &after[1]["spec"]), (&before[0]["metadata"]["uid"], &before[1]["spec"]));
    assert_eq!(container(&after[0])["image"], "busybox:1.37");
    s.serves(&s.target, "{{ kept }}");
    assert!(s.target.get("ConfigMap", "unrelated")["metadata"]["labels"].is_null());
}

#[test]
fn diff_compares_the_files_with_the_target_as_the_user_and_writes_nothing() {
    let s = Scenario::new();
    s.project.apply(
        &secret("db", json!({"old": "first-secret", "new": "second-secret"})).labeled("reins.dev/readable", "true"),
    );
    let release = |version, key| {
        let password = format!("<+secrets.getValue('db/{key}')>");
        manifests(&[idle(version), config_map("settings", json!({"password": password}))])
    };
    s.service(release("1", "old"));
    s.start().succeeds();
    let before = s.target.fingerprint();
    s.reins("diff --pipeline web").ends(0, &["# stage dev: nothing would change"]);

    write_files(
        &s.directory,
        &[("service.json", &object("rsvc", "web", json!({"spec": release("2", "new")})).to_string())],
    );
    let diff = s.reins("diff -f service.json --pipeline web").ends(1, &["Deployment/web", "ConfigMap/settings"]);
    assert!(
        diff.lines().any(|line| line.starts_with('+') && line.ends_with("value: \"2\"")) && !diff.contains("-secret"),
        "{diff}"
    );
    assert_eq!(s.target.fingerprint(), before);
    s.runner();
    s.reins("diff --pipeline web --as rita").ends(2, &["rita"]);
}

#[test]
fn lint_refuses_what_the_api_server_refuses() {
    let s = Scenario::without_operator();
    let pipeline = |step: Value| object("Pipeline", "p", json!({"spec": {"stages": [plain("a", &[step])]}}));
    let run = |spec: Value| object("PipelineRun", "r", json!({"spec": spec.with("/pipelineRef/name", "p")}));
    let environment = |place: Value| object("Environment", "e", json!({"spec": {"infrastructures": [place]}}));
    let refused = [
        pipeline(json!({"wait": {"duration": "5 minutes"}})),
        pipeline(json!({"wait": {"duration": "1s"}, "approval": {}})),
        pipeline(json!({"wait": null})),
        pipeline(quick("a b")),
        pipeline(quick("a").with("/manual", "yes")),
        pipeline(quick("a").with("/paralel", true)),
        pipeline(quick("a").with("/parallel", true).with("/dependsOn", json!([]))),
        pipeline(quick("a")).with("/metadata/name", "Upper"),
        run(json!({"startAt": "tomorrow"})),
        run(json!({"stages": []})),
        environment(json!({"name": "a", "namespace": "b"})),
        object("Template", "t", json!({"spec": {"versions": [{"version": "1", "steps": [{"name": "a"}]}]}})),
    ];
    let accepted = [
        pipeline(quick("a").with("/when", Value::Null)),
        environment(json!({"name": "a", "namespace": "b", "serviceAccountName": "c"})),
    ];
    for (resource, code) in refused.iter().map(|one| (one, 1)).chain(accepted.iter().map(|one| (one, 0))) {
        let verdict = s.project.try_kubectl(&["create", "--dry-run=server", "-f", "-"], &resource.to_string());
        assert_eq!(verdict.is_ok(), code == 0, "{resource}: {verdict:?}");
        write_files(
            &s.directory,
            &[("p.json", &pipeline(quick("a")).to_string()), ("a.json", &format!("{resource:#}"))],
        );
        let files = if resource["kind"] == "PipelineRun" { "-f a.json -f p.json" } else { "-f a.json" };
        s.reins(&format!("lint {files}")).ends(code, &[if code == 0 { "No mistakes" } else { "a.json:" }]);
    }
}
