//! Endpoints outside the cluster's API.

pub mod http;
