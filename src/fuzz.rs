//! What must hold of Reins's own parsers for any text. `make fuzz` searches for a text that breaks it.

use serde_json::{Value, json};

use crate::api::duration;
use crate::expr::{self, Entry, Evaluator, Redactor, Scope, input};
use crate::import::{self, Found};
use crate::render::{self, File, Located};

pub struct Target {
    pub name: &'static str,
    /// Panics if something does not hold.
    pub check: fn(&str),
    /// Texts to start from.
    pub seeds: fn() -> Vec<String>,
}

pub const TARGETS: [Target; 6] = [
    Target { name: "expression", check: expression, seeds: || lines(EXPRESSIONS) },
    Target { name: "duration", check: duration, seeds: || lines("500ms\n1m30s\n1d 2h\n520w") },
    Target { name: "input", check: input, seeds: || lines(INPUTS) },
    Target { name: "template", check: template, seeds: templates },
    Target { name: "yaml", check: yaml, seeds: || [VALUES, YAML].map(str::to_owned).into() },
    Target { name: "import", check: import, seeds: harness_files },
];

const EXPRESSIONS: &str = r#"a <+n * 2 + 1 - 3 / 2 % 5> \<+b> <+twice> <+circle>
<+text.split("-")[0].substring(1, 3).toUpperCase().toLowerCase().trim().length()>
<+n > 1 && !(text == 'a') || text =~ "v.*" ? group.key ?? 1.5 : group["<+n>"]>
<+text.replace("v", "é").replaceAll("(.)", "$1").contains("1")> <+text.startsWith("v") and text.endsWith("c")>
<+json.select("items[0].id", document)> <+json.object(document).items[0]> <+json.format(text)> <+n =~ [1, 3]>
<+configFile.getAsBase64("a")> <+secrets.getValue("a/b")> <+text.indexOf("c") != -1 ?: null> <+text =^ "v">"#;
const INPUTS: &str = r#"<+input>.default("a").allowedValues(a, "b,c")|b,c
<+input>.regex(v[0-9]+(\.[0-9])?).default(v1)|v2.0
<+input>|a: b"#;
const VALUES: &str = include_str!("render/template/testdata/values.yaml");
const YAML: &str =
    "a: &a {b: [1, 0644, 1e3, ~, 'x', \"\\u00e9\"]}\n<<: *a\nc: |-\n  d\n   e\nf: >\n  g\n---\n- !!str 1\n";

fn lines(text: &str) -> Vec<String> {
    text.lines().map(str::to_owned).collect()
}

fn templates() -> Vec<String> {
    let rows = include_str!("render/template/testdata/helm.tsv").lines();
    rows.filter_map(|row| Some(row.split_once('\t')?.0.to_owned())).collect()
}

fn harness_files() -> Vec<String> {
    let all = include_str!("import/tests/everything.yaml");
    all.split("\n---\n").chain([all]).map(str::to_owned).collect()
}

struct Names(Value);

impl Scope for Names {
    fn get(&self, path: &[&str]) -> Option<Entry<'_>> {
        Some(match path.iter().try_fold(&self.0, |node, key| node.get(key))? {
            Value::Object(entries) => Entry::UserGroup(entries.keys().cloned().collect()),
            value => Entry::Field(path.join("."), value.clone()),
        })
    }

    fn config_file(&self, name: &str, _: &Evaluator) -> expr::Result<Vec<u8>> {
        Ok(name.into())
    }
}

fn names() -> Names {
    Names(json!({
        "n": 3, "text": "v1.2-rc", "twice": "<+text + text>", "circle": "<+circle>", "group": {"3": true},
        "document": r#"{"items": [{"id": 7}]}"#, "json": {}, "secrets": {}, "configFile": {},
    }))
}

fn expression(text: &str) {
    let scope = names();
    let evaluator = || Evaluator::new(&scope, None);
    assert!(evaluator().value("field", text).is_err() || expr::check_syntax(text).is_ok());
    drop((evaluator().condition("field", text), evaluator().segments("field", text), evaluator().pieces(text)));
}

fn duration(text: &str) {
    if let Ok(length) = duration::parse(text) {
        assert_eq!(duration::parse(&duration::format(length)), Ok(length));
    }
}

/// A declaration, `|`, and a value.
fn input(text: &str) {
    let (declaration, value) = text.rsplit_once('|').unwrap_or((text, ""));
    if let Ok(Some(rule)) = input::declared(declaration) {
        let is_open = rule.allowed_values.is_none() && rule.regex.is_none();
        assert!(!(is_open && rule.check(value).is_ok() && value.contains(['\n', '<', '{', '"', '\'', '#'])));
        assert!(rule.check(value).is_err() || rule.check_default(value).is_ok());
        let filled = input::declared(&input::filled(declaration, value));
        assert_eq!(filled, Ok(Some(input::Rule { default: Some(value.to_owned()), filled: true, ..rule })));
    }
    let scope = Names(json!({input::ROOT: {value: "found"}}));
    assert_eq!(Evaluator::new(&scope, None).text("field", &input::reference(value)).as_deref(), Ok("found"));
}

fn template(text: &str) {
    let scope = names();
    let file = |path, text: &str| File::new(&Evaluator::new(&scope, None), path, text);
    let values = render::read_values(&file("values.yaml", VALUES)).unwrap_or_default();
    let manifest = file("a.yaml", &format!("apiVersion: v1\nkind: Thing\nmetadata: {{name: a}}\nspec: {text}"));
    // A panic is caught where the template runs, and becomes one of these messages.
    if let Err(expr::Error::Invalid(problem)) = render::render_manifests(&[manifest], &values, &Redactor::default()) {
        assert!(!problem.message.contains("rendering crashed") && !problem.message.contains(" panicked"), "{problem}");
    }
}

fn yaml(text: &str) {
    drop((Located::read_with_repeated_keys("f", text), render::read_documents("f", text)));
    let written = json!({"key": text, "list": [{text: 1}]});
    assert_eq!(render::read_documents("f", &import::to_text(std::slice::from_ref(&written))), Ok(vec![written]));
}

fn import(text: &str) {
    let mut found = Found::default();
    if found.add("f", text, true).is_ok() {
        let resources = import::import(&found, None).resources;
        let is_named =
            |resource: &Value| resource["metadata"]["name"].as_str().is_some_and(crate::api::names::is_object_name);
        assert!(resources.iter().all(is_named));
        assert_eq!(render::read_documents("f", &import::to_text(&resources)), Ok(resources));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};

    use super::*;

    #[test]
    fn all_holds_of_the_seeds() {
        for Target { name, check, seeds } in TARGETS {
            assert!(!seeds().is_empty(), "{name}");
            seeds().iter().for_each(|text| check(text));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(1500))]

        #[test]
        fn all_holds_of_seeds_that_are_spliced(target in select(Vec::from_iter(0..TARGETS.len())), cuts: [Index; 6]) {
            let seeds = (TARGETS[target].seeds)();
            let (one, other) = (cuts[0].get(&seeds), cuts[1].get(&seeds));
            let at = |text: &str, cut: &Index| text.floor_char_boundary(cut.index(text.len() + 1));
            let (start, end) = (at(other, &cuts[2]), at(other, &cuts[3]));
            let piece = &other[start.min(end)..start.max(end)];
            (TARGETS[target].check)(&[&one[..at(one, &cuts[4])], piece, &one[at(one, &cuts[5])..]].concat());
        }
    }
}
