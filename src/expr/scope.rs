//! What an evaluator reads from, and the forms of what it gives back.

use super::eval::{Entry, Scope};
use super::{Evaluator, Result};

/// A scope that adds names to another, and leaves the rest to it.
pub trait Overlay {
    fn base(&self) -> &dyn Scope;
    /// What is at `path`, if the overlay has a say in that.
    fn own(&self, path: &[&str]) -> Option<Entry<'_>>;
}

impl<T: Overlay> Scope for T {
    fn get(&self, path: &[&str]) -> Option<Entry<'_>> {
        self.own(path).or_else(|| self.base().get(path))
    }

    fn environment(&self) -> Option<&str> {
        self.base().environment()
    }

    fn config_file(&self, name: &str, evaluator: &Evaluator) -> Result<Vec<u8>> {
        self.base().config_file(name, evaluator)
    }
}
