//! Bounds the time and memory that templates take.

use std::cell::Cell;

use gotmpl::Value;

use crate::render::MAX_BYTES;
use crate::render::yaml::MAX_DEPTH;

/// In bytes read or built, with a flat charge for each step.
const FUEL: usize = 256 << 20;
pub const STEP: usize = 64;
pub const MAX_ITEMS: usize = 200_000;

pub struct Budget(Cell<usize>);

impl Budget {
    pub fn new() -> Self {
        Self(Cell::new(FUEL))
    }

    pub fn spend(&self, fuel: usize) -> Result<(), String> {
        let left = self.0.get().checked_sub(fuel);
        self.0.set(left.unwrap_or(0));
        left.map(drop).ok_or_else(|| "the templates take too much work; loop over less, or split the Service".into())
    }
}

/// Checks the length of a text, before it is built where that is possible.
pub fn check_bytes(bytes: usize) -> Result<(), String> {
    if bytes > MAX_BYTES { Err("the result is over the limit of 20 MiB; build less".into()) } else { Ok(()) }
}

pub fn check_items(items: usize) -> Result<(), String> {
    if items > MAX_ITEMS { Err("the result is over the limit of 200,000 items; build less".into()) } else { Ok(()) }
}

/// A value's size as if none of it were shared.
#[derive(Default, Clone, Copy)]
pub struct Weight {
    pub items: usize,
    pub bytes: usize,
    pub depth: usize,
}

impl Weight {
    /// Stops at the first limit, since shared structure can double with each step.
    pub fn of(value: &Value) -> Result<Self, String> {
        let mut weight = Self::default();
        weight.add(value, 0).map(|()| weight)
    }

    fn add(&mut self, value: &Value, depth: usize) -> Result<(), String> {
        self.items += 1;
        self.depth = self.depth.max(depth);
        if depth > MAX_DEPTH {
            return Err(format!("the result nests over {MAX_DEPTH} deep; flatten it"));
        }
        match value {
            Value::String(text) => self.bytes += text.len(),
            Value::List(items) => items.iter().try_for_each(|item| self.add(item, depth + 1))?,
            Value::Map(entries) => entries.iter().try_for_each(|(key, item)| {
                self.bytes += key.len();
                self.add(item, depth + 1)
            })?,
            _ => {}
        }
        check_items(self.items).and(check_bytes(self.bytes))
    }
}
