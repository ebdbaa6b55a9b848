//! What all pages share. Markup escapes every value that is put into it.

use http::StatusCode;
use jiff::Timestamp;
use maud::{DOCTYPE, Markup, html};

use super::Dashboard;
use crate::api::{Phase, format, names};

const SECTIONS: [(&str, &str); 4] =
    [("Runs", "/"), ("Releases", "/releases"), ("Environments", "/environments"), ("Delivery", "/delivery")];

#[derive(derive_more::From)]
pub enum Answer {
    #[from]
    Page(Page),
    SeeOther(String),
}

pub struct Page {
    pub code: StatusCode,
    section: &'static str,
    title: String,
    /// Whether it follows changes. The answer to a form does not, since fetching it again would lose that.
    pub is_live: bool,
    body: Markup,
}

impl Page {
    pub fn new(section: &'static str, title: &str, body: Markup) -> Self {
        Self { code: StatusCode::OK, section, title: title.to_owned(), is_live: true, body }
    }

    pub fn missing(text: &str) -> Self {
        let body = html! { h1 { "Not found" } p.empty { (text) " " a href="/" { "See all runs." } } };
        Self { code: StatusCode::NOT_FOUND, ..Self::new("", "Not found", body) }
    }

    /// The page again, for a form that was not accepted.
    pub fn refused(self) -> Answer {
        Self { code: StatusCode::UNPROCESSABLE_ENTITY, is_live: false, ..self }.into()
    }
}

impl Dashboard {
    pub(super) fn frame(&self, page: &Page, version: usize) -> String {
        let whole = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (page.title) " · Reins" }
                    link rel="icon" href="/icon.svg";
                    link rel="stylesheet" href="/style.css";
                    script src="/live.js" defer {}
                }
                body {
                    a.skip href="#main" { "Skip to the content" }
                    header.top {
                        a.brand href="/" { "Reins" }
                        nav aria-label="Sections" {
                            @for (name, path) in SECTIONS {
                                a href=(path) aria-current=[(name == page.section).then_some("page")] { (name) }
                            }
                        }
                        span.who {
                            (self.me.user) " in " @if self.namespace.is_empty() { "all projects" } @else { (self.namespace) }
                        }
                    }
                    p #offline .notice.bad role="alert" hidden { "reins ui does not answer, so this page is out of date. Start it again." }
                    main #main tabindex="-1" data-version=[page.is_live.then_some(version)] {
                        div {
                            @for (kind, why) in self.live.troubles() {
                                p.notice.bad { "The " (kind) " may be out of date: " (why) }
                            }
                        }
                        (page.body)
                    }
                }
            }
        };
        whole.into_string()
    }

    /// With its project, where several are shown.
    pub(super) fn qualified(&self, namespace: &str, name: &str) -> String {
        if self.namespace.is_empty() { format!("{namespace}/{name}") } else { name.to_owned() }
    }
}

pub fn run_path(namespace: &str, name: &str) -> String {
    format!("/runs/{}/{}", names::percent_encode(namespace), names::percent_encode(name))
}

/// The list of one project's runs, with one more filter.
pub fn runs_with(namespace: &str, filter: &str, value: &str) -> String {
    format!("/?project={}&{filter}={}", names::percent_encode(namespace), names::percent_encode(value))
}

pub fn run_link(namespace: &str, name: &str) -> Markup {
    html! { a href=(run_path(namespace, name)) { (name) } }
}

/// A phase's class and sign. No two that end a run differ only by color.
pub fn look(phase: Phase) -> (&'static str, &'static str) {
    match phase {
        Phase::Pending => ("idle", "○"),
        Phase::Running => ("busy", "●"),
        Phase::Waiting => ("held", "◆"),
        Phase::RollingBack | Phase::RolledBack => ("undone", "←"),
        Phase::Succeeded => ("good", "✓"),
        Phase::Failed => ("bad", "✕"),
        Phase::Cancelled => ("idle", "■"),
        Phase::Skipped | Phase::Deferred => ("idle", "–"),
    }
}

pub fn badge(phase: Phase) -> Markup {
    let (class, sign) = look(phase);
    html! { span.badge.(class) { span aria-hidden="true" { (sign) } " " (format!("{phase:?}")) } }
}

/// The sign alone, for the stage or step `name`.
pub fn icon(name: &str, phase: Phase) -> Markup {
    let ((class, sign), text) = (look(phase), format!("{name}: {phase:?}"));
    html! { span.icon.(class) role="img" title=(text) aria-label=(text) { (sign) } }
}

pub fn ago(time: Timestamp) -> Markup {
    let exact = format!("{time:.0}");
    html! { time datetime=(exact) title=(exact) { (format::age(time, Timestamp::now())) " ago" } }
}

/// So far, if it has not ended.
pub fn took(start: Option<Timestamp>, end: Option<Timestamp>) -> String {
    format::took(start, end, Timestamp::now())
}

pub fn headings(names: &[&str]) -> Markup {
    html! { thead { tr { @for name in names { th scope="col" { (name) } } } } }
}
