//! Parsed expressions.

use serde_json::Value;

/// A stretch of text with expressions in it.
#[derive(Debug, Clone, PartialEq)]
pub enum Part {
    Text(String),
    Expr(Expr),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Expr {
    Literal(Value),
    /// A string literal or a name, either of which may hold nested expressions.
    Text(Vec<Part>),
    List(Vec<Expr>),
    /// The top of the scope, where a path starts.
    Root,
    Access(Box<Expr>, Vec<Accessor>),
    Not(Box<Expr>),
    /// Operators of one precedence, left to right. Flat, so that a long chain needs no deep stack.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    Choice(Box<[Expr; 3]>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Accessor {
    Key(Expr),
    Call(String, Vec<Expr>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Otherwise,
    Or,
    And,
    Equal,
    NotEqual,
    Matches,
    NotMatches,
    StartsWith,
    EndsWith,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Plus,
}
