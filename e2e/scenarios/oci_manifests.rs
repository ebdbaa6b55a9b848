//! Manifests from an OCI artifact in a real registry. Its layers are as `flux push artifact` and `oras push` make them.

use std::fs;

use crate::support::*;

/// As `flux push artifact` does: one archive of a folder's contents.
fn push_folder(s: &Scenario, registry: &Registry, tag: &str, word: &str) -> String {
    let folder = s.directory.join("artifact");
    let note = |name: &str, text: &str| text_of(&[page(name, text)]);
    write_files(
        &folder,
        &[
            ("k8s/web.yaml", &note("web", word)),
            ("k8s/kustomization.yaml", "resources: [web.yaml]"),
            ("chart/Chart.yaml", CHART_FILE),
            ("chart/templates/web.yaml", &note("web", &format!("{word}{{{{ .Values.end }}}}"))),
        ],
    );
    cluster()
        .shell(&format!("cd {} && ln -sfn k8s linked && ln -sfn / outside && tar czf ../all.tgz .", folder.display()));
    let archive = fs::read(s.directory.join("all.tgz")).unwrap();
    registry.publish_artifact(tag, &[("application/vnd.cncf.flux.content.v1.tar+gzip", json!({}), &archive)])
}

/// As `oras push` does: one layer for each file.
fn push_files(registry: &Registry, tag: &str, files: &[(&str, &str)]) -> String {
    let kind = "application/vnd.oci.image.layer.v1.tar";
    let layers =
        files.iter().map(|(path, text)| (kind, json!({"org.opencontainers.image.title": path}), text.as_bytes()));
    registry.publish_artifact(tag, &Vec::from_iter(layers))
}

fn source(registry: &Registry, fields: Value) -> Value {
    fields.with("/url", format!("oci://{}", registry.path())).with("/connectorRef/name", "registry")
}

fn service(registry: &Registry, renderer: &str, fields: Value) -> Value {
    json!({"manifests": {"renderer": renderer, "oci": source(registry, fields)}})
}

fn word(target: &Namespace) -> String {
    target.get("ConfigMap", "web").text("/data/index.html").into()
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_artifact_is_found_by_tag_range_or_digest_for_every_renderer_and_its_content_is_verified() {
    let s = Scenario::in_sandbox();
    let registry = Registry::basic(&s);
    let [old, new, next, latest] =
        ["1.9.0", "1.10.0", "2.0.0", "latest"].map(|tag| push_folder(&s, &registry, tag, tag));
    for (renderer, fields, digest, expected) in [
        ("GoTemplate", json!({"tag": "1.9.0", "paths": ["linked"]}), &old, "1.9.0"),
        ("Plain", json!({"semver": "1.x", "paths": ["k8s/web.yaml"]}), &new, "1.10.0"),
        ("Kustomize", json!({"tag": "1.9.0", "digest": next, "paths": ["k8s"]}), &next, "2.0.0"),
        ("Helm", json!({"paths": ["chart"]}), &latest, "latest"),
        ("HelmRelease", json!({"digest": old, "paths": ["chart"]}), &old, "1.9.0"),
    ] {
        s.service(service(&registry, renderer, fields));
        assert_eq!((s.start().succeeds().part("dev").text("/commit"), &*word(&s.target)), (&**digest, expected));
    }

    let edited = push_files(&registry, "edited", &[("a.yaml", "as pushed")]);
    let manifest: Value = fs::read_to_string(registry.file_of(&edited)).unwrap().parse().unwrap();
    fs::write(registry.file_of(manifest.text("/layers/0/digest")), "as edited").unwrap();
    fs::copy(registry.file_of(&new), registry.file_of(&next)).unwrap();
    for (fields, reason, words) in [
        (json!({"tag": "edited"}), "InvalidManifest", "has another digest"),
        (json!({"digest": next}), "InvalidManifest", "has another digest"),
        (json!({"tag": "3"}), "NotFound", "the registry has no 3"),
        (json!({"semver": "3.x"}), "NotFound", "no tag fits the semver 3.x"),
        (json!({"tag": "1", "semver": "1.x"}), "InvalidDefinition", "oci.semver: tag is set too"),
        (json!({"paths": ["k9s"]}), "InvalidDefinition", "oci.paths: the source has no file or folder k9s"),
        (json!({"paths": ["outside/etc"]}), "InvalidDefinition", "outside is a link that leads out"),
    ] {
        s.service(service(&registry, "Plain", fields));
        s.start().reports("Failed", reason, &["services.web.manifests.oci", words]);
    }
    for (url, words) in [
        (format!("oci://{}:1", registry.path()), "in its own field"),
        ("oci://a.invalid/b".into(), "outside Connector"),
    ] {
        s.service(service(&registry, "Plain", json!({})).with("/manifests/oci/url", url));
        s.judges("rsvc", "web", "InvalidDefinition", words);
    }
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_release_and_a_promotion_keep_the_digests_though_the_tags_move() {
    let s = Scenario::in_sandbox();
    let (prod, registry) = (crate::releases::lifecycle(&s), Registry::basic(&s));
    let push = |version: &str, word: &str| {
        push_files(&registry, "config", &[("README", "words"), ("values.yaml", &format!("end: -{word}"))]);
        push_folder(&s, &registry, version, word)
    };
    let tested = push("1.0.0", "tested");
    let values = json!([{"path": "values.yaml", "oci": source(&registry, json!({"tag": "config"}))}]);
    s.service(service(&registry, "Helm", json!({"semver": "1.x", "paths": ["chart"]})).with("/valuesFiles", values));
    s.define("Release", "web", json!({"version": "1", "pipelineRef": {"name": "lifecycle"}}));
    let release = s.project.wait("Release", "web", "dev", |own| {
        own.text("/status/phase") == "Waiting" && own.text("/status/reached") == "dev"
    });
    push("1.1.0", "untested");
    let run = s.run_in(&s.project, release.text("/status/run"));
    s.runner().does(&run, "Start", "prod");
    run.succeeds();
    assert_eq!(word(&prod), "tested-tested");

    let last = s.environment("last");
    s.stages(json!([stage("prod"), stage("last")]));
    s.reins("promote web --from prod --to last --yes").ends(0, &[&tested[7..19]]);
    assert_eq!(word(&last), "tested-tested");
    s.reins("history web").ends(0, &[&tested[7..14]]);
}
