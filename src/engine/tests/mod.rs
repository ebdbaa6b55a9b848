//! The engine against a simulated driver.

mod failures;
mod properties;
mod world;
