//! Charts and their dependencies, from Helm repositories and OCI registries.

use std::path::Path;

use crate::support::*;

const TEMPLATE: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Chart.Name }} }, data: {made: '{{ .Chart.Version }} {{ .Values.size }}'}}";

/// Packs a chart of one ConfigMap into `folder`, and indexes that.
fn package(s: &Scenario, folder: &Path, name: &str, version: &str) -> String {
    let (chart, file) = (s.directory.join(name), format!("{{apiVersion: v2, name: {name}, version: {version}}}"));
    write_files(
        &chart,
        &[
            ("Chart.yaml", &file),
            ("templates/a.yaml", TEMPLATE),
            ("values.yaml", "size: small"),
            ("large.yaml", "size: large"),
        ],
    );
    cluster().shell(&format!("helm package {} -d {1} && helm repo index {1}", chart.display(), folder.display()));
    format!("{}/{name}-{version}.tgz", folder.display())
}

fn push(s: &Scenario, registry: &Registry, name: &str, version: &str) {
    let archive = package(s, &s.directory.join("packed"), name, version);
    cluster().helm(&[
        "push",
        &archive,
        &format!("oci://{}/charts", registry.address),
        "--username",
        USER,
        "--password",
        PASSWORD,
        "--ca-file",
        &pki("ca.crt"),
    ]);
}

fn from_repository(url: &str, connector: &str) -> Value {
    json!({"manifests": {"renderer": "Helm", "helmRepository": {"url": url, "chart": "web", "connectorRef": {"name": connector}}}})
}

fn made(s: &Scenario, name: &str) -> String {
    s.target.get("ConfigMap", name).text("/data/made").into()
}

fn assert_versions_are_chosen(s: &Scenario, service: Value) {
    s.service(service.clone().with("/valuesFiles", json!([{"path": "large.yaml"}])));
    assert_eq!(s.start().succeeds().part("dev")["chart"], "web@1.10.0+build.7");
    assert_eq!(made(s, "web"), "1.10.0+build.7 large");
    for version in ["~1.2", "1.2.0"] {
        s.service(service.clone().with("/manifests/helmRepository/version", version));
        s.start().succeeds();
        assert_eq!(made(s, "web"), "1.2.0 small");
    }
    // A promotion takes the version that is live, and not the highest.
    let prod = s.environment("prod");
    s.define("Pipeline", "prod", json!({"stages": [stage("prod")]}));
    s.service(service.clone());
    s.reins("promote web --from dev --to prod --yes").ends(0, &["web@1.2.0"]);
    assert_eq!(prod.get("ConfigMap", "web").text("/data/made"), "1.2.0 small");
    s.service(service.with("/manifests/helmRepository/version", "3.x"));
    s.start().reports("Failed", "NotFound", &["services.web.manifests.helmRepository", "no version fits 3.x", "1.2.0"]);
}

