//! Signed images.
