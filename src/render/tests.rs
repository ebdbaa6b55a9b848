use serde_json::{Value, json};

use super::*;
use crate::expr::{Error, Piece, Redactor};

const HEAD: &str = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n";

/// In these files an expression is its own value, as in `<+text>`, or `<+later>` or `<+wrong>`.
pub fn file(path: &str, text: &str) -> File {
    let mut parts = text.split("<+");
    let mut pieces = vec![Piece::Text(parts.next().unwrap().into())];
    for part in parts {
        let (expression, rest) = part.split_once('>').unwrap();
        let outcome = match expression {
            "later" => Err(Error::Later),
            "wrong" => Err(Error::unplaced("it is wrong")),
            text => Ok(text.into()),
        };
        pieces.extend([Piece::Value(outcome), Piece::Text(rest.into())]);
    }
    File { path: path.into(), pieces }
}

fn render(files: &[(&str, &str)]) -> Result<Vec<Document>, Error> {
    let files: Vec<_> = files.iter().map(|(path, text)| file(path, text)).collect();
    render_manifests(&files, json!({"lines": "a: 1\nb: 2"}).as_object().unwrap(), &Redactor::default())
}

fn objects(path: &str, text: &str) -> Vec<Value> {
    render(&[(path, text)]).unwrap().into_iter().map(|document| document.object).collect()
}

fn spec(text: &str) -> Value {
    objects("m.yaml", &format!("{HEAD}spec: {text}"))[0]["spec"].take()
}

#[track_caller]
fn assert_fails(text: &str, part: &str) {
    let message = render(&[("m.yaml", text)]).unwrap_err().into_problem("").to_string();
    assert!(message.contains(part), "{message}");
}

#[test]
fn a_file_gives_the_same_however_it_was_saved() {
    let plain = format!("{HEAD}text: |\n  Größe 日本\n  ---\n  end\nmode: 0644\nlast: |\n  line\n");
    let expected = json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"},
        "text": "Größe 日本\n---\nend\n", "mode": 420, "last": "line\n"});
    for (path, text) in [
        ("m.yaml", plain.clone()),
        ("m.YML", plain.replace('\n', "\r\n")),
        ("m.yaml", format!("\u{feff}{plain}")),
        ("m.yaml", format!("---\n# note\n---\n\n---\n{plain}---\n")),
        ("m.yaml", plain.trim_end().into()),
        ("m.yaml", plain.replace("{name: a}", "{<<: [&n {name: a}, *n]}")),
        ("m.json", format!("{expected:#}")),
    ] {
        assert_eq!(objects(path, &text), std::slice::from_ref(&expected), "{text}");
        assert_eq!(Value::from(read_values(&file(path, &text)).unwrap()), expected, "{text}");
    }
}

#[test]
fn lists_are_flattened_and_each_object_has_its_place() {
    let item = "{apiVersion: v1, kind: AllowList, metadata: {name: a}, items: []}";
    let text = format!("kind: List\nitems:\n- {item}\n- kind: List\n  items:\n  - {item}\n- {{kind: List, items: }}");
    let places: Vec<_> =
        render(&[("m.yaml", &text)]).unwrap().into_iter().map(|document| document.field_path).collect();
    assert_eq!(places, ["m.yaml:3", "m.yaml:6"]);
}

#[test]
fn files_that_are_not_manifests_are_passed_over() {
    let skipped = format!("# harness.io/skip-file-for-deploy\r\n{HEAD}{{{{ broken");
    let files = [
        ("README.md", HEAD),
        ("_part.yaml", HEAD),
        ("job.yaml", &skipped),
        ("prod-values.yaml", "kind: {{ broken"),
        ("ci.yaml", "token: ${{ secrets.TOKEN }}"),
        ("settings.json", "{\"a\": {\"kind\": <+wrong>}}"),
    ];
    assert_eq!(render(&files), Ok(vec![]));
    assert_eq!(objects("values-map.yaml", HEAD).len(), 1);
    assert_eq!(objects("values-map.json", &format!("{:#}", objects("m.yaml", HEAD)[0])).len(), 1);
}

#[test]
fn definitions_are_shared_by_all_files() {
    let helpers = format!("{{{{ define \"thing\" }}}}{HEAD}{{{{ end }}}}{HEAD}");
    assert_eq!(render(&[("a.yaml", "{{ include \"thing\" . }}"), ("z.tpl", &helpers)]).unwrap().len(), 1);
}

#[test]
fn an_object_needs_its_identity() {
    assert_fails(&format!("{HEAD}---\nkind: A\nmetadata: {{name: a}}"), "m.yaml:5: the object has no apiVersion");
    assert_fails("apiVersion: v1\nkind: A\n", "no metadata.name");
    assert_fails(&HEAD.replace("name: a", "name: 12"), "metadata.name must be text");
    assert_fails(&format!("{HEAD}---\nwords"), "not a map");
    assert_fails("- {apiVersion: v1, kind: A, metadata: {name: a}}", "not a map");
}

#[test]
fn yaml_errors_have_the_source_line() {
    let start = format!("{{{{/* one\ntwo */ -}}}}\n\n{HEAD}{{{{ .Values.lines }}}}\n{{{{- if true }}}}\n");
    assert_fails(&format!("{start}c: 1\nc: 2\n{{{{- end }}}}"), "m.yaml:10: the key c");
    assert_fails(&format!("b: 0\n{}{{{{ end }}}}", start.replace("-}}", "}}")), "m.yaml:8: the key b");
    assert_fails(&format!("{{{{ if true -}}}}\n\n\nc: 1\nc: 2\n{HEAD}{{{{ end }}}}"), "m.yaml:5: the key c");
}

