//! The engine against a simulated controller.

mod actions;
mod artifacts;
mod failures;
mod figures;
mod gates;
mod health;
mod linked;
mod order;
mod previews;
mod properties;
mod record;
mod size;
mod strategies;
mod world;
