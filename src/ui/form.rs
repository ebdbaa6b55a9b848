//! The fields of a query or of a posted form.

use std::collections::BTreeMap;

use maud::{Markup, html};

/// Comes before an input's name, in that of its field.
pub const INPUT: &str = "input.";
const PAGE_SIZE: usize = 50;
const MAX_WORDS: usize = 20;

#[derive(Clone, Default)]
pub struct Form(pub BTreeMap<String, String>);

impl Form {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(url::form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// Empty if it is absent.
    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |text| text.trim())
    }

    pub fn number(&self, name: &str) -> usize {
        self.text(name).parse().unwrap_or_default()
    }

    /// Whether a filter is unset, or set to `value`.
    pub fn admits(&self, name: &str, value: &str) -> bool {
        ["", value].contains(&self.text(name))
    }

    /// As [`Self::admits`], for a name that other projects may have too. The filter is `NAME` or `PROJECT/NAME`.
    pub fn admits_in(&self, name: &str, project: &str, value: &str) -> bool {
        self.admits(name, value) || self.text(name).split_once('/') == Some((project, value))
    }

    /// `None` if it is absent or empty.
    pub fn given(&self, name: &str) -> Option<String> {
        Some(self.text(name).to_owned()).filter(|text| !text.is_empty())
    }

    /// The words of the field `q`, in lower case.
    pub fn search_words(&self) -> Vec<String> {
        self.text("q").split_whitespace().take(MAX_WORDS).map(str::to_lowercase).collect()
    }

    /// Carries these fields on to the next request.
    pub fn hidden(&self, names: &[&str]) -> Markup {
        html! { @for name in names { input type="hidden" name=(name) value=(self.text(name)); } }
    }

    /// The fields that are filled in and whose names start with `prefix`, without that.
    pub fn prefixed(&self, prefix: &str) -> BTreeMap<String, String> {
        self.0.keys().filter_map(|key| Some((key.strip_prefix(prefix)?.to_owned(), self.given(key)?))).collect()
    }

    /// A field with `KEY=VALUE` on each line.
    pub fn pairs(&self, name: &str) -> Result<BTreeMap<String, String>, String> {
        let pair = |line: &str| match line.split_once('=') {
            Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().to_owned(), value.trim().to_owned())),
            _ => Err(format!("{name}: \"{line}\" is not KEY=VALUE; write one such pair on each line")),
        };
        self.text(name).lines().filter(|line| !line.trim().is_empty()).map(pair).collect()
    }

    /// A link to the same page, with one field changed.
    pub fn with(&self, name: &str, value: &str) -> String {
        let others = self.0.iter().filter(|(key, value)| *key != name && !value.is_empty());
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        format!("?{}", query.extend_pairs(others).append_pair(name, value).finish())
    }

    /// A filter. A choice that the address names stays, even if nothing has it now.
    pub fn select(&self, label: &str, name: &str, choices: impl IntoIterator<Item = impl Into<String>>) -> Markup {
        let (chosen, mut all) = (self.text(name), Vec::from_iter(choices.into_iter().map(Into::into)));
        all.extend(self.given(name).filter(|given| !all.contains(given)));
        all.retain(|choice| !choice.is_empty());
        html! {
            label { (label) select name=(name) {
                option value="" { "All" }
                @for choice in all { option value=(choice) selected[choice == chosen] { (choice) } }
            } }
        }
    }

    /// The items of the page that it asks for, and the links to the others.
    pub fn page<'a, T>(&self, items: &'a [T]) -> (&'a [T], Markup) {
        let last = items.len().div_ceil(PAGE_SIZE).max(1);
        let page = self.number("page").clamp(1, last);
        let (first, end) = ((page - 1) * PAGE_SIZE, (page * PAGE_SIZE).min(items.len()));
        let links = html! {
            nav.paging aria-label="Pages" {
                span { (first + 1) " to " (end) " of " (items.len()) }
                @if page > 1 { a.button rel="prev" href=(self.with("page", &(page - 1).to_string())) { "Previous" } }
                @if page < last { a.button rel="next" href=(self.with("page", &(page + 1).to_string())) { "Next" } }
            }
        };
        (&items[first..end], links)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_out_of_range_is_the_nearest_and_its_links_keep_the_filters_as_text() {
        let items = Vec::from_iter(0..120);
        for (query, first, count) in [("", 0, 50), ("page=2", 50, 50), ("page=99", 100, 20), ("page=-1", 0, 50)] {
            let (page, _) = Form::parse(query.as_bytes()).page(&items);
            assert_eq!((page[0], page.len()), (first, count));
        }
        assert!(Form::default().page::<u8>(&[]).0.is_empty());
        assert_eq!(Form::parse(b"q=a%26b%22&type=&page=1").with("page", "2"), "?q=a%26b%22&page=2");
    }

    #[test]
    fn pairs_come_one_to_a_line() {
        let pairs = Form::parse(b"more=a%3D1%0D%0A%0D%0Ab+%3D+x%3Dy").pairs("more").unwrap();
        assert_eq!((&*pairs["a"], &*pairs["b"]), ("1", "x=y"));
        assert!(Form::parse(b"more=a").pairs("more").unwrap_err().contains("KEY=VALUE"));
    }
}
