//! Plans a run that deploys to one Environment what is live in another.

mod pins;
mod route;
mod source;

pub use pins::Promotion;
pub(super) use route::{NO_STAGE, narrow};
pub use route::{Route, check_names, choose_pipeline, find_route, pipelines_used};
pub use source::sources;
