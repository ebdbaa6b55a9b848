//! Compares an object with a live one, field by field. The live one's `managedFields` say who wrote each field, and by
//! which keys the items of a list are told apart, so no schema is needed.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Object;

type Key = Map<String, Value>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Segment {
    Field(String),
    /// The item of a list that has these fields.
    Item(Key),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Path(Vec<Segment>);

/// An entry of `managedFields`.
#[derive(Debug, Clone, PartialEq)]
pub struct Manager {
    pub name: String,
    /// Whether it wrote through a subresource, such as `scale`.
    pub is_indirect: bool,
}

impl Manager {
    pub fn of(entry: &Value) -> Self {
        let name = entry["manager"].as_str().unwrap_or_default().to_owned();
        Self { name, is_indirect: entry["subresource"].is_string() }
    }
}

/// A field that differs.
#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    pub path: Path,
    pub wanted: Option<Value>,
    pub live: Option<Value>,
    pub managers: Vec<Manager>,
}

/// The one key of a built-in list that manifests leave out.
fn key_field<'a>(item: &'a Value, name: &str) -> Option<std::borrow::Cow<'a, Value>> {
    let default = || (name == "protocol").then(|| std::borrow::Cow::Owned(json!("TCP")));
    item.get(name).map(std::borrow::Cow::Borrowed).or_else(default)
}

pub(super) fn has_key(item: &Value, key: &Key) -> bool {
    key.iter().all(|(name, value)| key_field(item, name).as_deref() == Some(value))
}

impl Segment {
    fn position(&self, list: &Value) -> Option<usize> {
        let Self::Item(key) = self else { return None };
        list.as_array()?.iter().position(|item| has_key(item, key))
    }

    fn of<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        let child = if let Self::Field(name) = self { parent.get(name) } else { parent.get(self.position(parent)?) };
        child.filter(|value| !value.is_null())
    }
}

impl Path {
    pub fn of(fields: &[&str]) -> Self {
        Self(fields.iter().map(|name| Segment::Field((*name).to_owned())).collect())
    }

    pub fn starts_with(&self, start: &Self) -> bool {
        self.0.starts_with(&start.0)
    }

    /// Whether both are fields of one map, or items of one list.
    pub fn is_beside(&self, other: &Self) -> bool {
        self.0.split_last().map(|(_, way)| way) == other.0.split_last().map(|(_, way)| way)
    }

    /// The name of its last field, which is empty for an item of a list.
    pub fn name(&self) -> &str {
        if let Some(Segment::Field(name)) = self.0.last() { name } else { "" }
    }

    /// The names of its fields, without the keys of items.
    pub fn names(&self) -> Vec<&str> {
        self.0.iter().filter_map(|own| if let Segment::Field(name) = own { Some(&**name) } else { None }).collect()
    }

    pub fn get<'a>(&self, object: &'a Object) -> Option<&'a Value> {
        self.0.iter().try_fold(&object.0, |node, segment| segment.of(node))
    }

    /// Sets or removes the field. A new item goes to the end of its list.
    pub fn set(&self, object: &mut Object, value: Option<Value>) {
        self.put(object, value, usize::MAX);
    }

    /// Makes the field what it is in `source`. The order of a list can matter, as that of init containers does.
    pub fn copy(&self, source: &Object, object: &mut Object) {
        let position = self.0.split_last().and_then(|(last, way)| last.position(Self(way.to_vec()).get(source)?));
        self.put(object, self.get(source).cloned(), position.unwrap_or(usize::MAX));
    }

    fn put(&self, object: &mut Object, value: Option<Value>, position: usize) -> Option<()> {
        let (last, way) = self.0.split_last().filter(|_| value.is_some() || self.get(object).is_some())?;
        let mut node = &mut object.0;
        for segment in way {
            node = match (segment, segment.position(node)) {
                (Segment::Field(name), _) => {
                    or_empty(node, json!({})).as_object_mut()?.entry(name).or_insert(Value::Null)
                }
                (_, position) => node.get_mut(position?)?,
            };
        }
        match (last, last.position(node), value) {
            (Segment::Field(name), _, Some(value)) => {
                or_empty(node, json!({})).as_object_mut()?.insert(name.clone(), value);
            }
            (Segment::Field(name), _, None) => drop(node.as_object_mut()?.remove(name)),
            (_, Some(found), Some(value)) => *node.get_mut(found)? = value,
            (_, found, None) => drop(node.as_array_mut()?.remove(found?)),
            (_, None, Some(value)) => {
                let items = or_empty(node, json!([])).as_array_mut()?;
                items.insert(position.min(items.len()), value);
            }
        }
        Some(())
    }
}

