//! One person, their client, and what the API server says of their rights.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::join_all;

use super::memo::{Ages, Limit, Memo};
use super::scope::{KINDS, Scope};
use crate::api::{API_VERSION, Person};
use crate::client::{Collection, ProjectClient, person};
use crate::error::ApiResult;
use crate::plan::Kind;

/// A right that is taken away must end soon.
const GRANTED: Ages = Ages { fresh: 6, usable: 10, in_outage: 120 };
/// The cache of `reins ui` has only what its person could read, so an outage need hide nothing.
const GRANTED_TO_OWNER: Ages = Ages { in_outage: u64::MAX, ..GRANTED };
/// A missing right can wait, and most are missing: those in other teams' projects.
const DENIED: Ages = Ages { fresh: 15, usable: 3600, in_outage: 3600 };
/// However many projects a cluster has, a viewer asks again about only so many in a second.
const PROJECTS_A_SECOND: u64 = 2;

pub struct Viewer {
    pub me: Person,
    /// It acts as the person.
    pub client: Arc<ProjectClient>,
    rights: Memo<bool>,
    is_owner: bool,
}

pub fn collection(kind: Kind, namespace: &str) -> Collection {
    Collection::regular(API_VERSION, &format!("{kind:?}"), namespace)
}

/// A right that cannot be checked may be gone, so it opens nothing that is still being brought up to date.
fn oldest_grant(is_owner: bool, is_stale: bool) -> Limit {
    if is_owner || is_stale { |ages| ages.in_outage } else { |ages| ages.usable }
}

impl Viewer {
    pub fn new(me: Person, client: Arc<ProjectClient>) -> Self {
        Self { me, client, rights: Memo::default(), is_owner: false }
    }

    /// The person whose own client fills the cache.
    pub fn owner(me: Person, client: Arc<ProjectClient>) -> Self {
        Self { is_owner: true, ..Self::new(me, client) }
    }

    /// An empty `name` asks for all objects.
    pub async fn right(&self, verb: &str, collection: Collection, name: &str) -> ApiResult<bool> {
        self.review(verb, collection, name, DENIED, false).await
    }

    async fn review(
        &self,
        verb: &str,
        collection: Collection,
        name: &str,
        denied: Ages,
        is_stale: bool,
    ) -> ApiResult<bool> {
        let key = format!("{verb} {} {} {} {name}", collection.api_version, collection.plural, collection.namespace);
        let ask = || {
            let (client, verb, name) = (self.client.kube.clone(), verb.to_owned(), name.to_owned());
            let granted = if self.is_owner { GRANTED_TO_OWNER } else { GRANTED };
            async move {
                let is_allowed = person::may(&client, &verb, &collection, &name).await?;
                Ok((is_allowed, if is_allowed { granted } else { denied }))
            }
        };
        self.rights.get_within(key, oldest_grant(self.is_owner, is_stale), ask).await
    }

    /// A question that the server does not answer counts as no.
    pub async fn may(&self, verb: &str, kind: Kind, project: &str, name: &str) -> bool {
        self.right(verb, collection(kind, project), name).await.unwrap_or(false)
    }

    /// Which of these projects the person sees, and which kinds there. `is_stale` says that the cache learns nothing new.
    pub async fn scope(&self, projects: BTreeSet<String>, is_stale: bool) -> Scope {
        let denied = Ages { fresh: DENIED.fresh.max(projects.len() as u64 / PROJECTS_A_SECOND), ..DENIED };
        let lists = async |kind: Kind, project: &str| {
            self.review("list", collection(kind, project), "", denied, is_stale).await
        };
        // For those who see all projects, this spares a question for each.
        let everywhere = join_all(KINDS.map(|kind| lists(kind, ""))).await;
        let in_project = async |position: usize, project: &str| match everywhere[position] {
            Ok(true) => Ok(true),
            _ => lists(KINDS[position], project).await,
        };
        let kinds_in = async |project: &String| match in_project(0, project).await {
            Ok(true) => join_all(Vec::from_iter((0..KINDS.len()).map(|position| in_project(position, project)))).await,
            other => vec![other],
        };
        let (answers, mut scope) = (join_all(Vec::from_iter(projects.iter().map(kinds_in))).await, Scope::default());
        scope.has_all = everywhere[0] == Ok(true);
        for (project, answers) in projects.into_iter().zip(answers) {
            let allowed = KINDS.into_iter().zip(&answers).filter(|(_, answer)| **answer == Ok(true));
            let kinds = BTreeSet::from_iter(allowed.map(|(kind, _)| kind));
            if kinds.contains(&Kind::PipelineRun) {
                scope.projects.insert(project, kinds);
            }
            scope.unchecked = scope.unchecked.or(answers.into_iter().find_map(Result::err));
        }
        scope
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unchecked_right_outlasts_ten_seconds_only_for_stale_pages_or_the_owner() {
        assert_eq!(oldest_grant(false, false)(GRANTED), 10);
        assert_eq!(oldest_grant(false, true)(GRANTED), 120);
        assert_eq!(oldest_grant(true, false)(GRANTED_TO_OWNER), u64::MAX);
    }
}
