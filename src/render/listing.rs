//! The files that a source has.

use std::collections::BTreeMap;

use crate::plan::Contents;

/// All the paths in a source. One that cannot be read, such as a link that leads out, comes with the reason.
pub type Listing = BTreeMap<String, Option<String>>;

pub fn listing_of(contents: &Contents) -> Listing {
    contents.paths().map(|path| (path.clone(), None)).collect()
}