fn or_empty(node: &mut Value, empty: Value) -> &mut Value {
    if node.is_null() {
        *node = empty;
    }
    node
}

impl fmt::Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let term = |(name, value): (&String, &Value)| format!("{name}={}", value.to_string().trim_matches('"'));
        self.0.iter().enumerate().try_for_each(|(index, segment)| match segment {
            Segment::Field(name) if name.contains(['.', '/']) => write!(formatter, "[{name}]"),
            Segment::Field(name) => write!(formatter, "{}{name}", if index == 0 { "" } else { "." }),
            Segment::Item(key) => write!(formatter, "[{}]", Vec::from_iter(key.iter().map(term)).join(",")),
        })
    }
}

/// Each manager that owns something at or below a field, with that part of its field set.
type Sets<'a> = Vec<(&'a Manager, &'a Key)>;

pub(super) fn item_keys(set: &Key) -> impl Iterator<Item = (Key, &Value)> {
    set.iter().filter_map(|(name, below)| Some((serde_json::from_str(name.strip_prefix("k:")?).ok()?, below)))
}

fn below<'a>(sets: &Sets<'a>, segment: &Segment) -> Sets<'a> {
    let child = |set: &'a Key| match segment {
        Segment::Field(name) => set.get(&format!("f:{name}")),
        Segment::Item(key) => item_keys(set).find(|(own, _)| has_key(&own.clone().into(), key)).map(|(_, set)| set),
    };
    sets.iter().filter_map(|(manager, set)| Some((*manager, child(set)?.as_object()?))).collect()
}

/// Whether the set has the field itself, and not only some of its parts.
fn owns_whole(set: &Key) -> bool {
    set.is_empty() || set.keys().any(|name| name == "." || name.starts_with("v:"))
}

struct Walk<'a> {
    counts_as_added: &'a dyn Fn(&Manager) -> bool,
    path: Path,
    found: Vec<Field>,
}

impl Walk<'_> {
    fn visit(&mut self, wanted: Option<&Value>, live: Option<&Value>, sets: &Sets) {
        if wanted == live {
            return;
        }
        let owners = || sets.iter().filter(|(_, set)| owns_whole(set)).map(|(manager, _)| (*manager).clone());
        let is_added = wanted.is_none()
            && owners().next().is_some()
            && sets.iter().all(|(manager, _)| (self.counts_as_added)(manager))
            && !matches!(self.path.name(), "labels" | "annotations" | "data" | "env");
        let is_lost_item = live.is_none() && matches!(self.path.0.last(), Some(Segment::Item(_)));
        match parts(wanted, live, sets).filter(|_| !is_added && !is_lost_item) {
            Some(parts) => {
                for segment in parts {
                    let (wanted, live) = (wanted.and_then(|own| segment.of(own)), live.and_then(|own| segment.of(own)));
                    if wanted != live {
                        let sets = below(sets, &segment);
                        self.path.0.push(segment);
                        self.visit(wanted, live, &sets);
                        self.path.0.pop();
                    }
                }
            }
            None if wanted.is_some() || is_added => {
                let (path, managers) = (self.path.clone(), owners().collect());
                self.found.push(Field { path, wanted: wanted.cloned(), live: live.cloned(), managers });
            }
            None => {}
        }
    }
}

/// The fields or items that either side has. `None` for what is compared as a whole.
fn parts(wanted: Option<&Value>, live: Option<&Value>, sets: &Sets) -> Option<Vec<Segment>> {
    let sides = || wanted.into_iter().chain(live);
    if sides().all(Value::is_object) {
        let has_parts = sets.iter().any(|(_, set)| set.keys().any(|name| name.starts_with("f:") || name == "."));
        let names = BTreeSet::from_iter(sides().filter_map(Value::as_object).flat_map(Map::keys));
        let is_granular = has_parts || sets.is_empty() && live.is_some();
        return is_granular.then(|| names.into_iter().cloned().map(Segment::Field).collect());
    }
    let (names, _) = sets.iter().find_map(|(_, set)| item_keys(set).next()).filter(|_| sides().all(Value::is_array))?;
    let mut keys = Vec::<Key>::new();
    for item in sides().flat_map(crate::api::items) {
        if keys.iter().all(|key| !has_key(item, key)) {
            let known = names.keys().filter_map(|name| Some((name.clone(), key_field(item, name)?.into_owned())));
            keys.push(known.collect());
        }
    }
    Some(keys.into_iter().map(Segment::Item).collect())
}

