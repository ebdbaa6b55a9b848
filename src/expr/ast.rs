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

impl Expr {
    /// Adds each path that it reads, as far as the path's keys are written out.
    pub fn add_paths<'a>(&'a self, paths: &mut Vec<Vec<&'a str>>) {
        let inner: Vec<&Self> = match self {
            Self::Literal(_) | Self::Root => Vec::new(),
            Self::Text(parts) => parts.iter().filter_map(Part::expr).collect(),
            Self::List(items) => items.iter().collect(),
            Self::Not(operand) => vec![operand],
            Self::Chain(first, rest) => rest.iter().map(|(_, operand)| operand).chain([&**first]).collect(),
            Self::Choice(parts) => parts.iter().collect(),
            Self::Access(base, accessors) => {
                paths.extend((**base == Self::Root).then(|| accessors.iter().map_while(Accessor::name).collect()));
                accessors.iter().flat_map(Accessor::operands).chain([&**base]).collect()
            }
        };
        inner.into_iter().for_each(|expr| expr.add_paths(paths));
    }
}

impl Part {
    pub fn expr(&self) -> Option<&Expr> {
        if let Self::Expr(expr) = self { Some(expr) } else { None }
    }
}

impl Accessor {
    fn name(&self) -> Option<&str> {
        let Self::Key(Expr::Text(parts)) = self else { return None };
        if let [Part::Text(name)] = &parts[..] { Some(name) } else { None }
    }

    fn operands(&self) -> &[Expr] {
        match self {
            Self::Key(key) => std::slice::from_ref(key),
            Self::Call(_, arguments) => arguments,
        }
    }
}
