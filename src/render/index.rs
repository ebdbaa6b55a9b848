//! Finds a chart in a Helm repository's `index.yaml`. Indexes are large, so no tree is built.

use granit_parser::{Event, Options, Parser};

use super::yaml::MAX_DEPTH;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Published {
    pub version: String,
    pub url: String,
    /// The archive's SHA-256, if the index gives it.
    pub digest: String,
}

/// Far more versions than any chart has.
const MAX_VERSIONS: usize = 50_000;

enum Level {
    List,
    /// With the key whose value is being read.
    Map(Option<String>),
}

pub fn versions_in_index(text: &str, chart: &str) -> Result<Vec<Published>, String> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let (mut levels, mut found, mut is_index) = (Vec::new(), Vec::<Published>::new(), false);
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, _) = event.map_err(|error| format!("is not valid YAML at line {}", error.marker().line()))?;
        let is_ours = matches!(&levels[..], [Level::Map(Some(top)), Level::Map(Some(name)), Level::List, ..] if top == "entries" && name == chart);
        match event {
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                if levels.len() == MAX_DEPTH || found.len() == MAX_VERSIONS {
                    return Err("nests too deep, or lists too many versions".to_owned());
                }
                found.extend((is_ours && levels.len() == 3).then(Published::default));
                levels.push(if matches!(event, Event::SequenceStart(..)) { Level::List } else { Level::Map(None) });
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => drop(levels.pop()),
            Event::Scalar(text, ..) => {
                if let Some(Level::Map(key @ None)) = levels.last_mut() {
                    is_index |= text == "entries";
                    *key = Some(text.into_owned());
                    continue;
                }
                match (found.last_mut().filter(|_| is_ours), levels.get(3..).unwrap_or_default()) {
                    (Some(entry), [Level::Map(Some(key))]) if key == "version" => entry.version = text.into_owned(),
                    (Some(entry), [Level::Map(Some(key))]) if key == "digest" => entry.digest = text.into_owned(),
                    (Some(entry), [Level::Map(Some(key)), Level::List]) if key == "urls" && entry.url.is_empty() => {
                        entry.url = text.into_owned()
                    }
                    _ => {}
                }
            }
            Event::Alias(_) => {}
            _ => continue,
        }
        if let Some(Level::Map(key)) = levels.last_mut() {
            *key = None;
        }
    }
    is_index.then_some(found).ok_or_else(|| "is not a Helm repository's index".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_charts_own_fields_are_read() {
        let index = "
entries:
  other: [{version: 9.0.0, urls: [other.tgz]}]
  web:
  - dependencies: [{name: db, version: 7.0.0}]
    annotations: {digest: no}
    version: 1.10
    urls: [web-1.10.tgz, mirror.tgz]
    digest: abc
  - {urls: ['https://a.example/web.tgz'], version: 1.0.0}
";
        let entry = |version: &str, url: &str, digest: &str| Published {
            version: version.into(),
            url: url.into(),
            digest: digest.into(),
        };
        let expected = [entry("1.10", "web-1.10.tgz", "abc"), entry("1.0.0", "https://a.example/web.tgz", "")];
        assert_eq!(versions_in_index(index, "web").unwrap(), expected);
        assert!(versions_in_index("<html>Sign in</html>", "web").unwrap_err().contains("not a Helm repository"));
    }
}
