//! Semantic versions, with the loose spelling and the ranges that Helm accepts.

use std::cmp::Ordering;

use gotmpl::Value::{Bool, Uint};
use semver::Prerelease;

use super::{Args, Function, Outcome};
use crate::render::template::value::{map, text};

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

struct Version<'a> {
    numbers: [u64; 3],
    /// How many of the numbers are written, and not left off or given as `x`.
    given: usize,
    prerelease: Prerelease,
    metadata: &'a str,
}

impl<'a> Version<'a> {
    fn parse(written: &'a str) -> Result<Self, String> {
        let invalid = || format!("{written:?} is not a version; write one like 1.2.3");
        let (rest, metadata) = written.split_once('+').unwrap_or((written, ""));
        let (rest, prerelease) = rest.split_once('-').unwrap_or((rest, ""));
        let (mut numbers, mut given) = ([0; 3], 0);
        for part in rest.trim_start_matches('v').split('.').take_while(|part| !matches!(*part, "x" | "X" | "*")) {
            *numbers.get_mut(given).ok_or_else(invalid)? = part.parse().map_err(|_| invalid())?;
            given += 1;
        }
        Ok(Self { numbers, given, prerelease: Prerelease::new(prerelease).map_err(|_| invalid())?, metadata })
    }

    fn satisfies(&self, operator: &str, bound: &Version) -> Result<bool, String> {
        let exact = (self.numbers, &self.prerelease).cmp(&(bound.numbers, &bound.prerelease));
        let shares = |count: usize| self.numbers[..count] == bound.numbers[..count];
        let loose = if bound.given < 3 && shares(bound.given) { Ordering::Equal } else { exact };
        let first_nonzero = bound.numbers.iter().position(|number| *number > 0).unwrap_or(2);
        Ok(match operator {
            "" | "=" => loose.is_eq(),
            "!=" => loose.is_ne(),
            ">" => loose.is_gt(),
            "<" => exact.is_lt(),
            ">=" | "=>" => exact.is_ge(),
            "<=" | "=<" => loose.is_le(),
            "~" | "~>" => exact.is_ge() && shares(bound.given.min(2)),
            "^" => exact.is_ge() && shares(bound.given.min(first_nonzero + 1)),
            _ => return Err(format!("{operator} is not a comparison; use one of = != > < >= <= ~ ^")),
        })
    }
}

fn compare(a: Args) -> Outcome {
    let (ranges, written) = (a.text(0)?, a.text(1)?);
    a.budget.spend(ranges.len().saturating_mul(written.len()))?;
    let version = Version::parse(&written)?;
    ranges.split("||").try_fold(false, |found, range| Ok(within(&version, range)? || found)).map(Bool)
}

fn within(version: &Version, range: &str) -> Result<bool, String> {
    let mut words = range.split([' ', ',']).filter(|word| !word.is_empty()).peekable();
    let (mut holds, mut admits_prereleases) = (true, false);
    while let Some(word) = words.next() {
        let (operator, bound) = match word.split_at(word.find(|c| !"=!<>~^".contains(c)).unwrap_or(word.len())) {
            ("", "-") => ("<=", words.next().unwrap_or_default()),
            ("", bound) if words.peek() == Some(&"-") => (">=", bound),
            (operator, "") => (operator, words.next().unwrap_or_default()),
            both => both,
        };
        let bound = Version::parse(bound)?;
        holds &= version.satisfies(operator, &bound)?;
        admits_prereleases |= !bound.prerelease.is_empty();
    }
    Ok(holds && (version.prerelease.is_empty() || admits_prereleases))
}
