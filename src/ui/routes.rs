//! The dashboard's routes, and the checks and headers that all of them have.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{FromRequest, Path, Request, State};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{AppendHeaders, Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode, Uri, header};
use tokio::net::TcpListener;

use super::auth::{CALLBACK, Denial, Redirection, SignIn, Token, token};
use super::cache::DEFINITIONS;
use super::dashboard::{Dashboard, Entrance};
use super::form::Form;
use super::frame::{Answer, Page, door};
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
const SIGNED_OUT: &str = "/auth/signed-out";

type Named = Path<(String, String)>;
type Shared = State<Arc<Dashboard>>;

fn pages() -> Router<Arc<Dashboard>> {
    let run = async |Path((project, name)): Named, view: View| show(&view, view.run_page(&project, &name, None).await);
    let act = async |Path((project, name)): Named, view: View| show(&view, view.act(&project, &name).await);
    let logs = async |Path((project, name)): Named, view: View| view.logs_text(&project, &name).await;
    let step = async |Path(names): Path<[String; 5]>, view: View| show(&view, view.step_page(&names).await);
    let target = async |Path(names): Path<[String; 3]>, view: View| show(&view, view.target_page(&names).await);
    let changes = async |view: View| {
        view.await_change(view.form.text("after")).await;
        view.access().to_string()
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
        Entrance::Shared(_) => pages()
            .layer(admission)
            .merge(files)
            .route("/healthz", get("ok\n"))
            .route(CALLBACK, get(finish_sign_in))
            .route("/auth/sign-out", post(sign_out))
            .route(
                SIGNED_OUT,
                get(Html(door("You are signed out", "Your session has ended on all its pages.", ("Sign in", "/")))),
            ),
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

/// Lets a request through only with its viewer.
async fn admit(State(dashboard): Shared, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let (viewer, cookie) = match &dashboard.entrance {
        Entrance::Personal(token, viewer) => (check_token(token, &head).map(|()| viewer.clone()), Some(token.cookie())),
        Entrance::Shared(sign_in) => (signed_in(&dashboard, sign_in, &head).await, None),
    };
    match viewer {
        Ok(viewer) => head.extensions.insert(viewer),
        Err(refusal) => return *refusal,
    };
    let cookie = cookie.map(|cookie| [(header::SET_COOKIE, cookie)]);
    (cookie, next.run(Request::from_parts(head, body)).await).into_response()
}

fn refusal(answer: impl IntoResponse) -> Box<Response> {
    Box::new(answer.into_response())
}

fn check_token(token: &Token, head: &Parts) -> Result<(), Box<Response>> {
    token::check(head).map_err(|why| refusal((StatusCode::FORBIDDEN, format!("{why}\n"))))?;
    let missing = "the token is missing or wrong; open the link that reins ui has printed\n";
    if token.is_in(head) { Ok(()) } else { Err(refusal((StatusCode::UNAUTHORIZED, missing))) }
}

/// Browsers send an Origin with every POST.
fn check_origin(sign_in: &SignIn, headers: &HeaderMap) -> Result<(), Box<Response>> {
    if headers.get(header::ORIGIN).is_some_and(|origin| origin == sign_in.url.origin()) {
        return Ok(());
    }
    Err(refusal((StatusCode::FORBIDDEN, format!("the Origin header must be {}; use the pages there\n", sign_in.url))))
}

async fn signed_in(dashboard: &Dashboard, sign_in: &SignIn, head: &Parts) -> Result<Arc<Viewer>, Box<Response>> {
    let is_read = matches!(head.method, Method::GET | Method::HEAD);
    if !is_read {
        check_origin(sign_in, &head.headers)?;
    }
    let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
    let back = sign_in.url.join(if is_read && path.starts_with('/') { path } else { "/" });
    let closed = |code: StatusCode, title: &str, text: &str, label: &str| {
        refusal((code, Html(door(title, text, (label, &back)))))
    };
    // The script of an open page must not sign anyone in again by itself.
    let is_script = head.headers.contains_key("x-reins-live");
    match sign_in.person(&head.headers).await {
        Ok(person) => dashboard.viewer_of(person).map_err(|error| refusal((StatusCode::FORBIDDEN, error.message))),
        Err(Denial::SignedOut) if is_read && !is_script => Err(match sign_in.begin(&head.headers, path).await {
            Ok(redirection) => refusal(redirect(redirection)),
            Err(why) => {
                closed(StatusCode::SERVICE_UNAVAILABLE, "Sign-in is not available", &sentence(&why), "Try again")
            }
        }),
        Err(Denial::SignedOut) => {
            let text = if is_read { "Sign in again to go on." } else { "Nothing was done. Sign in, and try again." };
            Err(closed(StatusCode::UNAUTHORIZED, "Your session has ended", text, "Sign in"))
        }
        Err(Denial::Unconfirmed(why)) => {
            let text = format!("Nothing is shown until it can, since {why}.");
            Err(closed(StatusCode::SERVICE_UNAVAILABLE, "Your session cannot be confirmed", &text, "Try again"))
        }
    }
}

fn sentence(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().map(|first| format!("{}{}.", first.to_uppercase(), letters.as_str())).unwrap_or_default()
}

fn set_cookies(cookies: Vec<String>) -> AppendHeaders<Vec<(header::HeaderName, String)>> {
    AppendHeaders(cookies.into_iter().map(|cookie| (header::SET_COOKIE, cookie)).collect())
}

fn redirect(Redirection { url, cookies }: Redirection) -> Response {
    (set_cookies(cookies), Redirect::to(&url)).into_response()
}

async fn finish_sign_in(State(dashboard): Shared, headers: HeaderMap, uri: Uri) -> Response {
    let Entrance::Shared(sign_in) = &dashboard.entrance else { return StatusCode::NOT_FOUND.into_response() };
    match sign_in.finish(&headers, &Form::parse(uri.query().unwrap_or_default().as_bytes())).await {
        Ok(redirection) => redirect(redirection),
        Err(why) => {
            tracing::info!(reason = why, "a sign-in has failed");
            // Otherwise the provider would send the same account back without asking.
            let page = Html(door("You are not signed in", &sentence(&why), ("Sign in", "/")));
            (StatusCode::FORBIDDEN, set_cookies(vec![sign_in.ask_again()]), page).into_response()
        }
    }
}

async fn sign_out(State(dashboard): Shared, headers: HeaderMap) -> Response {
    let Entrance::Shared(sign_in) = &dashboard.entrance else { return StatusCode::NOT_FOUND.into_response() };
    if let Err(refusal) = check_origin(sign_in, &headers) {
        return *refusal;
    }
    match sign_in.sign_out(&headers).await {
        (cookies, Ok(())) => redirect(Redirection { url: SIGNED_OUT.to_owned(), cookies }),
        (cookies, Err(error)) => {
            let text = format!("This browser has forgotten your session, but the cluster still has it: {error}.");
            let page = Html(door("You are signed out here", &text, ("Sign in", "/")));
            (StatusCode::SERVICE_UNAVAILABLE, set_cookies(cookies), page).into_response()
        }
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
