//! A file of a source, and an object that was read from one.

use serde_json::Value;

use crate::expr::Piece;

#[derive(Debug, Clone, PartialEq)]
pub struct File {
    pub path: String,
    pub pieces: Vec<Piece>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Document {
    /// `path:line`
    pub field_path: String,
    pub object: Value,
}
