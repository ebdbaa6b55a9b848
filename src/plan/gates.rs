//! An Environment's gates, and the terms of an approval.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::fields::{self, DEFAULT_WAIT};
use super::freeze::Window;
use super::signing::Policy;
use super::{AnyRun, order};
use crate::api::{self, Action, Approval, EnvironmentSpec, Person, Problem, Vote};
use crate::error::bail;
use crate::expr::{self, Error, Evaluator, Result};

#[derive(Debug, Clone, Default)]
pub struct Gates {
    /// The terms, and how long to wait for them.
    pub approval: Option<(Terms, SignedDuration)>,
    pub freezes: Vec<Window>,
    /// Steps hold their images to it. A mistake in it stops the stage before anyone approves.
    pub signing: Option<Arc<Policy>>,
}

impl Gates {
    /// The gates of the live Environment `name`. If they cannot be read, nothing may pass.
    pub fn read(name: &str, environment: Option<&Value>) -> Result<Self, Problem> {
        let field_path = format!("environments.{name}");
        let gone =
            || Problem::new(&field_path, "the Environment is gone, so its gates cannot be read; create it again");
        let spec: EnvironmentSpec = api::decode(&field_path, &environment.ok_or_else(gone)?["spec"])?;
        if expr::has_expression(&api::encode(&(&spec.approval, &spec.freeze)).to_string()) {
            bail!(field_path, "approval and freeze may hold no expression; write the values out");
        }
        let (evaluator, approval_path) = (Evaluator::new(&AnyRun, None), format!("{field_path}.approval"));
        let approval = spec.approval.as_ref().map(|approval| {
            let field_path = format!("{approval_path}.timeout");
            let time = approval.timeout.as_ref().map(|field| fields::duration(&evaluator, &field_path, field));
            Ok((Terms::read(&evaluator, &approval_path, &approval.terms)?, time.transpose()?.unwrap_or(DEFAULT_WAIT)))
        });
        let freezes =
            spec.freeze.iter().map(|freeze| Window::read(&format!("{field_path}.freeze.{}", freeze.name), freeze));
        let approval = approval.transpose().map_err(|error: Error| error.into_problem(&approval_path))?;
        let signing = Policy::read(name, &spec)?.map(Arc::new);
        Ok(Self { approval, signing, freezes: freezes.collect::<Result<_, _>>()? })
    }

    /// The name and end of the freeze that holds longest.
    pub fn freeze(&self, service: &str, now: Timestamp) -> Option<(&str, Timestamp)> {
        let windows = self.freezes.iter().filter(|window| window.covers(service));
        windows.filter_map(|window| Some((window.name.as_str(), window.end(now)?))).max_by_key(|(_, end)| *end)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Terms {
    message: String,
    /// With neither, RBAC alone decides.
    users: Vec<String>,
    groups: Vec<String>,
    minimum: usize,
    pub disallow_executor: bool,
}

impl Terms {
    pub const NO_EXECUTOR: &str =
        "disallowExecutor needs to know who started the run; create one with spec.triggeredBy set to your user name";

    pub fn read(evaluator: &Evaluator, field_path: &str, approval: &Approval) -> Result<Self> {
        let approvers = approval.approvers.clone().unwrap_or_default();
        let list = |key: &str, list: &[String]| {
            if list.is_empty() {
                Ok(Vec::new())
            } else {
                order::items(evaluator, &format!("{field_path}.approvers.{key}"), list)
            }
        };
        let minimum_path = format!("{field_path}.minimumCount");
        let minimum = approval.minimum_count.as_ref().map(|field| fields::count(evaluator, &minimum_path, field, 20));
        let terms = Self {
            message: evaluator.text(&format!("{field_path}.message"), &approval.message)?,
            users: list("users", &approvers.users)?,
            groups: list("groups", &approvers.groups)?,
            minimum: minimum.transpose()?.unwrap_or(1) as usize,
            disallow_executor: approval.disallow_executor,
        };
        if terms.groups.is_empty() && (1..terms.minimum).contains(&terms.users.len()) {
            bail!(minimum_path, "it is more than there are approvers; lower it, or name more");
        }
        Ok(terms)
    }

    fn approvers(&self) -> String {
        let groups = self.groups.iter().map(|group| format!("group {group}"));
        match Vec::from_iter(self.users.iter().cloned().chain(groups)).as_slice() {
            [] => "anyone who may approve".to_owned(),
            approvers => api::list(approvers),
        }
    }

    /// The group that makes `person` an approver, which is empty if none is needed.
    pub fn admit(&self, person: &Person, action: Action, executor: Option<&str>) -> Result<String, String> {
        let user = &person.user;
        if action == Action::Approve && self.disallow_executor && executor.is_none_or(|executor| executor == user) {
            return Err(format!("{user} started the run, and disallowExecutor is set; ask someone else"));
        }
        match self.groups.iter().find(|group| person.groups.contains(group)) {
            Some(group) => Ok(group.clone()),
            None if self.users.contains(user) || self.users.is_empty() && self.groups.is_empty() => Ok(String::new()),
            None => Err(format!(
                "{user} is not among the approvers, who are {}; a member must name the group in by.groups",
                self.approvers()
            )),
        }
    }

    /// Whose approvals count. Votes are judged again, because an Environment's terms can change.
    pub fn approved(&self, votes: &[Vote], executor: Option<&str>) -> BTreeSet<String> {
        let counts = |vote: &&Vote| {
            let person = Person { user: vote.user.clone(), groups: vec![vote.group.clone()] };
            vote.action == Action::Approve && self.admit(&person, vote.action, executor).is_ok()
        };
        votes.iter().filter(counts).map(|vote| vote.user.clone()).collect()
    }

    /// What is still awaited, if anything.
    pub fn awaited(&self, votes: &[Vote], executor: Option<&str>) -> Option<String> {
        let approved = self.approved(votes, executor);
        let missing = self.minimum.checked_sub(approved.len()).filter(|missing| *missing > 0)?;
        let so_far =
            if approved.is_empty() { String::new() } else { format!(" (approved by {})", api::list(approved)) };
        let question = api::because(&self.message);
        let approvals = if missing == 1 { "approval" } else { "approvals" };
        Some(format!("waiting for {missing} {approvals} from {}{so_far}{question}", self.approvers()))
    }
}
