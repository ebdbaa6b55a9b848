//! Answers `/healthz`, `/readyz` and `/metrics`.

use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::routing::get;
use http::{StatusCode, header};

use crate::metrics::METRICS;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn router(is_ready: Arc<AtomicBool>) -> Router {
    let readiness = move || match is_ready.load(Ordering::Relaxed) {
        true => ready((StatusCode::OK, "ok\n")),
        false => ready((StatusCode::SERVICE_UNAVAILABLE, "starting\n")),
    };
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(async || ([(header::CONTENT_TYPE, OPEN_METRICS)], METRICS.text())))
        .fallback((StatusCode::NOT_FOUND, "ask for /healthz, /readyz or /metrics\n"))
}
