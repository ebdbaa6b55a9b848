//! YAML as kubectl reads it and as Helm writes it.

mod emit;
mod key_order;
mod scalar;
#[cfg(test)]
mod tests;
mod tree;

pub use emit::to_yaml;
pub use scalar::{float_text, resolve};
pub use tree::{Content, Node, parse};

use super::{MAX_BYTES, TOO_LARGE};
use crate::expr::Error;

pub const MAX_DEPTH: usize = 100;
/// Small nodes take far more memory than text, and an alias multiplies them.
const MAX_NODES: usize = 2_000_000;

/// Gives `path:line` for a line of the text that was parsed.
pub type Place<'a> = &'a dyn Fn(usize) -> String;

#[derive(Debug)]
pub struct Fault {
    pub line: usize,
    pub message: String,
}

impl Fault {
    pub fn placed(self, place: Place) -> Error {
        Error::unplaced(self.message).at(&place(self.line))
    }
}

/// What is left of the size that a release may have.
pub struct Allowance {
    nodes: usize,
    bytes: usize,
    last_key_wins: bool,
}

impl Allowance {
    pub fn new() -> Self {
        Self { nodes: MAX_NODES, bytes: MAX_BYTES, last_key_wins: false }
    }

    /// For a chart: Helm lets a key appear twice, and its user often cannot edit it.
    pub fn tolerant() -> Self {
        Self { last_key_wins: true, ..Self::new() }
    }

    /// Roughly the memory that was paid for.
    pub fn used(&self) -> usize {
        (MAX_NODES - self.nodes) * size_of::<Node>() + MAX_BYTES - self.bytes
    }

    /// Pays for one node that holds so much text.
    pub fn spend(&mut self, bytes: usize) -> Result<(), &'static str> {
        const TOO_MANY: &str = "the YAML is over the limit of 2 million keys and values; use fewer aliases or split it";
        self.nodes = self.nodes.checked_sub(1).ok_or(TOO_MANY)?;
        self.bytes = self.bytes.checked_sub(bytes).ok_or(TOO_LARGE)?;
        Ok(())
    }
}
