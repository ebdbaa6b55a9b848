//! What `.gitmodules` says, and how a submodule's repository is reached.

use std::collections::BTreeMap;

use crate::api::ConnectorSpec;
use crate::plan::address;
use crate::plan::contents::join;

pub const FILE: &str = ".gitmodules";
/// Has Git print the file's settings, and read no other file for it.
pub const LIST: [&str; 4] = ["config", "--no-includes", "--null", "--list"];
pub const MAX_BYTES: usize = 1 << 20;
/// How many submodules may lie inside one another.
pub const MAX_DEPTH: usize = 5;

/// The URLs by path, in what [`LIST`] prints.
pub fn urls(output: &[u8]) -> BTreeMap<String, String> {
    let output = String::from_utf8_lossy(output);
    let settings = BTreeMap::from_iter(output.split('\0').filter_map(|setting| setting.split_once('\n')));
    let entry = |(key, path): (&&str, &&str)| {
        let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
        Some((join("", path)?, (*settings.get(&*format!("submodule.{name}.url"))?).to_owned()))
    };
    settings.iter().filter_map(entry).collect()
}

/// A URL's server, with what separates that from the path, and its path.
fn split(url: &str) -> (&str, &str) {
    let end = match url.find("://") {
        Some(scheme) => url[scheme + 3..].find('/').map(|slash| scheme + 3 + slash),
        None => url.find(":/").map(|colon| colon + 1).or(url.find(':')),
    };
    url.split_at(end.map_or(url.len(), |end| end + 1))
}

/// The URL that is `written` in the repository at `parent`, if it is one that a source may have.
pub fn absolute(parent: &str, written: &str) -> Result<String, String> {
    let mut url = written.to_owned();
    if written.starts_with("./") || written.starts_with("../") {
        let (server, path) = split(parent);
        let path = join(path, written).ok_or("it leads out of the server; write the whole URL")?;
        url = format!("{server}{}{path}", if server.ends_with(['/', ':']) { "" } else { "/" });
    }
    address::git(&url).map(|_| url)
}

/// The URL to fetch a submodule of `source` from, and whether the source's Connector is used for that.
pub fn reach(url: String, source: &str, connector: Option<(&str, &ConnectorSpec)>) -> Result<(String, bool), String> {
    let (parsed, source_url) = (address::git(&url)?, address::git(source)?);
    let is_ssh = parsed.scheme() == "ssh";
    // People clone over SSH and machines over HTTPS, or the other way round, so the source's own way is taken.
    let host = |url: &url::Url| url.host_str().map(str::to_ascii_lowercase);
    let is_same_host = host(&parsed) == host(&source_url) && is_ssh != (source_url.scheme() == "ssh");
    let respelled = is_same_host.then(|| format!("{}{}", split(source).0, split(&url).1));
    let base = connector.and_then(|(_, spec)| address::of(spec).ok());
    let is_covered = |text: &&String| {
        base.as_ref().zip(address::git(text).ok()).is_some_and(|(base, url)| address::covers(base, &url))
    };
    if let Some(covered) = [&url].into_iter().chain(&respelled).find(is_covered) {
        return Ok((covered.clone(), true));
    }
    let (shown, remedy) =
        (address::shown(&parsed), "widen the Connector's url, or name that repository as a source of its own");
    match connector {
        Some((name, spec)) if !spec.delegate_selector.is_empty() => {
            Err(format!("{shown} is outside Connector {name}, and is not fetched around its Delegate; {remedy}"))
        }
        _ if !is_ssh => Ok((url, false)),
        _ => respelled.map(|url| (url, false)).ok_or_else(|| {
            format!("{shown} needs SSH, and no Connector of the source covers it; give it an https URL in .gitmodules")
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_url_starts_at_the_parents_and_none_names_a_file_a_program_or_a_flag() {
        for (parent, written, expected) in [
            ("https://a.example/acme/web.git", "../lib.git", "https://a.example/acme/lib.git"),
            ("https://a.example:8/acme/web/", "../../b/lib", "https://a.example:8/b/lib"),
            ("https://a.example/web", "./lib", "https://a.example/web/lib"),
            ("git@a.example:acme/web.git", "../../b/lib.git", "git@a.example:b/lib.git"),
            ("git@a.example:/srv/web", "../lib", "git@a.example:/srv/lib"),
            ("ssh://git@a.example:2/web", "../lib", "ssh://git@a.example:2/lib"),
            ("https://a.example/web", "git@b.example:lib", "git@b.example:lib"),
        ] {
            assert_eq!(absolute(parent, written).as_deref(), Ok(expected));
        }
        for written in ["file:///srv/a", "/srv/a", "a", "ext::a", "-u:a", "../-u", "../../b.example/a", "git://b/a", ""]
        {
            assert!(absolute("https://a.example/web", written).is_err(), "{written}");
        }
    }

    #[test]
    fn the_connector_is_used_only_below_its_url_and_nothing_goes_around_its_delegate() {
        let reached = |url: &str, tags: &[&str]| {
            let spec = serde_json::json!({"type": "Git", "url": "https://a.example/acme", "delegateSelector": tags});
            let spec = crate::api::decode("", &spec).unwrap();
            reach(url.to_owned(), "https://a.example/acme/web", Some(("git", &spec)))
        };
        for (url, fetched, is_covered) in [
            ("https://a.example/acme/lib", "https://a.example/acme/lib", true),
            ("git@a.example:acme/lib.git", "https://a.example/acme/lib.git", true),
            ("git@a.example:other/lib", "https://a.example/other/lib", false),
            ("https://a.example/acme-x/lib", "https://a.example/acme-x/lib", false),
            ("http://a.example/acme/lib", "http://a.example/acme/lib", false),
            ("https://b.example/acme/lib", "https://b.example/acme/lib", false),
        ] {
            assert_eq!(reached(url, &[]), Ok((fetched.to_owned(), is_covered)));
            match reached(url, &["dmz"]) {
                Ok(walled) => assert_eq!(walled, (fetched.to_owned(), true)),
                Err(why) => assert!(!is_covered && why.contains("around its Delegate"), "{why}"),
            }
        }
        let by_address = reach("git@192.0.2.1:acme/lib".to_owned(), "http://192.0.2.1:8300/acme/web", None);
        assert_eq!(by_address, Ok(("http://192.0.2.1:8300/acme/lib".to_owned(), false)));
        assert!(reached("git@b.example:acme/lib", &[]).unwrap_err().contains("needs SSH"));
    }
}
