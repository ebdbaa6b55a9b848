//! The dashboard's routes, and the headers that all of them have.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{FromRequest, Path, Request};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use http::{Method, StatusCode, header};
use tokio::net::TcpListener;

use super::admission::{admit, sign_in_routes};
use super::cache::DEFINITIONS;
use super::dashboard::{Dashboard, Entrance};
use super::form::Form;
use super::frame::{Answer, Page};
use super::paths;
use super::view::View;
use super::viewer::Viewer;
use crate::server;

const MAX_FORM: usize = 256 << 10;
const CONNECTIONS: usize = 1024;
const REQUEST_TIME: Duration = Duration::from_secs(60);
/// Nothing comes from elsewhere, no script stands in a page, and no other site may frame one.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

type Named = Path<(String, String)>;

fn pages() -> Router<Arc<Dashboard>> {
    let run = async |Path((project, name)): Named, view: View| show(&view, view.run_page(&project, &name, None).await);
    let act = async |Path((project, name)): Named, view: View| show(&view, view.act(&project, &name).await);
    let logs = async |Path((project, name)): Named, view: View| view.logs_text(&project, &name).await;
    let step = async |Path(names): Path<[String; 5]>, view: View| show(&view, view.step_page(&names).await);
    let target = async |Path(names): Path<[String; 3]>, view: View| show(&view, view.target_page(&names).await);
    let changes = async |view: View| {
        view.await_change(view.form.text("after")).await;
        view.access()
    };
    let mut router = Router::new()
        .route("/", get(async |view: View| show(&view, view.runs_page().await)))
        .route("/runs/{project}/{name}", get(run).post(act))
        .route("/runs/{project}/{name}/logs", get(logs))
        .route("/runs/{project}/{name}/stages/{stage}/{list}/{step}", get(step))
        .route("/start", get(async |view: View| show(&view, view.start_page(None).await)))
        .route("/start", post(async |view: View| show(&view, view.start().await)))
        .route("/promote", get(async |view: View| show(&view, view.promotion_page(None).await)))
        .route("/promote", post(async |view: View| show(&view, view.promote().await)))
        .route("/rollback", get(async |view: View| show(&view, view.rollback_page(None).await)))
        .route("/rollback", post(async |view: View| show(&view, view.roll_back().await)))
        .route("/environments", get(async |view: View| show(&view, view.environments_page().await)))
        .route("/environments/{project}/{environment}/{service}", get(target))
        .route("/releases", get(async |view: View| show(&view, view.releases_page())))
        .route("/definitions", get(async |view: View| show(&view, view.definitions_page())))
        .route("/delivery", get(async |view: View| show(&view, view.delivery_page())))
        .route("/search", get(async |view: View| show(&view, view.search_page())))
        .route("/changes", get(changes))
        .fallback(async |view: View| show(&view, Page::missing("There is no such page.")));
    for kind in DEFINITIONS {
        let page = async move |Path((project, name)): Named, view: View| {
            show(&view, view.definition_page(kind, &project, &name).await)
        };
        router = router.route(&format!("/{}/{{project}}/{{name}}", paths::plural(kind)), get(page));
    }
    router
}

/// Never returns.
pub async fn serve(dashboard: Dashboard, listener: Option<TcpListener>) {
    let dashboard = Arc::new(dashboard);
    let file = |kind: &'static str, text: &'static str| get(([(header::CONTENT_TYPE, kind)], text));
    let files = Router::new()
        .route("/style.css", file("text/css", include_str!("assets/style.css")))
        .route("/live.js", file("text/javascript", include_str!("assets/live.js")))
        .route("/icon.svg", file("image/svg+xml", include_str!("assets/icon.svg")));
    let admission = from_fn_with_state(dashboard.clone(), admit);
    let router = match dashboard.entrance {
        Entrance::Personal(..) => pages().merge(files).layer(admission),
        // What is added after the layer needs no session.
        Entrance::Shared(_) => {
            pages().layer(admission).merge(files).merge(sign_in_routes()).route("/healthz", get("ok\n"))
        }
    };
    let always = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    let router = router.layer(map_response(move |response: Response| std::future::ready((always.clone(), response))));
    server::serve(listener, router.with_state(dashboard), CONNECTIONS, REQUEST_TIME).await;
}

fn show(view: &View, answer: impl Into<Answer>) -> Response {
    match answer.into() {
        Answer::Page(page) => (page.code, Html(view.frame(&page))).into_response(),
        Answer::SeeOther(path) => Redirect::to(&path).into_response(),
    }
}

impl FromRequest<Arc<Dashboard>> for View {
    type Rejection = (StatusCode, &'static str);

    async fn from_request(request: Request, ui: &Arc<Dashboard>) -> Result<Self, Self::Rejection> {
        let viewer =
            request.extensions().get::<Arc<Viewer>>().cloned().ok_or((StatusCode::UNAUTHORIZED, "sign in\n"))?;
        let form = if request.method() == Method::POST {
            let body = axum::body::to_bytes(request.into_body(), MAX_FORM).await;
            Form::parse(&body.map_err(|_| (StatusCode::PAYLOAD_TOO_LARGE, "the form is over 256 KiB\n"))?)
        } else {
            Form::parse(request.uri().query().unwrap_or_default().as_bytes())
        };
        Ok(Self::new(ui.clone(), viewer, form).await)
    }
}
