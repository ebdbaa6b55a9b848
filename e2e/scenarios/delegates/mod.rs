//! Delegates: what the operator reaches through them, and what happens when they go.

mod chart;
mod outages;
mod private_network;
mod tokens;
mod truth;
