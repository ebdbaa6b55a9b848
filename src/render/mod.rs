//! Files and values to objects.

mod files;
mod objects;
mod release;
mod template;
#[cfg(test)]
mod tests;
mod tokens;
mod yaml;

pub use files::{Document, File, merge_values, read_values, render_manifests};
pub use release::{check_plan, check_source, recall_secrets, render_stage};
#[cfg(test)]
pub use yaml::to_yaml;

/// The most that one release may render to.
const MAX_BYTES: usize = 20 << 20;
const MAX_OBJECTS: usize = 2000;
const TOO_LARGE: &str = "the release is over the limit of 20 MiB; split it into several Services";
