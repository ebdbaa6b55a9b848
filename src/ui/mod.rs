//! The dashboard: pages that are rendered here, from shared watches and as far as RBAC lets each person see them.

mod admission;
mod auth;
mod cache;
mod dashboard;
mod form;
mod frame;
mod memo;
mod pages;
mod paths;
mod routes;
mod scope;
mod view;
mod viewer;
mod widgets;

pub use auth::{ClaimRules, OidcSettings, SignInSettings, Token, is_reserved};
pub use dashboard::Dashboard;
pub use routes::serve;
