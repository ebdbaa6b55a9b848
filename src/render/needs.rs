//! Which files of a source a renderer reads, so that only those are fetched and frozen.

use std::collections::{BTreeMap, BTreeSet};

use super::{chart, files, kustomize};
use crate::api::{Problem, Renderer};
use crate::plan::contents::{find_file, find_root, is_within};
use crate::plan::{Contents, Part, Want};

/// All the paths in a source. One that cannot be read, such as a link that leads out, comes with the reason.
pub type Listing = BTreeMap<String, Option<String>>;

/// The files that `want` takes, as far as those that are `read` can tell. Ask again once these are read too.
pub fn needed(want: &Want, listing: &Listing, read: &Contents) -> Result<BTreeSet<String>, Problem> {
    let Want { part, roots, place } = want;
    let needed = match part {
        Part::File { path, optional } => {
            find_file(place, (path, *optional), roots, listing.keys())?.map(str::to_owned).into_iter().collect()
        }
        Part::Manifests(renderer, path) => {
            let root = find_root(place, path, roots, listing.keys())?;
            match renderer {
                Renderer::GoTemplate => {
                    let inside = listing.iter().filter(|(path, _)| is_within(&root, path));
                    inside
                        .filter(|(path, fault)| fault.is_some() || files::may_be_read(path))
                        .map(|(path, _)| path.clone())
                        .collect()
                }
                _ if listing.contains_key(&root) && (listing[&root].is_some() || *renderer == Renderer::Kustomize) => {
                    [root].into()
                }
                Renderer::Kustomize => kustomize::needed(place, &root, listing, read)?,
                Renderer::Helm | Renderer::HelmRelease => chart::needed(place, &root, listing, read)?,
            }
        }
    };
    let fault = needed.iter().find_map(|path: &String| Some(format!("{path} {}", listing.get(path)?.as_ref()?)));
    fault.map_or(Ok(needed), |message| Err(Problem::new(place, message)))
}

pub fn listing_of(contents: &Contents) -> Listing {
    contents.paths().map(|path| (path.clone(), None)).collect()
}
