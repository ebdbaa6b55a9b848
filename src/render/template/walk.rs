//! Runs a template's text, branches and loops.

use gotmpl::Value;
use gotmpl::parse::{BranchNode, Expr, ListNode, Node, PipeNode, SmolStr};

use super::budget::{STEP, Weight};
use super::syntax::line;
use super::value::{Found, printed};
use super::{Engine, Rendered, Template, at_line};
use crate::api::suggest;
use crate::expr::{Error, Result};

/// Counts blocks, parentheses, `include` and `tpl` alike.
const MAX_NESTING: usize = 400;
const MAX_VARIABLES: usize = 1000;

/// One run of one template.
pub struct Frame<'t> {
    path: Option<&'t str>,
    variables: Vec<(SmolStr, Found)>,
    output: Rendered,
}

impl Frame<'_> {
    pub fn variable(&mut self, name: &str) -> Result<&mut Found> {
        let found = self.variables.iter_mut().rev().find(|(known, _)| known == name);
        found.map(|(_, value)| value).ok_or_else(|| Error::unplaced(format!("{name} is not declared; use {name} :=")))
    }

    pub fn bind(&mut self, pipe: &PipeNode, name: &SmolStr, found: Found) -> Result<()> {
        if pipe.is_assign {
            *self.variable(name)? = found;
        } else if self.variables.len() < MAX_VARIABLES {
            self.variables.push((name.clone(), found));
        } else {
            return Err(Error::unplaced(format!("over {MAX_VARIABLES} variables are declared; use a dict")));
        }
        Ok(())
    }
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

