//! Paths and URLs, as text only.

use gotmpl::Value::{self, Bool};

use super::{Args, Function, Outcome};
use crate::render::template::value::{map, text};

pub const FUNCTIONS: &[Function] = &[
    (&["base", "osBase"], 1, |a| {
        let path = a.text(0)?;
        Ok(text(path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(if path.is_empty() { "." } else { "/" })))
    }),
    (&["dir", "osDir"], 1, |a| Ok(text(clean(a.text(0)?.trim_end_matches(|character| character != '/'))))),
    (&["clean", "osClean"], 1, |a| Ok(text(clean(&a.text(0)?)))),
    (&["ext", "osExt"], 1, |a| {
        let path = a.text(0)?;
        Ok(text(path.rfind('.').map(|dot| &path[dot..]).filter(|ending| !ending.contains('/')).unwrap_or_default()))
    }),
    (&["isAbs", "osIsAbs"], 1, |a| Ok(Bool(a.text(0)?.starts_with('/')))),
    (&["urlParse"], 1, |a| Ok(parse_url(&a.text(0)?))),
    (&["urlJoin"], 1, join_url),
];

fn clean(path: &str) -> String {
    path_clean::clean(path).to_string_lossy().into()
}

fn parse_url(url: &str) -> Value {
    let (rest, fragment) = url.split_once('#').unwrap_or((url, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let is_scheme = |name: &str| name.starts_with(char::is_alphabetic) && !name.contains('/');
    let (scheme, rest) = rest.split_once(':').filter(|(name, _)| is_scheme(name)).unwrap_or(("", rest));
    let ((authority, path), opaque) = match rest.strip_prefix("//") {
        Some(rest) => (rest.split_at(rest.find('/').unwrap_or(rest.len())), ""),
        None if scheme.is_empty() || rest.starts_with('/') => (("", rest), ""),
        None => (("", ""), rest),
    };
    let (userinfo, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let hostname = host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(host, |(name, _)| name);
    map([
        ("scheme", text(scheme.to_lowercase())),
        ("userinfo", text(userinfo)),
        ("host", text(host)),
        ("hostname", text(hostname.trim_matches(['[', ']']))),
        ("path", text(unescape(path))),
        ("opaque", text(opaque)),
        ("query", text(query)),
        ("fragment", text(unescape(fragment))),
    ])
}

fn join_url(a: Args) -> Outcome {
    let parts = a.map(0)?;
    let part = |name: &str| parts.get(name).and_then(Value::as_str).unwrap_or_default();
    let around =
        |before, part: &str, after| if part.is_empty() { String::new() } else { format!("{before}{part}{after}") };
    let authority = around("", part("userinfo"), "@") + part("host");
    let mut url = around("", part("scheme"), ":") + part("opaque");
    if part("opaque").is_empty() {
        if !authority.is_empty() || !url.is_empty() && !part("path").is_empty() {
            url += &format!("//{authority}");
        }
        let needs_slash = !authority.is_empty() && !part("path").starts_with('/');
        url += &around(if needs_slash { "/" } else { "" }, &escape(part("path")), "");
    }
    Ok(text(url + &around("?", part("query"), "") + &around("#", &escape(part("fragment")), "")))
}

fn escape(part: &str) -> String {
    let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.~$&+,/:;=@".contains(&byte);
    part.bytes().map(|byte| if is_safe(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}

fn unescape(part: &str) -> String {
    percent_encoding::percent_decode_str(part).decode_utf8_lossy().into()
}
