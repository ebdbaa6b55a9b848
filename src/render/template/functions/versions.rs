//! The functions on semantic versions.

use gotmpl::Value::{Bool, Uint};

use super::{Args, Function, Outcome};
use crate::render::template::value::{map, text};
use crate::render::versions::{Version, is_in_ranges};

pub const FUNCTIONS: &[Function] = &[
    (&["semver"], 1, |a| {
        let written = a.text(0)?;
        let Version { numbers: [major, minor, patch], prerelease, metadata, .. } = Version::parse(&written)?;
        Ok(map([
            ("Major", Uint(major)),
            ("Minor", Uint(minor)),
            ("Patch", Uint(patch)),
            ("Prerelease", text(prerelease.as_str())),
            ("Metadata", text(metadata)),
            ("Original", text(&written)),
        ]))
    }),
    (&["semverCompare"], 2, compare),
];

fn compare(a: Args) -> Outcome {
    let (ranges, written) = (a.text(0)?, a.text(1)?);
    a.budget.spend(ranges.len().saturating_mul(written.len()))?;
    is_in_ranges(&written, &ranges).map(Bool)
}