impl Engine<'_> {
    pub(super) fn run(&mut self, template: &Template, dot: Found) -> Result<Rendered> {
        let variables = vec![("$".into(), dot.clone())];
        let mut frame = Frame { path: template.path.as_deref(), variables, output: Rendered::default() };
        self.block(&mut frame, &template.body, &dot)?;
        Ok(frame.output)
    }

    pub(super) fn include(&mut self, name: &str, dot: Found) -> Result<Rendered> {
        let name = self.tokens.reveal(name)?;
        let Some(template) = self.definitions.get(&*name).cloned() else {
            let mut names: Vec<_> = self.definitions.keys().collect();
            names.sort();
            return Err(Error::unplaced(format!("no template is defined as {name}; {}", suggest(&name, names))));
        };
        self.run(&template, dot)
    }

    pub(super) fn spend(&self, fuel: usize) -> Result<()> {
        self.budget.spend(fuel).map_err(Error::unplaced)
    }

    pub(super) fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.spend(STEP)?;
        if self.depth == MAX_NESTING {
            return Err(Error::unplaced("templates nest too deep; check for one that includes itself without end"));
        }
        self.depth += 1;
        let outcome = work(self);
        self.depth -= 1;
        outcome
    }

    fn block(&mut self, frame: &mut Frame, block: &ListNode, dot: &Found) -> Result<Flow> {
        self.nested(|this| {
            for node in &block.nodes {
                let flow = this.node(frame, node, dot).map_err(|error| at_line(error, frame.path, line(node)))?;
                if flow != Flow::Next {
                    return Ok(flow);
                }
            }
            Ok(Flow::Next)
        })
    }

    fn node(&mut self, frame: &mut Frame, node: &Node, dot: &Found) -> Result<Flow> {
        match node {
            Node::Text(text) => {
                self.spend(STEP + text.text.len())?;
                frame.output.copy(&text.text, line(node)).map_err(Error::unplaced)?;
            }
            Node::Action(action) if action.pipe.decl.is_empty() => {
                let text = self.action_text(frame, &action.pipe, dot)?;
                self.spend(STEP + text.len())?;
                frame.output.print(&text, line(node)).map_err(Error::unplaced)?;
            }
            Node::Action(action) => drop(self.declare(frame, &action.pipe, dot, Gaps::Refused)?),
            Node::Template(call) => {
                let inner = match &call.pipe {
                    Some(pipe) => self.declare(frame, pipe, dot, Gaps::Refused)?,
                    None => Value::Nil.into(),
                };
                let included = self.include(&call.name, inner)?;
                self.spend(included.text().len())?;
                frame.output.print(included.text(), line(node)).map_err(Error::unplaced)?;
            }
            Node::If(branch) | Node::With(branch) | Node::Range(branch) => {
                let declared = frame.variables.len();
                let flow = match node {
                    Node::Range(_) => self.range(frame, branch, dot),
                    _ => self.choose(frame, branch, dot, matches!(node, Node::With(_))),
                };
                frame.variables.truncate(declared);
                return flow;
            }
            Node::List(block) => return self.block(frame, block, dot),
            Node::Break(_) => return Ok(Flow::Break),
            Node::Continue(_) => return Ok(Flow::Continue),
            Node::Define(_) => self.spend(STEP)?,
        }
        Ok(Flow::Next)
    }

    fn action_text(&mut self, frame: &mut Frame, pipe: &PipeNode, dot: &Found) -> Result<String> {
        // An expression that is only printed can stay a token, and so stay data.
        if let [command] = pipe.commands.as_slice() {
            match command.args.as_slice() {
                [Expr::String(_, text)] => return Ok(text.to_string()),
                [Expr::Identifier(_, name)] if self.tokens.whole(name).is_some() => return Ok(name.to_string()),
                _ => {}
            }
        }
        match self.pipeline(frame, pipe, dot, Gaps::Refused)? {
            Found { gap: Some(gap), .. } => Err(gap.error()),
            Found { value: Value::Nil, .. } => Err(Error::unplaced("there is no value to print; add `| default`")),
            Found { value, .. } => Weight::of(&value).map(|_| printed(&value)).map_err(Error::unplaced),
        }
    }

    fn choose(&mut self, frame: &mut Frame, branch: &BranchNode, dot: &Found, moves: bool) -> Result<Flow> {
        let test = self.declare(frame, &branch.pipe, dot, Gaps::Allowed)?;
        if self.is_true(&test.value)? {
            return self.block(frame, &branch.body, if moves { &test } else { dot });
        }
        self.otherwise(frame, branch, dot)
    }

    fn otherwise(&mut self, frame: &mut Frame, branch: &BranchNode, dot: &Found) -> Result<Flow> {
        branch.else_body.as_ref().map_or(Ok(Flow::Next), |body| self.block(frame, body, dot))
    }

    fn range(&mut self, frame: &mut Frame, branch: &BranchNode, dot: &Found) -> Result<Flow> {
        let subject = self.pipeline(frame, &branch.pipe, dot, Gaps::Allowed)?.value;
        let entries: Box<dyn Iterator<Item = (Value, Value)>> = match &subject {
            Value::List(items) => Box::new((0..).map(Value::Int).zip(items.iter().cloned())),
            Value::Map(entries) => {
                Box::new(entries.iter().map(|(key, item)| (Value::String(key.clone()), item.clone())))
            }
            Value::Int(count) => Box::new((0..*count).map(|index| (Value::Int(index), Value::Int(index)))),
            Value::Nil => Box::new(std::iter::empty()),
            other => return Err(Error::unplaced(format!("range got a {}; give it a list or map", other.type_name()))),
        };
        let mut entries = entries.peekable();
        if entries.peek().is_none() {
            return self.otherwise(frame, branch, dot);
        }
        let declared = frame.variables.len();
        for (key, item) in entries {
            for (name, value) in branch.pipe.decl.iter().rev().zip([item.clone(), key]) {
                frame.bind(&branch.pipe, name, value.into())?;
            }
            if self.block(frame, &branch.body, &item.into())? == Flow::Break {
                break;
            }
            frame.variables.truncate(declared);
        }
        Ok(Flow::Next)
    }
}

/// Whether a function that would turn a missing value into output may have one.
#[derive(Clone, Copy, PartialEq)]
pub enum Gaps {
    Allowed,
    Refused,
}
