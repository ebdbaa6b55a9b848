//! Evaluates what stands between `{{` and `}}`.

use std::rc::Rc;
use std::sync::Arc;

use gotmpl::Value;
use gotmpl::parse::{CommandNode, Expr, Number, PipeNode, SmolStr};

use super::Engine;
use super::budget::{STEP, Weight};
use super::functions::{changes_its_map, stands_in_for_gaps};
use super::value::{Found, Gap, from_json, text};
use super::walk::{Frame, Gaps};
use crate::expr::{Error, Result};

impl Engine<'_> {
    /// Evaluates a pipeline and sets its variable, if it has one.
    pub(super) fn declare(&mut self, frame: &mut Frame, pipe: &PipeNode, dot: &Found, gaps: Gaps) -> Result<Found> {
        if let ([name], [command]) = (pipe.decl.as_slice(), pipe.commands.as_slice())
            && name == "$_"
            && let Some(function) = function_name(command).filter(|function| changes_its_map(function))
            && changed_variable(command).is_none()
        {
            return Err(Error::unplaced(format!(
                "{function} can change only a variable; write `$copy := ...` first, then `{function} $copy ...`"
            )));
        }
        let found = self.pipeline(frame, pipe, dot, gaps)?;
        pipe.decl.iter().try_for_each(|name| frame.bind(pipe, name, found.clone()))?;
        Ok(found)
    }

    pub(super) fn pipeline(&mut self, frame: &mut Frame, pipe: &PipeNode, dot: &Found, gaps: Gaps) -> Result<Found> {
        let last_default =
            pipe.commands.iter().rposition(|command| function_name(command).is_some_and(stands_in_for_gaps));
        let mut piped = None;
        for (index, command) in pipe.commands.iter().enumerate() {
            let gaps = if Some(index) <= last_default { Gaps::Allowed } else { gaps };
            piped = Some(self.nested(|this| this.command(frame, command, piped, dot, gaps))?);
        }
        piped.ok_or_else(|| Error::unplaced("the action is empty; remove it"))
    }

    pub(super) fn is_true(&self, value: &Value) -> Result<bool> {
        let Value::String(text) = value else { return Ok(value.is_truthy()) };
        let revealed = self.tokens.reveal(text)?;
        self.spend(text.len().max(revealed.len()))?;
        Ok(!revealed.is_empty())
    }

    fn command(
        &mut self,
        frame: &mut Frame,
        command: &CommandNode,
        piped: Option<Found>,
        dot: &Found,
        gaps: Gaps,
    ) -> Result<Found> {
        let (name, terms) = match command.args.as_slice() {
            [Expr::Identifier(_, name), terms @ ..] if self.tokens.whole(name).is_none() => (name.as_str(), terms),
            [term] if piped.is_none() => return self.term(frame, term, dot, gaps),
            _ => return Err(Error::unplaced("only a function takes arguments; check for a missing | or parenthesis")),
        };
        let mut arguments = Vec::new();
        for term in terms {
            let found = self.term(frame, term, dot, gaps)?;
            if matches!(name, "and" | "or") && self.is_true(&found.value)? == (name == "or") {
                return Ok(found);
            }
            arguments.push(found);
        }
        arguments.extend(piped);
        let found = self.call(name, arguments, gaps)?;
        if let Some((variable, keys)) = changed_variable(command) {
            let variable = frame.variable(variable)?;
            *variable = replaced(&variable.value, keys, &found.value).into();
            self.spend(
                Weight::of(&variable.value).map_err(Error::unplaced)?.items * if keys.is_empty() { 1 } else { STEP },
            )?;
        }
        Ok(found)
    }

    fn term(&mut self, frame: &mut Frame, term: &Expr, dot: &Found, gaps: Gaps) -> Result<Found> {
        self.spend(STEP)?;
        let value = match term {
            Expr::Dot(_) => return Ok(dot.clone()),
            Expr::Field(_, keys) => return self.follow(dot.clone(), "", keys),
            Expr::Variable(_, name, keys) => return self.follow(frame.variable(name)?.clone(), name, keys),
            Expr::Pipe(_, pipe) => return self.declare(frame, pipe, dot, gaps),
            Expr::Chain(_, inner, keys) => {
                let start = self.term(frame, inner, dot, gaps)?;
                return self.follow(start, "(...)", keys);
            }
            Expr::Identifier(_, name) => match self.tokens.whole(name) {
                Some(value) => from_json(value?),
                None => return self.call(name, Vec::new(), gaps),
            },
            Expr::String(_, literal) => text(self.tokens.reveal(literal)?),
            Expr::Number(_, Number::Int(number)) => Value::Int(*number),
            Expr::Number(_, Number::Uint(number)) => Value::Uint(*number),
            Expr::Number(_, Number::Float(number)) => Value::Float(*number),
            Expr::Bool(_, flag) => Value::Bool(*flag),
            Expr::Nil(_) => Value::Nil,
        };
        let weight = Weight::of(&value).map_err(Error::unplaced)?;
        self.spend(weight.bytes + (weight.items - 1) * STEP)?;
        Ok(value.into())
    }

    fn follow(&self, mut found: Found, start: &str, keys: &[SmolStr]) -> Result<Found> {
        let path = || format!("{start}.{}", keys.join("."));
        self.spend(keys.iter().map(|key| key.len() + 1).sum())?;
        for key in keys {
            if found.gap.is_some() {
                break;
            }
            let key = self.tokens.reveal(key)?;
            self.spend(key.len())?;
            found = match (found.value.field(&key), &found.value) {
                (None | Some(Value::Nil), Value::Map(_) | Value::Nil) => {
                    let gap = Gap { path: path(), key: key.into_owned(), parent: found.value };
                    Found { value: Value::Nil, gap: Some(Rc::new(gap)) }
                }
                (Some(value), _) => value.clone().into(),
                (None, other) => {
                    let (path, kind) = (path(), other.type_name());
                    let advice = if key == "Values" { "inside range or with, write $.Values" } else { "make it a map" };
                    return Err(Error::unplaced(format!("{path} looks for {key} in a {kind}; {advice}")));
                }
            };
        }
        Ok(found)
    }
}

fn function_name(command: &CommandNode) -> Option<&str> {
    if let Some(Expr::Identifier(_, name)) = command.args.first() { Some(name) } else { None }
}

/// Values cannot change, so `set $a.b ...` and its like assign to `$a`. With `$` that would leave `.` behind.
fn changed_variable(command: &CommandNode) -> Option<(&str, &[SmolStr])> {
    match command.args.as_slice() {
        [Expr::Identifier(_, function), Expr::Variable(_, name, keys), ..]
            if changes_its_map(function) && name != "$" =>
        {
            Some((name, keys))
        }
        _ => None,
    }
}

fn replaced(whole: &Value, keys: &[SmolStr], part: &Value) -> Value {
    match (keys, whole) {
        ([], _) => part.clone(),
        ([key, rest @ ..], Value::Map(entries)) => {
            let mut entries = entries.clone();
            let inner = replaced(whole.field(key).unwrap_or(&Value::Nil), rest, part);
            Arc::make_mut(&mut entries).insert(key.as_str().into(), inner);
            Value::Map(entries)
        }
        _ => whole.clone(),
    }
}
