//! Which objects of a collection are meant: as the API server is asked for them, and as they are picked from all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use kube::core::{Expression, Selector, SelectorExt};
use regex::Regex;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selection {
    All,
    Labels(String),
    Name(String),
    Fields(String),
}

/// A selection that needs no server.
pub enum Filter {
    Name(String),
    Labels(Selector),
}

impl Selection {
    pub(super) fn label_selector(&self) -> Option<String> {
        if let Self::Labels(labels) = self { Some(labels.clone()) } else { None }
    }

    pub(super) fn field_selector(&self) -> Option<String> {
        match self {
            Self::Name(name) => Some(format!("metadata.name={name}")),
            Self::Fields(fields) => Some(fields.clone()),
            Self::All | Self::Labels(_) => None,
        }
    }

    /// `None` if only the server can tell what it selects.
    pub(super) fn filter(&self) -> Option<Filter> {
        match self {
            Self::All => Some(Filter::Labels(Selector::default())),
            Self::Labels(labels) => parse(labels).map(Filter::Labels),
            Self::Name(name) => Some(Filter::Name(name.clone())),
            Self::Fields(_) => None,
        }
    }
}

impl Filter {
    pub(super) fn takes(&self, name: &str, labels: &BTreeMap<String, String>) -> bool {
        match self {
            Self::Name(wanted) => wanted == name,
            Self::Labels(selector) => selector.matches(labels),
        }
    }
}

/// Reads the forms that kube writes. It has no parser of its own.
fn parse(mut text: &str) -> Option<Selector> {
    static TERM: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?-u)^(!?)([\w./-]+)(?:(!?=)([\w.-]*)| (in|notin) \(([\w.,-]*)\))?(?:,|$)").ok());
    let mut terms = Vec::new();
    while !text.is_empty() {
        let found = TERM.as_ref()?.captures(text)?;
        let part = |number: usize| found.get(number).map_or("", |own| own.as_str());
        let (key, values) = (part(2).to_owned(), || BTreeSet::from_iter(part(6).split(',').map(str::to_owned)));
        terms.push(match (part(1), part(3), part(5)) {
            ("!", "", "") => Expression::DoesNotExist(key),
            ("!", ..) => return None,
            (_, "=", _) => Expression::Equal(key, part(4).to_owned()),
            (_, "!=", _) => Expression::NotEqual(key, part(4).to_owned()),
            (.., "in") => Expression::In(key, values()),
            (.., "notin") => Expression::NotIn(key, values()),
            _ => Expression::Exists(key),
        });
        text = &text[part(0).len()..];
    }
    Some(Selector::from_iter(terms))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_that_kube_writes_is_read_back_and_any_other_is_left_to_the_server() {
        for text in ["", "a=b", "a.io/b-c=", "a in (x,y),b notin (z),c,!d,e!=f"] {
            assert_eq!(parse(text).unwrap().to_string(), text);
        }
        for text in ["a==b", "a>1", "!a=b", "a = b", "a=b;c"] {
            assert!(parse(text).is_none(), "{text}");
        }
    }
}
