//! Generates `docs/reference/api/` from the CRDs, and checks it. `make docs` rewrites the pages.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use crate::api::items;

const NOTICE: &str = "<!-- Generated from the doc comments in src/api by `make docs`. -->";

/// A type of object that has a table. Every other field of that type links to it.
struct Table {
    kind: String,
    path: String,
    fields: Map<String, Value>,
}

/// Writes the pages one after another. A type gets its table on the first page that has it.
#[derive(Default)]
struct Writer {
    tables: Vec<Table>,
    /// The paths and schemas of the current page's tables that are still to be written.
    queue: VecDeque<(String, Value)>,
}

/// An object's fields, in a form that is equal wherever the type is used. A Template leaves out the rules.
fn shape(schema: &Value) -> Map<String, Value> {
    fn strip(schema: &mut Value) {
        super::children(schema).into_iter().for_each(strip);
        schema.as_object_mut().unwrap().retain(|key, _| key != "x-kubernetes-validations" && key != "allOf");
    }
    let mut schema = schema.clone();
    strip(&mut schema);
    schema["properties"].as_object().cloned().unwrap_or_default()
}

/// Markdown would take `<+input>` and `<name>-canary` for HTML, and `|` for the end of a cell.
fn markdown(text: &str) -> String {
    static CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"<[^<>]+>[\w<>-]*|\["\*"\]"#).unwrap());
    CODE.replace_all(text, "`$0`").replace('|', r"\|").replace('\n', " ")
}

fn rules(schema: &Value) -> impl Iterator<Item = String> {
    items(&schema["x-kubernetes-validations"]).iter().map(|rule| markdown(rule["message"].as_str().unwrap()))
}

fn is_duration(schema: &Value) -> bool {
    rules(schema).any(|message| message.starts_with("write a duration"))
}

/// What the schema says of a value beyond its type, as sentences.
fn constraints(schema: &Value) -> Vec<String> {
    let mut all = Vec::new();
    if let Some(choices) = schema["enum"].as_array() {
        let choices = Vec::from_iter(choices.iter().map(|choice| format!("`{}`", choice.as_str().unwrap())));
        all.push(format!("One of {}.", choices.join(", ")));
    }
    if let Some(default) = schema["default"].as_str().filter(|default| !default.is_empty()) {
        all.push(format!("The default is `{default}`."));
    }
    for (least, most, unit) in [
        ("minItems", "maxItems", " items"),
        ("minProperties", "maxProperties", " entries"),
        ("minimum", "maximum", ""),
        ("", "maxLength", " characters"),
    ] {
        match (schema[least].as_f64().filter(|least| *least > 0.0), schema[most].as_f64()) {
            _ if is_duration(schema) => {}
            (Some(least), Some(most)) => all.push(format!("From {least} to {most}{unit}.")),
            (None, Some(most)) => all.push(format!("At most {most}{unit}.")),
            (Some(least), None) => all.push(format!("At least {least}{unit}.")),
            (None, None) => {}
        }
    }
    if schema["items"]["enum"].is_array() {
        all.extend(constraints(&schema["items"]).iter().map(|text| text.replacen("One of", "Each is one of", 1)));
    }
    all
}

impl Writer {
    /// Links to the table of this object, and queues that table if there is none yet.
    fn link(&mut self, kind: &str, path: &str, schema: &Value) -> String {
        let fields = shape(schema);
        let link = |table: &Table| {
            let page = if table.kind == kind { String::new() } else { format!("{}.md", table.kind.to_lowercase()) };
            format!("[object]({page}#{})", table.path.to_lowercase().replace(['.', '[', ']', '*'], ""))
        };
        // A Template's stage is a Pipeline's without its name.
        let lacks_only_name = |table: &&Table| table.fields.iter().filter(|(name, _)| *name != "name").eq(&fields);
        if let Some(table) = self.tables.iter().find(|table| table.fields == fields) {
            return link(table);
        }
        if let Some(table) = self.tables.iter().find(lacks_only_name) {
            return format!("{} without `name`", link(table));
        }
        let table = Table { kind: kind.into(), path: path.into(), fields };
        let text = link(&table);
        self.tables.push(table);
        self.queue.push_back((path.into(), schema.clone()));
        text
    }

    fn type_of(&mut self, kind: &str, path: &str, schema: &Value) -> String {
        let is_free = schema["x-kubernetes-preserve-unknown-fields"] == true;
        let fields = Vec::from_iter(schema["properties"].as_object().into_iter().flat_map(Map::keys));
        match schema["type"].as_str() {
            Some("array") => format!("list of {}", self.type_of(kind, &format!("{path}[]"), &schema["items"])),
            Some("object") if schema["additionalProperties"].is_object() => {
                format!("map of {}", self.type_of(kind, &format!("{path}.*"), &schema["additionalProperties"]))
            }
            Some("object") if is_free => "any object".into(),
            Some("object") if fields.is_empty() => "`{}`".into(),
            Some("object") if fields == ["name"] => "reference".into(),
            Some("object") => self.link(kind, path, schema),
            Some("string") if is_duration(schema) => "duration".into(),
            Some("string") if schema["format"] == "date-time" => "time".into(),
            Some(other) => other.into(),
            None if is_free => "any".into(),
            None if schema["pattern"].is_string() => "integer or expression".into(),
            None => "integer or string".into(),
        }
    }

