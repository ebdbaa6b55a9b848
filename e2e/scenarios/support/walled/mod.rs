//! A network that the operator cannot reach.
