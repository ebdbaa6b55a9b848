//! Reading and changing objects by JSON pointer.

use serde_json::Value;

pub trait Json: Sized {
    /// The value at `pointer`, or null.
    fn at(&self, pointer: &str) -> &Value;
    /// Sets the value at `pointer`, and makes the maps on the way.
    fn with(self, pointer: &str, value: impl Into<Value>) -> Self;
    fn without(self, pointer: &str) -> Self;

    /// The text at `pointer`, or "".
    fn text(&self, pointer: &str) -> &str {
        self.at(pointer).as_str().unwrap_or_default()
    }

    /// The list at `pointer`, or an empty one.
    fn items(&self, pointer: &str) -> &[Value] {
        self.at(pointer).as_array().map_or(&[], Vec::as_slice)
    }

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    /// The status condition of this type, or null.
    fn condition(&self, kind: &str) -> &Value {
        self.items("/status/conditions").iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
    }

    /// Whether the status condition of this type is true.
    fn is(&self, kind: &str) -> bool {
        self.condition(kind)["status"] == "True"
    }

    fn annotated(self, key: &str, value: &str) -> Self {
        self.with(&format!("/metadata/annotations/{}", key.replace('/', "~1")), value)
    }

    fn labeled(self, key: &str, value: &str) -> Self {
        self.with(&format!("/metadata/labels/{}", key.replace('/', "~1")), value)
    }
}

impl Json for Value {
    fn at(&self, pointer: &str) -> &Value {
        self.pointer(pointer).unwrap_or(&Value::Null)
    }

    fn with(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        let mut place = &mut self;
        for key in pointer.split('/').skip(1) {
            place = match place {
                Value::Array(items) => &mut items[key.parse::<usize>().expect("an index")],
                map => &mut map[key.replace("~1", "/")],
            };
        }
        *place = value.into();
        self
    }

    fn without(mut self, pointer: &str) -> Self {
        let (parent, key) = pointer.rsplit_once('/').expect("a pointer");
        let removed = self.pointer_mut(parent).and_then(Value::as_object_mut).and_then(|map| map.remove(key));
        assert!(removed.is_some(), "nothing at {pointer}");
        self
    }
}
