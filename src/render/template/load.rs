//! Parses a template, and finds unknown functions even in branches that do not run.

use std::rc::Rc;

use gotmpl::parse::{Expr, ListNode, Node, PipeNode};

use super::{Engine, Template, at_line, functions, syntax};
use crate::expr::{Error, Result};

impl Engine<'_> {
    pub(super) fn parse(&mut self, path: Option<Rc<str>>, text: &str) -> Result<Template> {
        // A parsed action takes far more memory than its text.
        self.budget.spend(text.len() + 16 * action_bytes(text)).map_err(Error::unplaced)?;
        let (body, definitions) = syntax::parse(text).map_err(|(line, message)| {
            at_line(Error::unplaced(format!("not a valid template: {message}")), path.as_deref(), line)
        })?;
        self.check_list(&body, path.as_deref())?;
        for definition in definitions {
            self.check_list(&definition.body, path.as_deref())?;
            // As in Go, an empty definition does not replace another.
            if !definition.body.is_empty_tree() || !self.definitions.contains_key(&definition.name) {
                let template = Template { path: path.clone(), body: definition.body };
                self.definitions.insert(definition.name, Rc::new(template));
            }
        }
        Ok(Template { path, body })
    }

    fn check_list(&self, list: &ListNode, path: Option<&str>) -> Result<()> {
        list.nodes.iter().try_for_each(|node| match node {
            Node::List(inner) => self.check_list(inner, path),
            Node::Action(action) => self.check_pipe(&action.pipe, path),
            Node::Template(call) => call.pipe.iter().try_for_each(|pipe| self.check_pipe(pipe, path)),
            Node::If(branch) | Node::With(branch) | Node::Range(branch) => {
                self.check_pipe(&branch.pipe, path)?;
                self.check_list(&branch.body, path)?;
                branch.else_body.iter().try_for_each(|body| self.check_list(body, path))
            }
            _ => Ok(()),
        })
    }

    fn check_pipe(&self, pipe: &PipeNode, path: Option<&str>) -> Result<()> {
        pipe.commands.iter().flat_map(|command| &command.args).try_for_each(|term| self.check_term(term, path))
    }

    fn check_term(&self, term: &Expr, path: Option<&str>) -> Result<()> {
        match term {
            Expr::Pipe(_, pipe) => self.check_pipe(pipe, path),
            Expr::Chain(_, inner, _) => self.check_term(inner, path),
            Expr::Identifier(at, name) if !functions::is_known(name) && self.tokens.whole(name).is_none() => {
                Err(at_line(Error::unplaced(functions::why_not(name)), path, at.line))
            }
            _ => Ok(()),
        }
    }
}

fn action_bytes(text: &str) -> usize {
    text.split("{{").skip(1).map(|rest| 16 + rest.find("}}").unwrap_or(rest.len())).sum()
}
