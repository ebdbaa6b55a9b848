//! The functions that templates can call, and how each treats missing values.

mod args;
mod case;
mod dicts;
mod encoding;
mod format;
mod lists;
mod logic;
mod numbers;
mod paths;
mod regex;
mod strings;
mod versions;

use crate::api::suggest;
pub use args::Args;
use args::{ANY, Function, Outcome};

const TABLES: [&[Function]; 11] = [
    logic::FUNCTIONS,
    strings::FUNCTIONS,
    format::FUNCTIONS,
    encoding::FUNCTIONS,
    dicts::FUNCTIONS,
    lists::FUNCTIONS,
    numbers::FUNCTIONS,
    regex::FUNCTIONS,
    case::FUNCTIONS,
    paths::FUNCTIONS,
    versions::FUNCTIONS,
];
/// These need the engine.
const SPECIAL: [&str; 4] = ["and", "or", "include", "tpl"];

const LEFT_OUT: [(&str, &str, &str); 4] = [
    ("env expandenv getHostByName lookup", "it reads from outside the release", "pass the value in as a variable"),
    (
        "now ago date dateInZone date_in_zone dateModify date_modify mustDateModify must_date_modify htmlDate \
         htmlDateInZone toDate mustToDate unixEpoch durationRound",
        "it depends on the clock or time zone",
        "use <+pipeline.startTs> or a variable",
    ),
    (
        "randAlpha randAlphaNum randAscii randNumeric randBytes randInt shuffle uuidv4",
        "it is random",
        "use <+pipeline.executionId>, or a Secret for a password",
    ),
    (
        "genPrivateKey genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert \
         genSignedCertWithKey buildCustomCert derivePassword bcrypt htpasswd encryptAES decryptAES",
        "it makes or handles keys",
        "keep the result in a Secret and use <+secrets.getValue(...)>",
    ),
];

fn find(name: &str) -> Option<&'static Function> {
    TABLES.into_iter().flatten().find(|(names, ..)| names.contains(&name))
}

pub fn names() -> impl Iterator<Item = &'static str> {
    TABLES.into_iter().flatten().flat_map(|(names, ..)| names.iter().copied()).chain(SPECIAL)
}

fn left_out(name: &str) -> Option<String> {
    let (_, why, remedy) = LEFT_OUT.iter().find(|(names, ..)| names.split(' ').any(|known| known == name))?;
    Some(format!("{name} is left out: {why}, and a release must render the same after a restart; {remedy}"))
}

/// A function that is left out fails only when called, so that shared definitions may mention it.
pub fn is_known(name: &str) -> bool {
    find(name).is_some() || SPECIAL.contains(&name) || left_out(name).is_some()
}

pub fn why_not(name: &str) -> String {
    left_out(name).unwrap_or_else(|| format!("there is no function {name}; {}", suggest(name, names())))
}

pub fn call(name: &str, args: Args) -> Outcome {
    let (_, arity, body) = find(name).ok_or_else(|| why_not(name))?;
    if *arity != ANY && *arity != args.values.len() {
        return Err(format!("{name} takes {arity} arguments, counting one piped in, and got {}", args.values.len()));
    }
    // These two carry the author's own message.
    body(args)
        .map_err(|message| if matches!(name, "fail" | "required") { message } else { format!("{name}: {message}") })
}

/// Whatever leads to one of these may be missing.
pub fn stands_in_for_gaps(name: &str) -> bool {
    matches!(name, "default" | "coalesce" | "required" | "empty" | "all" | "any" | "not")
}

pub fn changes_its_map(name: &str) -> bool {
    matches!(name, "set" | "unset" | "merge" | "mergeOverwrite" | "mustMerge" | "mustMergeOverwrite")
}

/// These hand values on without reading or copying what is inside.
pub fn shares_its_arguments(name: &str) -> bool {
    stands_in_for_gaps(name)
        || matches!(name, "dict" | "list" | "tuple" | "get" | "index" | "dig" | "hasKey" | "set" | "unset")
        || matches!(name, "ternary" | "append" | "mustAppend" | "push" | "mustPush" | "prepend" | "mustPrepend")
        || matches!(name, "kindOf" | "kindIs" | "typeOf" | "typeIs" | "typeIsLike" | "deepCopy" | "mustDeepCopy")
}

/// Whether the function tests or holds a missing value, where others would make output of it.
pub fn accepts_gap(name: &str, is_null: bool) -> bool {
    shares_its_arguments(name)
        || changes_its_map(name)
        || matches!(name, "eq" | "ne" | "deepEqual" | "has" | "mustHas" | "pluck" | "concat")
        || is_null && (name.ends_with("Json") || name.ends_with("Yaml"))
}
