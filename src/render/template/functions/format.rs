//! Go's printing and escaping, and Sprig's quoting.

use gotmpl::Value;

use super::args::ANY;
use super::{Args, Function, Outcome};
use crate::render::template::budget::{STEP, Weight, check_bytes};
use crate::render::template::value::{list, printed, text};

/// The widest field that gotmpl pads.
const MAX_WIDTH: usize = 65_535;

pub const FUNCTIONS: &[Function] = &[
    (&["quote"], ANY, |a| spaced(a, quoted)),
    (&["squote"], ANY, |a| spaced(a, |item| format!("'{item}'"))),
    (&["cat"], ANY, |a| spaced(a, str::to_owned)),
    (&["toString"], 1, |a| Ok(text(if *a.get(0)? == Value::Nil { String::new() } else { printed(a.get(0)?) }))),
    (&["printf"], ANY, printf),
    (&["print"], ANY, |a| built_in("print", a)),
    (&["println"], ANY, |a| built_in("println", a)),
    (&["html"], ANY, |a| built_in("html", a)),
    (&["js"], ANY, |a| built_in("js", a)),
    (&["urlquery"], ANY, |a| built_in("urlquery", a)),
];

fn spaced(a: Args, dress: fn(&str) -> String) -> Outcome {
    Weight::of(&list(a.values.iter().cloned()))?;
    let present = a.values.iter().filter(|value| **value != Value::Nil);
    Ok(text(present.map(|value| dress(&printed(value))).collect::<Vec<_>>().join(" ")))
}

/// Go's `%q`.
fn quoted(item: &str) -> String {
    let mut result = String::from('"');
    for character in item.chars() {
        match ("\x07\x08\t\n\x0b\x0c\r\"\\".find(character), u32::from(character)) {
            (Some(index), _) => result.extend(["\\", &"abtnvfr\"\\"[index..=index]]),
            (_, code @ (..0x20 | 0x7f)) => result.push_str(&format!("\\x{code:02x}")),
            (
                _,
                code @ (0x80..=0xa0 | 0xad | 0x2000..=0x200f | 0x2028..=0x202f | 0x3000 | 0xe000..=0xf8ff | 0xfeff),
            ) => {
                result.push_str(&format!("\\u{code:04x}"));
            }
            _ => result.push(character),
        }
    }
    result + "\""
}

fn printf(a: Args) -> Outcome {
    let format = a.text(0)?;
    let all = Weight::of(&list(a.values.iter().cloned()))?;
    let (mut padding, mut verbs) = (0, 0);
    for rest in format.split('%').skip(1) {
        let flags = &rest[..rest.find(char::is_alphabetic).unwrap_or(rest.len())];
        let widths = flags.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
        let widest = widths.map(|digits| digits.parse().unwrap_or(MAX_WIDTH)).max().unwrap_or(0);
        padding += if flags.contains('*') { MAX_WIDTH } else { widest.min(MAX_WIDTH) };
        verbs += 1;
    }
    // Only an index, as in `%[1]s`, prints an argument again.
    let copies = if format.contains('[') { verbs } else { 1 };
    let most =
        padding.saturating_mul(all.items).saturating_add(all.bytes.saturating_add(all.items).saturating_mul(copies));
    check_bytes(most)?;
    a.budget.spend(most)?;
    built_in("printf", a)
}

/// gotmpl offers its functions only to a template.
fn built_in(name: &str, a: Args) -> Outcome {
    let arguments = list(a.values.iter().cloned());
    Weight::of(&arguments)?;
    a.budget.spend(4 * STEP * (1 + a.values.len()))?;
    let terms: String = (0..a.values.len()).map(|index| format!(" (index . {index})")).collect();
    gotmpl::execute(&format!("{{{{{name}{terms}}}}}"), &arguments).map(text).map_err(|error| error.to_string())
}
