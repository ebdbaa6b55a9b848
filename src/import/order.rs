//! A flat list that keeps the order of nested ones.

use std::collections::BTreeSet;

use serde_json::Value;

use super::document::Field;
use super::names;
use crate::expr::input::DECLARATION;

const LIMIT: usize = 100;

/// The positions of the entries that the next one waits for.
pub type After = BTreeSet<usize>;

/// Adds an item that waits for these, and returns what the next one waits for.
type Add<'f, 'a> = dyn FnMut(&mut List, &Field<'a>, &After) -> After + 'f;

#[derive(Default)]
pub struct List {
    pub entries: Vec<Value>,
    /// For each entry, all that it waits for, however indirectly.
    waits: Vec<After>,
}

impl List {
    /// `name`, unless an earlier entry has it.
    pub fn free_name(&self, name: &str, origin: &Field) -> String {
        let free = names::unused(name, '_', |name| self.entries.iter().any(|entry| entry["name"] == name));
        // Expressions and input sets name it.
        let may_be_meant = |text: String| text.contains(&format!(".{}.", origin.get("identifier").peek()));
        let has_inputs = || origin.value.to_string().contains(DECLARATION);
        if free != name && (may_be_meant(origin.entity().value.to_string()) || has_inputs()) {
            origin.note(format!("an earlier one is named {name}, so this is {free}; check what refers to them"));
        }
        free
    }

    pub fn all(&self) -> After {
        (0..self.entries.len()).collect()
    }

    /// Adds an entry with the plainest fields that make it wait for `after`. Returns what one after it waits for.
    pub fn push(&mut self, mut entry: Value, after: &After, origin: &Field) -> After {
        if self.entries.len() == LIMIT {
            origin.note(format!("it is past the limit of {LIMIT} in one list, and is left out; split the list"));
            return after.clone();
        }
        let waits: After = after.iter().flat_map(|index| self.waits[*index].iter().chain([index])).copied().collect();
        if self.waits.last() == Some(&waits) {
            entry["parallel"] = true.into();
        } else if waits.len() < self.entries.len() {
            entry["dependsOn"] = after.iter().map(|index| self.entries[*index]["name"].clone()).collect();
        }
        self.entries.push(entry);
        self.waits.push(waits);
        [self.entries.len() - 1].into()
    }

    /// Walks a list whose items may be `parallel` lists, and has `add` add each other item.
    pub fn walk<'a>(&mut self, items: &Field<'a>, after: &After, add: &mut Add<'_, 'a>) -> After {
        items.items().iter().fold(after.clone(), |after, item| self.add_item(item, &after, add))
    }

    fn add_item<'a>(&mut self, item: &Field<'a>, after: &After, add: &mut Add<'_, 'a>) -> After {
        match item.get("parallel").items().as_slice() {
            branches @ [_, ..] if item.value["parallel"].is_array() => {
                branches.iter().flat_map(|branch| self.add_item(branch, after, add)).collect()
            }
            _ => add(self, item, after),
        }
    }
}
