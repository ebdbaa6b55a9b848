//! What stands around every page: the navigation, and the notices of what is stale or hidden.

use std::collections::{BTreeMap, BTreeSet};

use http::StatusCode;
use maud::{DOCTYPE, Markup, html};

use super::cache::Trouble;
use super::view::View;
use super::widgets::moment;
use crate::api;
use crate::plan::Kind;

const SECTIONS: [(&str, &str); 5] = [
    ("Runs", "/"),
    ("Environments", "/environments"),
    ("Releases", "/releases"),
    ("Definitions", "/definitions"),
    ("Delivery", "/delivery"),
];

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
    /// Whether it follows changes.
    is_live: bool,
    body: Markup,
}

impl Page {
    pub fn new(section: &'static str, title: &str, body: Markup) -> Self {
        Self { code: StatusCode::OK, section, title: title.to_owned(), is_live: true, body }
    }

    /// Also for what is in another team's project.
    pub fn missing(text: &str) -> Self {
        let body = html! { h1 { "Not found" } p.empty { (text) " " a href="/" { "See all runs." } } };
        Self { code: StatusCode::NOT_FOUND, ..Self::new("", "Not found", body) }
    }

    /// For a page that must stay as it was read, such as a preview.
    pub fn fixed(self) -> Self {
        Self { is_live: false, ..self }
    }

    /// The page again, for a form that was not accepted. Fetching it anew would lose the reason.
    pub fn refused(self) -> Answer {
        let code = if self.code.is_success() { StatusCode::UNPROCESSABLE_ENTITY } else { self.code };
        Self { code, ..self.fixed() }.into()
    }
}

fn document(title: &str, body: &Markup) -> String {
    let whole = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Reins" }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/style.css";
                script src="/live.js" defer {}
            }
            body { (body) }
        }
    };
    whole.into_string()
}

fn sign_out_button() -> Markup {
    html! { form method="post" action="/auth/sign-out" { button #sign-out { "Sign out" } } }
}

fn door_with(title: &str, text: &str, (label, path): (&str, &str), more: &Markup) -> String {
    let body = html! {
        header.top { a.brand href="/" { "Reins" } }
        main #main { section.card.door { h1 { (title) } p { (text) } div.buttons { a.button.primary href=(path) { (label) } (more) } } }
    };
    document(title, &body)
}

/// For someone who is not let in. `link` is a label and a path.
pub fn door(title: &str, text: &str, link: (&str, &str)) -> String {
    door_with(title, text, link, &html! {})
}

pub fn door_with_sign_out(title: &str, text: &str, link: (&str, &str)) -> String {
    door_with(title, text, link, &sign_out_button())
}

fn plurals(kinds: impl IntoIterator<Item = Kind>) -> String {
    api::list(kinds.into_iter().map(|kind| format!("{kind:?}s")))
}

impl View {
    pub fn frame(&self, page: &Page) -> String {
        let (me, query) = (self.me(), if page.title == "Search" { self.form.text("q") } else { "" });
        let body = html! {
            a.skip href="#main" { "Skip to the content" }
            header.top {
                a.brand href="/" { "Reins" }
                nav aria-label="Sections" {
                    @for (name, path) in SECTIONS {
                        a href=(path) aria-current=[(name == page.section).then_some("page")] { (name) }
                    }
                }
                form.search role="search" action="/search" {
                    input type="search" name="q" value=(query) maxlength="200" aria-label="Search" placeholder="Search runs, Services, versions, people";
                }
                details.who {
                    summary { (me.user) }
                    div #account .card {
                        dl {
                            dt { "User" } dd { (me.user) }
                            dt { "Groups" } dd { @if me.groups.is_empty() { "none" } (me.groups.join(", ")) }
                            dt { "Projects" } dd { @if self.scope.projects.is_empty() { "none" } (api::list(self.scope.names())) }
                        }
                        @if self.is_shared() { (sign_out_button()) }
                    }
                }
            }
            p #offline .notice.bad role="alert" hidden {
                @if self.is_shared() { "The dashboard does not answer, so this page is out of date." }
                @else { "reins ui does not answer, so this page is out of date. Start it again." }
            }
            main #main tabindex="-1" data-version=(self.version) data-access=[(!page.is_live).then(|| self.access())] {
                div #notices role="status" { (self.stale()) (self.hidden()) }
                (page.body)
            }
        };
        document(&page.title, &body)
    }

    fn stale(&self) -> Markup {
        if let Some(since) = self.cache().outage() {
            return html! { p.notice.bad { "The API server does not answer. This page is stale: it shows what was known on " (moment(since)) "." } };
        }
        let (mut loading, mut failed, mut undecodable) = (BTreeSet::new(), BTreeMap::new(), Vec::new());
        for table in self.cache().tables() {
            let kind = table.kind();
            for project in self.scope.names().filter(|project| self.scope.admits(project, kind)) {
                match table.trouble(project) {
                    Some(Trouble::Loading) => _ = loading.insert(kind),
                    Some(Trouble::Failed(error)) => _ = failed.insert(kind, error.message),
                    None => {}
                }
                let names = table.undecodable(&self.scope, project).into_iter();
                undecodable.extend(names.map(|name| format!("{kind:?} {}", self.qualified(project, &name))));
            }
        }
        let unserved = Vec::from_iter(self.scope.names().filter(|project| !self.cache().has_operator(project)));
        html! {
            @if let Some(why) = failed.values().next() {
                p.notice.bad { "The " (plurals(failed.keys().copied())) " are stale or missing, because they cannot be read: " (why) }
            }
            @if !loading.is_empty() { p.notice.held { "The " (plurals(loading)) " are being read, and may be stale or missing until then." } }
            @if !undecodable.is_empty() { p.notice.held { "This version of Reins cannot read, and so leaves out: " (api::list(undecodable)) ". Upgrade it." } }
            @if !unserved.is_empty() {
                p.notice.held { "No operator serves " (api::list(unserved)) ". Runs there stand still, and nobody checks drift or health." }
            }
        }
    }

    fn hidden(&self) -> Markup {
        let mut by_kinds = BTreeMap::<Vec<Kind>, Vec<&str>>::new();
        for project in self.scope.names() {
            let kinds = super::scope::KINDS.into_iter().filter(|kind| !self.scope.admits(project, *kind));
            by_kinds.entry(kinds.collect()).or_default().push(project);
        }
        by_kinds.remove(&Vec::new());
        html! {
            @if let Some(error) = &self.scope.unchecked {
                p.notice.bad { "Some of your rights cannot be checked, so what they cover is hidden: " (error.message) }
            } @else if self.scope.projects.is_empty() && !self.scope.has_all {
                p.notice.held { "You see no project. It takes the right to list its PipelineRuns. Ask an administrator to bind the role reins-viewer to " (self.me().user) " or to one of your groups." }
            } @else {
                @for (kinds, projects) in by_kinds {
                    p.notice.held { "You may not list the " (plurals(kinds)) " in " (api::list(projects)) ", so they are hidden. The role reins-viewer has that right." }
                }
            }
        }
    }
}
