//! Base 64 and 32, checksums, JSON and YAML.

use base32::Alphabet;
use base64::prelude::{BASE64_STANDARD, Engine};
use gotmpl::Value;
use ring::digest::{self, Algorithm};
use serde_json::Value as Json;

use super::{Args, Function, Outcome};
use crate::render::objects::Builder;
use crate::render::template::budget::{Weight, check_bytes};
use crate::render::template::value::{from_json, list, text, to_json};
use crate::render::tokens::Tokens;
use crate::render::yaml::{self, Allowance};

const BASE32: Alphabet = Alphabet::Rfc4648 { padding: true };
/// Parsed text takes many times its size in memory.
const PARSING_COST: usize = 32;

pub const FUNCTIONS: &[Function] = &[
    (&["b64enc"], 1, |a| Ok(text(BASE64_STANDARD.encode(&*a.text(0)?)))),
    (&["b64dec"], 1, |a| decoded(BASE64_STANDARD.decode(a.text(0)?.replace(['\r', '\n'], "")).ok())),
    (&["b32enc"], 1, |a| Ok(text(base32::encode(BASE32, a.text(0)?.as_bytes())))),
    (&["b32dec"], 1, |a| decoded(base32::decode(BASE32, a.text(0)?.trim_end_matches('=')))),
    (&["sha1sum"], 1, |a| checksum(a, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    (&["sha256sum"], 1, |a| checksum(a, &digest::SHA256)),
    (&["sha512sum"], 1, |a| checksum(a, &digest::SHA512)),
    (&["adler32sum"], 1, |a| Ok(text(adler2::adler32_slice(a.text(0)?.as_bytes()).to_string()))),
    (&["toYaml", "mustToYaml"], 1, |a| {
        let written = yaml::to_yaml(&indentable(a.get(0)?)?);
        Ok(text(written.strip_suffix('\n').unwrap_or(&written)))
    }),
    (&["toJson", "mustToJson"], 1, |a| Ok(safe_in_html(&to_json(a.get(0)?).to_string()))),
    (&["toPrettyJson", "mustToPrettyJson"], 1, |a| Ok(safe_in_html(&format!("{:#}", indentable(a.get(0)?)?)))),
    (&["toRawJson", "mustToRawJson"], 1, |a| Ok(text(to_json(a.get(0)?).to_string()))),
    (&["fromJson", "mustFromJson", "fromJsonArray"], 1, |a| {
        a.budget.spend(a.text(0)?.len() * PARSING_COST)?;
        serde_json::from_str(&a.text(0)?).map(|json| from_json(&json)).map_err(|error| format!("not JSON: {error}"))
    }),
    (&["fromYaml"], 1, |a| from_yaml(a, Value::Map(Default::default()))),
    (&["fromYamlArray"], 1, |a| from_yaml(a, list([]))),
];

fn decoded(bytes: Option<Vec<u8>>) -> Outcome {
    let bytes = bytes.ok_or("the text is not in this encoding; check the value")?;
    String::from_utf8(bytes).map(text).map_err(|_| "the result is not text; leave binary data encoded".into())
}

fn checksum(a: Args, algorithm: &'static Algorithm) -> Outcome {
    let sum = digest::digest(algorithm, a.text(0)?.as_bytes());
    Ok(text(hex::encode(sum)))
}

/// Refuses a value whose indentation alone could fill the memory.
fn indentable(value: &Value) -> Result<Json, String> {
    let weight = Weight::of(value)?;
    check_bytes((weight.items + weight.bytes / 8) * weight.depth / 2).map(|()| to_json(value))
}

fn safe_in_html(json: &str) -> Value {
    let escape = |json: String, character: char| json.replace(character, &format!("\\u{:04x}", u32::from(character)));
    text("<>&\u{2028}\u{2029}".chars().fold(json.to_owned(), escape))
}

fn from_yaml(a: Args, empty: Value) -> Outcome {
    let source = a.text(0)?;
    a.budget.spend(source.len() * PARSING_COST)?;
    let mut allowance = Allowance::new();
    let roots =
        yaml::parse(&source, &mut allowance).map_err(|fault| format!("line {}: {}", fault.line, fault.message))?;
    a.budget.spend(allowance.used())?;
    let Some(root) = roots.first() else { return Ok(empty) };
    let json = Builder::new(&Tokens::new()).value(root, &|_| String::new());
    json.map(|json| from_json(&json)).map_err(|error| error.into_problem("").message)
}
