//! Opens, reads and closes pull requests, which GitLab calls merge requests.

use http::Method;
use serde_json::{Value, json};

use super::client::Forge;
use crate::api::GitProvider::{self, GitHub, GitLab, Gitea};
use crate::api::names::percent_encode;
use crate::api::{self, Reason};
use crate::error::{Failure, Result};

const MAX_LINK: usize = 500;

pub struct Proposal<'a> {
    pub head: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
}

#[derive(Debug, PartialEq)]
pub struct PullRequest {
    pub number: u64,
    /// Its page.
    pub url: String,
    pub standing: Standing,
    /// Gitea says so also while it still checks.
    pub may_conflict: bool,
}

#[derive(Debug, PartialEq)]
pub enum Standing {
    Open,
    /// With the commit that the base branch was moved to.
    Merged(String),
    Closed,
}

fn read(provider: GitProvider, reply: &Value) -> Option<PullRequest> {
    let text = |key: &str| reply[key].as_str().filter(|text| !text.is_empty());
    let (number, url, is_merged, commit) = match provider {
        // A fast-forward makes no merge commit, and ends at the squashed commit or else at the branch's own.
        GitLab => {
            let commit = ["merge_commit_sha", "squash_commit_sha", "sha"].into_iter().find_map(text);
            ("iid", "web_url", text("state")? == "merged", commit)
        }
        // Before the merge, GitHub's merge_commit_sha is that of a trial. Its lists leave out `merged`.
        GitHub | Gitea => {
            ("number", "html_url", reply["merged"] == true || text("merged_at").is_some(), text("merge_commit_sha"))
        }
    };
    let is_hash = |text: &&str| text.len() >= 40 && text.len() <= 64 && text.bytes().all(|c| c.is_ascii_hexdigit());
    let standing = match text("state")? {
        _ if is_merged => Standing::Merged(commit.filter(is_hash)?.to_owned()),
        "closed" => Standing::Closed,
        _ => Standing::Open,
    };
    let url = api::shorten(text(url)?, MAX_LINK).replace(char::is_control, "");
    let may_conflict = reply["mergeable"] == false || reply["has_conflicts"] == true;
    Some(PullRequest { number: reply[number].as_u64()?, url, standing, may_conflict })
}

