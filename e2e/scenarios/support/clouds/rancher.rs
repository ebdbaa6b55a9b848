//! A stand-in for the list of clusters in Rancher's v3 API.

use axum::response::Response;
use serde_json::{Value, json};

use super::state::{State, bearer, reply};
use crate::support::{Call, Json, REMOTE_TOKEN};

/// A page has one cluster, and the links name a host that only Rancher knows itself by.
pub fn clusters(state: &mut State, call: &Call) -> Response {
    if state.throttled().is_some() {
        return reply(429, Value::Null);
    } else if bearer(call) != REMOTE_TOKEN {
        return reply(401, json!({"type": "error", "status": "401", "message": "Unauthorized 401: must authenticate"}));
    }
    let (name, marker) = (call.field("name"), call.field("marker"));
    let matching = state.clusters.iter().filter(|cluster| name.is_empty() || cluster["name"] == name);
    let mut rest = matching.skip_while(|cluster| !marker.is_empty() && cluster["id"] != marker);
    let mut page = json!({"type": "collection", "data": Vec::from_iter(rest.next()), "pagination": {"limit": 1}});
    if let Some(next) = rest.next() {
        let filter = if name.is_empty() { name } else { format!("&name={name}") };
        let link = format!("https://rancher.invalid/v3/clusters?limit=1&marker={}{filter}", next.text("/id"));
        page = page.with("/pagination/next", link).with("/pagination/partial", true);
    }
    reply(200, page)
}
