//! The dashboard's routes, and the checks and headers that all of them have.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{FromRequest, Path, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use http::{Method, StatusCode, header};
use tokio::net::TcpListener;

use super::dashboard::Dashboard;
use super::form::Form;
use super::guard;
use super::page::{Answer, Page};
use crate::server;

const MAX_FORM: usize = 256 << 10;
const CONNECTIONS: usize = 512;
const REQUEST_TIME: Duration = Duration::from_secs(60);
/// Nothing comes from elsewhere, no script stands in a page, and no other site may frame one.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

type RunPath = Path<(String, String)>;

/// Never returns.
pub async fn serve(dashboard: Dashboard, listener: TcpListener) {
    let file = |kind: &'static str, text: &'static str| get(([(header::CONTENT_TYPE, kind)], text));
    let run_page = async |Path((namespace, name)): RunPath, visit: Visit| {
        visit.show(visit.ui.run_page(&namespace, &name, &visit.form, None).await)
    };
    let act = async |Path((namespace, name)): RunPath, visit: Visit| {
        visit.show(visit.ui.act(&namespace, &name, &visit.form).await)
    };
    let logs = async |Path((namespace, name)): RunPath, visit: Visit| {
        visit.ui.logs_page(&namespace, &name, visit.form.text("part")).await
    };
    let start = async |visit: Visit| visit.show(visit.ui.start(&visit.form).await);
    let dashboard = Arc::new(dashboard);
    let router = Router::new()
        .route("/", get(async |visit: Visit| visit.show(visit.ui.runs_page(&visit.form).await)))
        .route("/runs/{namespace}/{name}", get(run_page).post(act))
        .route("/runs/{namespace}/{name}/logs", get(logs))
        .route("/start", get(async |visit: Visit| visit.show(visit.ui.start_page(&visit.form, None).await)).post(start))
        .route("/releases", get(async |visit: Visit| visit.show(visit.ui.releases_page(&visit.form))))
        .route("/environments", get(async |visit: Visit| visit.show(visit.ui.environments_page().await)))
        .route("/delivery", get(async |visit: Visit| visit.show(visit.ui.delivery_page(&visit.form))))
        .route(
            "/changes",
            get(async |visit: Visit| visit.ui.live.next_after(visit.form.number("after")).await.to_string()),
        )
        .route("/style.css", file("text/css", include_str!("assets/style.css")))
        .route("/live.js", file("text/javascript", include_str!("assets/live.js")))
        .route("/icon.svg", file("image/svg+xml", include_str!("assets/icon.svg")))
        .fallback(async |visit: Visit| visit.show(Page::missing("There is no such page.")))
        .layer(from_fn_with_state(dashboard.clone(), protect))
        .with_state(dashboard);
    server::serve(Some(listener), router, CONNECTIONS, REQUEST_TIME).await;
}

async fn protect(State(dashboard): State<Arc<Dashboard>>, request: Request, next: Next) -> impl IntoResponse {
    let (head, body) = request.into_parts();
    let cookie = dashboard.token.is_in(&head).then(|| [(header::SET_COOKIE, dashboard.token.cookie())]);
    let response = match guard::check(&head) {
        Err(why) => (StatusCode::FORBIDDEN, format!("{why}\n")).into_response(),
        Ok(()) if cookie.is_none() => {
            (StatusCode::UNAUTHORIZED, "the token is missing or wrong; open the link that reins ui has printed\n")
                .into_response()
        }
        Ok(()) => next.run(Request::from_parts(head, body)).await,
    };
    let always = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (always, cookie, response)
}

/// One request for a page.
struct Visit {
    ui: Arc<Dashboard>,
    /// Its query, or the body of a POST.
    form: Form,
    /// Read before the page is rendered, so that a change meanwhile has it fetched again.
    version: usize,
}

impl FromRequest<Arc<Dashboard>> for Visit {
    type Rejection = (StatusCode, &'static str);

    async fn from_request(request: Request, ui: &Arc<Dashboard>) -> Result<Self, Self::Rejection> {
        let form = if request.method() == Method::POST {
            let body = axum::body::to_bytes(request.into_body(), MAX_FORM).await;
            Form::parse(&body.map_err(|_| (StatusCode::PAYLOAD_TOO_LARGE, "the form is over 256 KiB\n"))?)
        } else {
            Form::parse(request.uri().query().unwrap_or_default().as_bytes())
        };
        Ok(Self { ui: ui.clone(), form, version: ui.live.version() })
    }
}

impl Visit {
    fn show(&self, answer: impl Into<Answer>) -> Response {
        match answer.into() {
            Answer::Page(page) => (page.code, Html(self.ui.frame(&page, self.version))).into_response(),
            Answer::SeeOther(path) => Redirect::to(&path).into_response(),
        }
    }
}
