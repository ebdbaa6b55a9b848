//! Lets requests through to the pages, and answers those that it does not: with a refusal, or with the way to sign in.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{AppendHeaders, Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode, Uri, header};

use super::auth::{CALLBACK, Denial, Redirection, Setback, SignIn, Token, token};
use super::dashboard::{Dashboard, Entrance};
use super::form::Form;
use super::frame::{door, door_with_sign_out};
use super::viewer::Viewer;

const SIGNED_OUT: &str = "/auth/signed-out";

type Shared = State<Arc<Dashboard>>;

/// These need no session.
pub fn sign_in_routes() -> Router<Arc<Dashboard>> {
    let signed_out = Html(door("You are signed out", "Your session has ended on all its pages.", ("Sign in", "/")));
    Router::new()
        .route(CALLBACK, get(finish_sign_in))
        .route("/auth/sign-out", post(sign_out))
        .route(SIGNED_OUT, get(signed_out))
}

/// Lets a request through only with its viewer.
pub async fn admit(State(dashboard): Shared, request: Request, next: Next) -> Response {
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
    let back =
        sign_in.url.join(if path.starts_with("/runs/") || is_read && path.starts_with('/') { path } else { "/" });
    let closed = |code: StatusCode, title: &str, text: &str, label: &str| {
        refusal((code, Html(door(title, text, (label, &back)))))
    };
    // The script of an open page must not sign anyone in again by itself.
    let is_script = head.headers.contains_key("x-reins-live");
    match sign_in.person(&head.headers, is_read).await {
        Ok(person) => dashboard.viewer_of(person).map_err(|error| refusal((StatusCode::FORBIDDEN, error.message))),
        Err(Denial::SignedOut) if is_read && !is_script => Err(match sign_in.begin(&head.headers, path).await {
            Ok(redirection) => refusal(redirect(redirection)),
            Err(why) => {
                tracing::warn!(error = why, "a sign-in cannot begin");
                closed(StatusCode::SERVICE_UNAVAILABLE, "Sign-in is not available", &sentence(&why), "Try again")
            }
        }),
        Err(Denial::SignedOut) => {
            let text = if is_read { "Sign in again to go on." } else { "Nothing was done. Sign in, and try again." };
            Err(closed(StatusCode::UNAUTHORIZED, "Your session has ended", text, "Sign in"))
        }
        Err(Denial::Unconfirmed(why)) => {
            let text = format!("Nothing {}, since {why}.", if is_read { "is shown until it can" } else { "was done" });
            // Some providers fail for good on a session that they have lost.
            let page = door_with_sign_out("Your session cannot be confirmed", &text, ("Try again", &back));
            Err(refusal((StatusCode::SERVICE_UNAVAILABLE, Html(page))))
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
        Err(Setback { why, retry, cookies }) => {
            tracing::info!(reason = why, "a sign-in has failed");
            let page = Html(door("You are not signed in", &sentence(&why), ("Sign in", &retry)));
            (StatusCode::FORBIDDEN, set_cookies(cookies), page).into_response()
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
