//! The engine against a simulated driver.

mod actions;
mod failures;
mod gates;
mod linked;
mod order;
mod properties;
mod size;
mod strategies;
mod world;