const VERSIONS: [&str; 3] = ["1.2.0", "1.10.0+build.7", "2.0.0-rc.1"];

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_chart_comes_from_a_private_http_repository_and_is_downloaded_once() {
    let s = Scenario::in_sandbox();
    let site = Site::start(&s, "");
    VERSIONS.iter().for_each(|version| drop(package(&s, &site.root.join("private"), "web", version)));
    s.connector("charts", "HelmRepository", &site.url("/private"), login());
    assert_versions_are_chosen(&s, from_repository(&site.url("/private/"), "charts"));
    assert_eq!(site.calls("web-1.2.0.tgz"), [true]);

    s.connector("charts", "HelmRepository", &site.url("/private"), login().with("/password", "wrong"));
    s.start().reports("Failed", "Authentication", &["401", "Connector charts"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_chart_comes_from_a_private_oci_registry() {
    let s = Scenario::in_sandbox();
    let registry = Registry::basic(&s);
    VERSIONS.iter().for_each(|version| push(&s, &registry, "web", version));
    assert_versions_are_chosen(&s, from_repository(&format!("oci://{}/charts", registry.address), "registry"));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn dependencies_come_from_folders_repositories_and_registries() {
    let s = Scenario::in_sandbox();
    let (server, registry) = (GitServer::start(&s), Registry::basic(&s));
    let (charts, url) = (server.site.root.join("private"), server.site.url("/private"));
    [("locked", "1.0.0"), ("locked", "1.5.0"), ("aliased", "2.0.0")]
        .iter()
        .for_each(|(name, version)| drop(package(&s, &charts, name, version)));
    push(&s, &registry, "pushed", "3.0.0");
    s.connector("charts", "HelmRepository", &url, login());
    let entry = |name: &str, version: &str, repository: &str| json!({"name": name, "version": version, "repository": repository});
    let chart = |name: &str, dependencies: Value| {
        json!({"apiVersion": "v2", "name": name, "version": "0.1.0", "dependencies": dependencies}).to_string()
    };
    let repository = server.repository("web");
    repository.commit(&[
        (
            "web/Chart.yaml",
            &chart(
                "web",
                json!([
                    entry("locked", "1.x", &url),
                    entry("aliased", "*", "@charts"),
                    entry("common", "0.1.0", "file://../common")
                ]),
            ),
        ),
        ("web/Chart.lock", &json!({"dependencies": [entry("locked", "1.0.0", &url)]}).to_string()),
        (
            "common/Chart.yaml",
            &chart("common", json!([entry("pushed", "^3", &format!("oci://{}/charts", registry.address))])),
        ),
        ("common/templates/a.yaml", TEMPLATE),
    ]);
    s.service(repository.service("Helm", &["web"]).with("/values/common/size", "given"));
    s.start().succeeds();
    assert_eq!(
        ["locked", "aliased", "common", "pushed"].map(|name| made(&s, name)),
        ["1.0.0 small", "2.0.0 small", "0.1.0 given", "3.0.0 small"]
    );

    // No lock file fixes this one, and yet a promotion takes the version that is live.
    package(&s, &charts, "aliased", "2.1.0");
    let prod = s.environment("prod");
    s.define("Pipeline", "prod", json!({"stages": [stage("prod")]}));
    s.reins("promote web --from dev --to prod --yes").ends(0, &[]);
    assert_eq!(prod.get("ConfigMap", "aliased").text("/data/made"), "2.0.0 small");

    repository.commit(&[("web/Chart.yaml", &chart("web", json!([entry("common", "0.1.0", "file://../../common")])))]);
    s.start().reports("Failed", "InvalidDefinition", &["dependency common", "leaves the source"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_credential_follows_neither_a_link_in_the_index_nor_a_redirect() {
    let s = Scenario::in_sandbox();
    let storage = Site::start(&s, "");
    package(&s, &storage.root, "web", "1.0.0");
    let elsewhere = storage.url("/web-1.0.0.tgz");
    let site = Site::start(&s, &format!("location /private/moved.tgz {{ return 302 {elsewhere}; }}"));
    s.connector("charts", "HelmRepository", &site.url("/private"), login());
    s.service(from_repository(&site.url("/private"), "charts"));
    let list = |entry: Value| {
        write_files(
            &site.root,
            &[("private/index.yaml", &json!({"entries": {"web": [entry.with("/version", "1.0.0")]}}).to_string())],
        )
    };
    for url in [elsewhere.as_str(), "moved.tgz"] {
        list(json!({"urls": [url]}));
        s.start().succeeds();
    }
    assert_eq!((storage.calls(".tgz"), site.calls("moved.tgz")), (vec![false, false], vec![true]));

    // A stale digest, as public indexes have, does not stop it.
    list(json!({"urls": [elsewhere], "digest": "0".repeat(64)}));
    s.start().succeeds();
    list(json!({"urls": [storage.url("/private/web.tgz")]}));
    s.start().reports("Failed", "Authentication", &["outside Connector charts"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_index_or_a_chart_past_its_limit_is_refused_within_bounded_memory() {
    let s = Scenario::in_sandbox();
    // With ssi on, nginx does not say how long the reply is.
    let site = Site::start(&s, "location /endless/ { ssi on; ssi_types *; }");
    let index = json!({"entries": {"web": [{"version": "1.0.0", "urls": ["web.tgz"]}]}}).to_string();
    write_files(&site.root, &[("large/index.yaml", &index), ("bomb/index.yaml", &index), ("endless/index.yaml", "")]);
    cluster().shell(&format!(
        "cd {} && truncate -s 1G endless/index.yaml large/web.tgz && head -c 200000000 /dev/zero | gzip -1 >bomb/web.tgz",
        site.root.display()
    ));
    s.connector("charts", "HelmRepository", &site.url("/"), login());
    for (folder, words) in [
        ("/endless", "index is past the limit of 50 MiB"),
        ("/large", "chart is past the limit of 20 MiB"),
        ("/bomb", "unpacked, is past the limit of 20 MiB"),
    ] {
        s.service(from_repository(&site.url(folder), "charts"));
        s.start().reports("Failed", "LimitExceeded", &[words]);
    }
    assert!(s.operator.peak_bytes() < 180 << 20);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_charts_ignore_file_does_not_reach_its_subcharts() {
    let s = Scenario::in_sandbox();
    let site = Site::start(&s, "location /signed/ { if ($args != sig=1) { return 403; } }");
    let files = [
        (
            "Chart.yaml",
            "{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: sub, version: 1.0.0, repository: 'file://sub'}]}",
        ),
        (".helmignore", "scripts/\n"),
        ("sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}"),
        ("sub/scripts/init.sh", "hello"),
        (
            "sub/templates/a.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: sub}, data: {made: '{{ .Release.Name }} {{ .Files.Get `scripts/init.sh` }}'}}",
        ),
    ];
    let inline = Value::from_iter(files);
    s.service(json!({"manifests": {"renderer": "Helm", "inline": inline}, "releaseName": "inline"}));
    s.start().succeeds();
    assert_eq!(made(&s, "sub"), "inline hello");

    write_files(&s.directory.join("web"), &files);
    let (folder, packed) = (s.directory.join("web"), site.root.join("signed"));
    cluster().shell(&format!(
        "helm package --dependency-update {} -d {1} && helm repo index {1}",
        folder.display(),
        packed.display()
    ));
    s.connector("charts", "HelmRepository", &site.url("/"), login());
    s.service(from_repository(&site.url("/signed?sig=1"), "charts").with("/releaseName", "packed"));
    s.start().succeeds();
    assert_eq!(made(&s, "sub"), "packed hello");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_release_gives_every_environment_the_chart_version_that_the_first_got() {
    let s = Scenario::in_sandbox();
    let (prod, site) = (crate::releases::lifecycle(&s), Site::start(&s, ""));
    package(&s, &site.root, "web", "1.0.0");
    s.connector("charts", "HelmRepository", &site.url("/"), json!({"ca.crt": authority()}));
    s.service(from_repository(&site.url("/"), "charts").with("/manifests/helmRepository/version", "^1"));
    s.define("Release", "one", json!({"version": "1", "pipelineRef": {"name": "lifecycle"}}));
    let release = s.project.wait("Release", "one", "in dev", |release| release.at("/status/reached") == "dev");
    let run = s.run_in(&s.project, release.text("/status/run"));
    s.during(&run, "prod", || drop(package(&s, &site.root, "web", "1.1.0")));
    run.succeeds();
    assert_eq!(prod.get("ConfigMap", "web").text("/data/made"), "1.0.0 small");
}