impl Forge {
    fn collection(&self) -> &'static str {
        if self.provider == GitLab { "/merge_requests" } else { "/pulls" }
    }

    fn understood(&self, reply: &Value) -> Result<PullRequest> {
        // A server may say that one is merged before it has stored the commit.
        let message =
            format!("the server's reply is no pull request of {:?}; check the Connector's provider", self.provider);
        read(self.provider, reply).ok_or_else(|| Failure::new(Reason::Connectivity, message))
    }

    pub async fn pull_request(&self, number: u64) -> Result<PullRequest> {
        self.understood(&self.call(Method::GET, &format!("{}/{number}", self.collection()), None).await?)
    }

    /// The one from the repository's own branch `head`, whether it is open or not.
    pub async fn find_pull_request(&self, head: &str, base: &str) -> Result<Option<PullRequest>> {
        let (head, base) = (percent_encode(head), percent_encode(base));
        let path = match self.provider {
            GitHub => format!("/pulls?state=all&head={}:{head}", self.owner),
            GitLab => format!("/merge_requests?state=all&source_branch={head}"),
            Gitea => format!("/pulls/{base}/{head}"),
        };
        let found = match self.call(Method::GET, &path, None).await {
            Err(failure) if self.provider == Gitea && failure.cause.reason == Reason::NotFound => return Ok(None),
            found => found?,
        };
        let Value::Array(all) = &found else { return self.understood(&found).map(Some) };
        // The oldest comes last. GitLab also lists those from a fork's branch of that name.
        let own = all.iter().rfind(|one| one["source_project_id"] == one["target_project_id"]);
        own.map(|own| self.understood(own)).transpose()
    }

    pub async fn open_pull_request(&self, Proposal { head, base, title, body }: Proposal<'_>) -> Result<PullRequest> {
        let fields = match self.provider {
            // GitLab runs a line that starts with a slash as a command, such as /merge.
            GitLab => {
                let lines = body.lines().map(|line| match line.trim_start().starts_with('/') {
                    true => line.replacen('/', r"\/", 1),
                    false => line.to_owned(),
                });
                let description = Vec::from_iter(lines).join("\n").replace('\r', "");
                json!({"source_branch": head, "target_branch": base, "title": title, "description": description})
            }
            GitHub | Gitea => json!({"head": head, "base": base, "title": title, "body": body}),
        };
        self.understood(&self.call(Method::POST, self.collection(), Some(fields)).await?)
    }

    /// Gives it as it is afterwards, since a merge may have come first.
    pub async fn close_pull_request(&self, number: u64) -> Result<PullRequest> {
        self.change_standing(number, Standing::Open, ["close", "closed"]).await
    }

    pub async fn reopen_pull_request(&self, number: u64) -> Result<PullRequest> {
        self.change_standing(number, Standing::Closed, ["reopen", "open"]).await
    }

    async fn change_standing(&self, number: u64, from: Standing, [event, state]: [&str; 2]) -> Result<PullRequest> {
        let (method, fields) = match self.provider {
            GitLab => (Method::PUT, json!({"state_event": event})),
            GitHub | Gitea => (Method::PATCH, json!({"state": state})),
        };
        let changed = self.call(method, &format!("{}/{number}", self.collection()), Some(fields)).await;
        let after = self.pull_request(number).await?;
        if after.standing != from {
            return Ok(after);
        }
        changed?;
        Err(Failure::new(Reason::Connectivity, format!("{} is not {state} yet; {event} it", after.url)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conflict_is_told_only_once_the_server_knows_of_it() {
        for (provider, key, value, expected) in [
            (GitHub, "mergeable", Value::Null, false),
            (GitHub, "mergeable", json!(false), true),
            (GitLab, "has_conflicts", json!(false), false),
            (GitLab, "has_conflicts", json!(true), true),
        ] {
            let reply = json!({"state": "open", "number": 1, "iid": 1, "html_url": "u", "web_url": "u", key: value});
            assert_eq!(read(provider, &reply).unwrap().may_conflict, expected, "{reply}");
        }
    }

    #[test]
    fn each_way_to_merge_gives_the_commit_that_the_branch_was_moved_to() {
        let [a, b, c] = ["a", "b", "c"].map(|digit| digit.repeat(40));
        let merged = |commit: &str| Some(Standing::Merged(commit.to_owned()));
        for (provider, mut reply, expected) in [
            (GitHub, json!({"state": "open", "merged_at": null, "merge_commit_sha": a}), Some(Standing::Open)),
            (GitHub, json!({"state": "closed", "merged_at": null, "merge_commit_sha": a}), Some(Standing::Closed)),
            (GitHub, json!({"state": "closed", "merged_at": "2030", "merge_commit_sha": a}), merged(&a)),
            (Gitea, json!({"state": "closed", "merged": true, "merge_commit_sha": null}), None),
            (Gitea, json!({"state": "closed", "merged": true, "merge_commit_sha": "--upload-pack"}), None),
            (GitLab, json!({"state": "locked", "sha": a}), Some(Standing::Open)),
            (GitLab, json!({"state": "closed", "sha": a}), Some(Standing::Closed)),
            (GitLab, json!({"state": "merged", "sha": a, "squash_commit_sha": b, "merge_commit_sha": c}), merged(&c)),
            (
                GitLab,
                json!({"state": "merged", "sha": a, "squash_commit_sha": b, "merge_commit_sha": null}),
                merged(&b),
            ),
            (GitLab, json!({"state": "merged", "sha": a}), merged(&a)),
        ] {
            for (key, value) in
                [("number", json!(1)), ("iid", json!(1)), ("html_url", json!("u")), ("web_url", json!("u"))]
            {
                reply[key] = value;
            }
            assert_eq!(read(provider, &reply).map(|own| own.standing), expected, "{reply}");
        }
    }
}
