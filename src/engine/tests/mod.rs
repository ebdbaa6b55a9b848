//! The engine against a simulated controller.

mod actions;
mod artifacts;
mod background;
mod barriers;
mod failures;
mod figures;
mod gates;
mod health;
mod lag;
mod linked;
mod lockstep;
mod order;
mod plugins;
mod previews;
mod properties;
mod record;
mod size;
mod strategies;
mod waves;
mod world;
