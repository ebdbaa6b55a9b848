//! The files that a source has.

use std::collections::BTreeMap;

use crate::plan::Contents;

/// All the paths in a source. One that cannot be read, such as a link that leads out, comes with the reason.
pub type Listing = BTreeMap<String, Option<String>>;

/// The entry at or above `path` that cannot be read, such as a submodule that is yet to be fetched.
pub fn obstacle<'a>(listing: &'a Listing, path: &str) -> Option<&'a String> {
    let above = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
    above.filter_map(|own| listing.get_key_value(own)).find(|(_, fault)| fault.is_some()).map(|(own, _)| own)
}

pub fn listing_of(contents: &Contents) -> Listing {
    contents.paths().map(|path| (path.clone(), None)).collect()
}
