//! Puts what an inspection has found into words.

use crate::api;
use crate::api::drift::Difference;
use crate::expr::Redactor;
use crate::target::{Drifted, Inspection};
use crate::workload::fields::Field;
use crate::workload::masked;

#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// They may have no right at the target.
    Viewers,
    /// The person whose own credential has read the objects.
    Reader,
}

/// A difference, and where it is from. A deleted object has no field.
pub struct Entry<'a> {
    pub object: &'a Drifted,
    pub field: Option<&'a Field>,
    pub shown: Difference,
}

/// Those of one object are next to each other. `namespace` is the infrastructure's.
pub fn entries<'a>(
    inspection: &'a Inspection,
    namespace: &str,
    redactor: &Redactor,
    audience: Audience,
) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    for object in &inspection.drifted {
        let id = object.wanted.id();
        let whole = Difference {
            object: redactor.redact(&id.to_string()),
            namespace: if id.namespace == namespace { String::new() } else { id.namespace.clone() },
            ..Difference::default()
        };
        if object.live.is_none() {
            entries.push(Entry { object, field: None, shown: whole.clone() });
        }
        for field in &object.fields {
            let mut values = masked::values(&id, field, redactor);
            let is_readable = values.iter().flatten().any(|value| value != masked::HIDDEN);
            let withheld = audience == Audience::Viewers && is_readable && masked::has_free_text(field);
            if withheld {
                values.iter_mut().flatten().for_each(|value| masked::HIDDEN.clone_into(value));
            }
            let [deployed, live] = values;
            let manager = field.managers.first().map(|manager| manager.name.clone()).unwrap_or_default();
            let path = api::shorten(&redactor.redact(&field.path.to_string()), 300);
            let shown = Difference { field: path, deployed, live, withheld, manager, ..whole.clone() };
            entries.push(Entry { object, field: Some(field), shown });
        }
    }
    entries
}