    fn table(&mut self, kind: &str, path: &str, schema: &Value) -> String {
        let is_required = |name: &str| items(&schema["required"]).iter().any(|required| required == name);
        let mut fields = Vec::from_iter(schema["properties"].as_object().unwrap());
        fields.sort_by_key(|(name, _)| (!is_required(name), *name));
        let about = markdown(schema["description"].as_str().unwrap_or_default());
        let mut text = format!("\n## `{path}`\n\n{about}\n\n| Field | Type | Description |\n|---|---|---|\n");
        // A table is named after the first field that has its type, which should not be `rollbackSteps`.
        if let Some(steps) = schema["properties"].get("steps") {
            self.type_of(kind, &format!("{path}.steps"), steps);
        }
        let mut checks = Vec::from_iter(rules(schema));
        for (name, field) in fields {
            let shown = if is_required(name) { format!("**`{name}`**") } else { format!("`{name}`") };
            let type_ = self.type_of(kind, &format!("{path}.{name}"), field);
            let about = [vec![markdown(field["description"].as_str().unwrap())], constraints(field)].concat();
            text += &format!("| {shown} | {type_} | {} |\n", about.join(" "));
            if field["type"] != "object" && !is_duration(field) {
                checks.extend(rules(field).map(|message| format!("`{name}`: {message}")));
            }
        }
        if !checks.is_empty() {
            text += &format!(
                "\nThe API server also enforces rules here, and refuses a resource with these messages:\n\n- {}\n",
                checks.join("\n- ")
            );
        }
        text.replace("\n\n\n\n", "\n\n")
    }

    fn page(&mut self, crd: &Value) -> String {
        let (names, version) = (&crd["spec"]["names"], &crd["spec"]["versions"][0]);
        let schema = &version["schema"]["openAPIV3Schema"];
        let [kind, short, group, version, about] =
            [&names["kind"], &names["shortNames"][0], &crd["spec"]["group"], &version["name"], &schema["description"]]
                .map(|text| text.as_str().unwrap());
        let mut text = format!(
            "{NOTICE}\n\n# {kind}\n\n{about} Its `apiVersion` is `{group}/{version}`, and its short name is `{short}`.\n\n\
             **Bold** fields are required. [Resources](../resources.md#types) explains the types.\n"
        );
        for part in ["spec", "status"].into_iter().filter(|part| schema["properties"][part].is_object()) {
            let link = self.link(kind, part, &schema["properties"][part]);
            if self.queue.is_empty() {
                text += &format!("\n## `{part}`\n\nIt has the fields of {}.\n", link.replace("object", "this object"));
            }
            while let Some((path, schema)) = self.queue.pop_front() {
                text += &self.table(kind, &path, &schema);
            }
        }
        text
    }
}

/// Each page by the name of its file.
fn pages() -> BTreeMap<String, String> {
    let mut writer = Writer::default();
    let file = |crd: &Value| format!("{}.md", crd["spec"]["names"]["kind"].as_str().unwrap().to_lowercase());
    super::all().iter().map(|crd| (file(crd), writer.page(crd))).collect()
}

#[test]
fn the_pages_of_the_kinds_are_current() {
    let (folder, pages) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/reference/api"), pages());
    for (name, text) in &pages {
        if std::env::var_os("UPDATE_DOCS").is_some() {
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join(name), text).unwrap();
        }
        let is_current = fs::read_to_string(folder.join(name)).is_ok_and(|stored| stored == *text);
        assert!(is_current, "docs/reference/api/{name} is stale; run `make crds`");
    }
    for name in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()) {
        assert!(pages.contains_key(&name), "docs/reference/api/{name} describes no kind; delete it");
    }
}

#[test]
fn every_field_is_described_and_a_shared_type_only_once() {
    fn check(schema: &mut Value, text: &str) {
        let fields = schema["properties"].as_object().cloned().unwrap_or_default();
        for (name, field) in fields.iter().filter(|_| !fields.keys().eq(["name"])) {
            assert!(text.contains(&markdown(field["description"].as_str().unwrap())), "{name} is on no page");
        }
        super::children(schema).into_iter().for_each(|child| check(child, text));
    }
    let text = String::from_iter(pages().into_values());
    for mut crd in super::all() {
        let parts = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
        check(&mut parts["spec"], &text);
        check(&mut parts["status"], &text);
    }
    for field in ["`canaryDeploy`", "`useFromStage`", "**`chart`**", "**`lastTransitionTime`**"] {
        assert_eq!(text.matches(&format!("\n| {field} |")).count(), 1, "{field}");
    }
    assert_eq!(text.matches("\n| **`path`** | string | The file's path").count(), 1);
}