/// The fields that a manifest can set: all but the status, and of the metadata only labels and annotations.
pub fn sections(objects: [&Object; 2]) -> Vec<Vec<&str>> {
    let names = objects.into_iter().filter_map(|object| object.0.as_object()).flat_map(Map::keys).map(String::as_str);
    let content =
        BTreeSet::from_iter(names.filter(|name| !matches!(*name, "apiVersion" | "kind" | "metadata" | "status")));
    let metadata = [vec!["metadata", "labels"], vec!["metadata", "annotations"]];
    content.into_iter().map(|name| vec![name]).chain(metadata).collect()
}

/// The fields of `wanted` that `live` lacks or has otherwise, and those that only managers who `count` have added.
pub fn compare(wanted: &Object, live: &Object, count: &dyn Fn(&Manager) -> bool) -> Vec<Field> {
    let managers = Vec::from_iter(live.managed_fields().iter().map(Manager::of));
    let sets = managers.iter().zip(live.managed_fields());
    let sets: Sets = sets.filter_map(|(manager, entry)| Some((manager, entry["fieldsV1"].as_object()?))).collect();
    let mut walk = Walk { counts_as_added: count, path: Path::default(), found: Vec::new() };
    for path in sections([wanted, live]).iter().map(|names| Path::of(names)) {
        let sets = path.0.iter().fold(sets.clone(), |sets, segment| below(&sets, segment));
        let (wanted, live) = (path.get(wanted), path.get(live));
        walk.path = path;
        walk.visit(wanted, live, &sets);
    }
    walk.found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `fields` is the field set of the manager `person` below `spec`.
    fn live(spec: &str, fields: &str) -> Object {
        let entry = format!("{{manager: person, fieldsV1: {{'f:spec': {fields}}}}}");
        Object::from_yaml(&format!("{{metadata: {{managedFields: [{entry}]}}, spec: {spec}}}"))
    }

    fn paths(wanted: &str, live: &Object) -> Vec<String> {
        let found = compare(&Object::from_yaml(&format!("{{spec: {wanted}}}")), live, &|_| true);
        found.iter().map(|field| field.path.to_string()).collect()
    }

    #[test]
    fn items_are_matched_by_their_keys_and_defaults_are_no_difference() {
        let fields = r#"{'f:ports': {'k:{"port":53,"protocol":"UDP"}': {'f:name': {}}}}"#;
        let live = live("{type: A, ports: [{port: 53, protocol: UDP, name: x}, {port: 53, protocol: TCP}]}", fields);
        assert_eq!(paths("{ports: [{port: 53}, {port: 53, protocol: UDP, name: x}]}", &live), [""; 0]);
        assert_eq!(
            paths("{ports: [{port: 53, protocol: UDP, name: other}, {port: 80}]}", &live),
            ["spec.ports[port=53,protocol=UDP].name", "spec.ports[port=80,protocol=TCP]"]
        );
    }

    #[test]
    fn an_atomic_value_differs_as_a_whole_and_an_added_one_comes_whole() {
        let fields = "{'f:selector': {}, 'f:probe': {'.': {}, 'f:port': {}}, 'f:limits': {'f:a.b/c': {}}}";
        let live = live("{selector: {a: b, c: d}, probe: {port: 1}, limits: {a.b/c: 1, default: 2}}", fields);
        assert_eq!(paths("{selector: {a: b}}", &live), ["spec.limits[a.b/c]", "spec.probe", "spec.selector"]);
    }

    #[test]
    fn copying_the_fields_that_differ_restores_the_order_of_a_list() {
        let wanted = Object::from_yaml("{spec: {env: [{name: a}, {name: b}], deep: {er: 1}}}");
        let fields = r#"{'f:env': {'k:{"name":"b"}': {'.': {}}, 'k:{"name":"c"}': {'.': {}}}}"#;
        let mut live = live("{env: [{name: b}, {name: c}]}", fields);
        compare(&wanted, &live.clone(), &|_| true).iter().for_each(|field| field.path.copy(&wanted, &mut live));
        assert_eq!(live.raw_spec(), wanted.raw_spec());
    }
}
