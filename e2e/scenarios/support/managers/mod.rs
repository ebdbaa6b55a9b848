//! Secret managers for scenarios.
