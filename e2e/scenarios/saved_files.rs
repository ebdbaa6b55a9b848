//! Files as people save them.

use crate::support::*;

const TEXT: &str = "Grüße, 世界\n---\nend\n";

fn plain(name: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  text: |\n    Grüße, 世界\n    ---\n    end\n  from: values\n"
    )
}

#[test]
fn every_way_of_saving_a_manifest_gives_the_same_object() {
    let s = Scenario::new();
    let data = json!({"text": TEXT, "from": "values"});
    let anchors = format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: anchors\n  labels: &shared {{from: values}}\ndata:\n  <<: *shared\n  text: {}\n",
        data["text"]
    );
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [config_map("list", data.clone())]});
    let files = json!({
        "crlf.yaml": plain("crlf").replace('\n', "\r\n"),
        "bom.yaml": format!("\u{feff}{}", plain("bom")),
        "fenced.yaml": format!("---\n{}---\n", plain("fenced")),
        "gaps.yaml": format!("# only a comment\n---\n---\n{}---\n# another\n", plain("gaps")),
        "unended.yaml": plain("unended").trim_end(),
        "short.yml": plain("short"),
        "json.json": format!("{:#}", config_map("json", data.clone())),
        "list.yaml": format!("{list:#}"),
        "anchors.yaml": anchors,
        "templated.yaml": plain("templated").replace("from: values", "from: {{ .Values.from }}"),
        "values.yaml": "\u{feff}---\r\nbase: &base {from: values}\r\n<<: *base",
        "README.md": "# Not a manifest: {{ nor a template",
    });
    s.service(json!({"manifests": {"inline": files}}));

    s.start().succeeds();
    let names = ["anchors", "bom", "crlf", "fenced", "gaps", "json", "list", "short", "templated", "unended"];
    assert_eq!(s.target.inventory(), names.map(|name| format!("ConfigMap/{name}")));
    for name in names {
        assert_eq!(s.target.get("ConfigMap", name)["data"], data, "{name}");
    }
}

#[test]
fn bare_scalars_are_read_as_kubectl_reads_them() {
    let s = Scenario::new();
    let deployment = mounting(idle("1"), "page").labeled("build", "NUMBER").annotated("checked", "BOOLEAN");
    let deployment = in_pod(deployment, "/volumes/0/configMap/defaultMode", "MODE");
    let file = format!("# YAML in flow style\n{:#}", in_container(deployment, "/env/0/value", "NUMBER"));
    let file = file.replace(r#""MODE""#, "0644").replace(r#""NUMBER""#, "42").replace(r#""BOOLEAN""#, "true");
    s.service(json!({"manifests": {"inline": {"web.yaml": file}}}));

    s.start().succeeds();
    let live = s.target.get("Deployment", "web");
    assert_eq!(live.at("/spec/template/spec/volumes/0/configMap/defaultMode"), 0o644);
    assert_eq!(live["metadata"]["labels"]["build"], "42");
    assert_eq!(live["metadata"]["annotations"]["checked"], "true");
    assert_eq!(container(&live)["env"][0]["value"], "42");
}

#[test]
fn tabs_and_duplicate_keys_are_named_by_file_and_line() {
    let s = Scenario::new();
    let line_7 = regex::Regex::new(r"(:|line )7\b").unwrap();
    for (file, last) in [("tabs.yaml", "\tb: two\n"), ("twice.yaml", "  a: two\n")] {
        let text = format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: wrong\ndata:\n  a: \"one\"\n{last}");
        s.service(json!({"manifests": {"inline": {file: text, "good.yaml": plain("good")}}}));
        let run = s.start().says("Failed", &[file]);
        assert!(line_7.is_match(run.text("/status/message")), "no line in: {}", run["status"]["message"]);
    }
    s.target.assert_empty();
}