#[test]
fn fields_that_hold_only_text_keep_their_source_text() {
    let pod = "{nodeSelector: {a: X}, containers: [{env: [{value: X}]}]}";
    for (api_version, kind, body) in [
        ("v1", "ConfigMap", "data: {a: X}".to_owned()),
        ("v1", "Secret", "stringData: {a: X}".into()),
        ("v1", "Service", "spec: {selector: {a: X}}".into()),
        ("v1", "Pod", format!("spec: {pod}")),
        ("apps/v1", "Deployment", "spec: {selector: {matchLabels: {a: X}}}".into()),
        ("example.com/v1", "App", format!("spec: {{template: {{metadata: {{labels: {{a: X}}}}, spec: {pod} }} }}")),
    ] {
        let text =
            format!("apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: a, annotations: {{a: X}}}}\n{body}");
        for (bare, quoted) in [("1.10", "'1.10'"), ("yes", "'yes'"), ("<+7>", "'7'")] {
            assert_eq!(objects("m.yaml", &text.replace('X', bare)), objects("m.yaml", &text.replace('X', quoted)));
        }
    }
    let custom = HEAD.replace("v1", "example.com/v1") + "spec: {selector: {a: 1}, nodeSelector: {a: 1}}";
    assert_eq!(objects("m.yaml", &custom)[0]["spec"], json!({"selector": {"a": 1}, "nodeSelector": {"a": 1}}));
}

#[test]
fn a_whole_expression_is_a_number_or_boolean_only_if_exactly_one() {
    let actual = spec("[<+3>, <+-3>, <+true>, <+007>, <+1.10>, <+yes>, '<+3>', <+1><+2>, {<+k>: v}]");
    assert_eq!(actual, json!([3, -3, true, "007", "1.10", "yes", "3", "12", {"k": "v"}]));
}

#[test]
fn an_expressions_value_is_never_syntax() {
    let value = "\"]\n---\n{{ fail 1 }} # x";
    assert_eq!(spec(&format!("[<+{value}>, {{{{ \"<+{value}>\" }}}}]")), json!([value, value]));
    let included =
        format!("{{{{ define \"a\" }}}}a: <+{value}>{{{{ end }}}}{{{{ include \"a\" . | trim | nindent 2 }}}}");
    assert_eq!(spec(&included), json!({"a": value}));
}

#[test]
fn functions_and_tests_see_an_expressions_value() {
    assert_eq!(
        spec("[{{ upper \"<+a>\" }}, {{ add <+2> 1 }}, {{ if \"<+>\" }}a{{ else }}b{{ end }}]"),
        json!(["A", 3, "b"])
    );
    assert_eq!(spec("{{ define \"a\" }}<+hi>{{ end }}{{ include \"a\" . | b64enc }}"), "aGk=");
}

#[test]
fn an_expressions_error_counts_only_where_it_is_used() {
    assert_eq!(spec("1 # <+wrong>\n{{ if false }}a: <+wrong>{{ end }}"), 1);
    assert_fails(&format!("{HEAD}a: <+later>\nb: |\n  <+later>\n  <+wrong>"), "m.yaml:7: it is wrong");
    assert_eq!(render(&[("m.yaml", &format!("{HEAD}a: <+later>"))]), Err(Error::Later));
    let files = [("a.yaml", "kind: {{ upper <+later> }}"), ("b.yaml", "kind: A")];
    assert!(matches!(render(&files), Err(Error::Invalid(_))));
    assert_fails(&format!("{HEAD}a: 1\n<+a>: 2"), "the key <+...> appear twice");
}

#[test]
fn text_made_from_a_secret_is_masked_too() {
    let redactor = Redactor::default();
    redactor.add("hunter-two");
    let values = json!({"secret": "hunter-two", "open": "plain"});
    let run = |text: &str| render_manifests(&[file("m.yaml", text)], values.as_object().unwrap(), &redactor);
    run(&format!("{HEAD}a: {{{{ upper .Values.secret }}}} {{{{ upper .Values.open }}}}")).unwrap();
    assert_eq!(redactor.redact("HUNTER-TWO PLAIN"), "*** PLAIN");
    assert_eq!(run("{{ fail .Values.secret }}").unwrap_err().into_problem("").message, "***");
}

#[test]
fn a_release_has_limits() {
    assert_eq!(objects("m.yaml", &format!("{{{{ range 2000 }}}}{HEAD}---\n{{{{ end }}}}")).len(), 2000);
    assert_fails(&format!("{{{{ range 2001 }}}}{HEAD}---\n{{{{ end }}}}"), "2,000 objects");
    assert_fails(&format!("{{{{ range 2002 }}}}{HEAD}---\n{{{{ end }}}}[never parsed"), "2,000 objects");
    assert_fails(&format!("{HEAD}a: &a <+{}>\nb: [{}]", "a".repeat(1 << 20), "*a,".repeat(20)), "20 MiB");
}

#[test]
fn values_merge_maps_deeply_and_lists_whole() {
    let values = read_values(&file("v.yaml", "a: {b: 1, c: [1, 2]}\n---\na: {c: [3], d: '{{ x }}'}")).unwrap();
    assert_eq!(Value::from(values), json!({"a": {"b": 1, "c": [3], "d": "{{ x }}"}}));
    assert!(read_values(&file("v.yaml", "")).unwrap().is_empty());
}
