//! Why a step cannot go on, and which class an API server's refusal is of.

use super::Target;
use super::rights::{Account, Need};
use crate::api::Reason;
use crate::client::Collection;
use crate::error::{ApiError, Failure};

impl Target {
    pub(super) fn explain(&self, error: ApiError, collection: &Collection, what: impl std::fmt::Display) -> Failure {
        self.account.explain(error, collection, what)
    }
}

impl Account {
    /// Explains the failure of a call about `what`, an object of `collection`.
    pub(super) fn explain(&self, error: ApiError, collection: &Collection, what: impl std::fmt::Display) -> Failure {
        match error.denied_verb() {
            Some("impersonate") if !self.is_remote() => {
                let message = format!("the operator may not act as {self}; bind it to the ClusterRole reins-operator");
                Failure::new(Reason::Authorization, message)
            }
            Some(verb) => self.denied(&[Need::new(verb, collection)]),
            None => {
                let remedy = match error.class() {
                    Reason::InvalidManifest if error.resource == "namespaces" && error.is_not_found() => {
                        "; create the namespace, or add it to the manifests"
                    }
                    Reason::InvalidManifest => "; correct the manifest",
                    Reason::PolicyEvaluationFailure if error.is_over_quota() => {
                        "; raise that quota, or free some of it"
                    }
                    Reason::PolicyEvaluationFailure => "; change the manifest to meet the cluster's policy",
                    _ => "",
                };
                let mut failure = Failure::from(error);
                failure.cause.message = format!("{what}: {}{remedy}", failure.cause.message.trim_end());
                failure
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_refusal_has_its_class() {
        let cases = [
            (401, "Unauthorized", Reason::Authentication, false),
            (
                403,
                r#"x is forbidden: User "u" cannot patch resource "x" in API group """#,
                Reason::Authorization,
                false,
            ),
            (403, "x is forbidden: exceeded quota", Reason::PolicyEvaluationFailure, false),
            (400, r#"admission webhook "w" denied the request"#, Reason::PolicyEvaluationFailure, false),
            (
                422,
                "x is forbidden: ValidatingAdmissionPolicy 'p' denied request",
                Reason::PolicyEvaluationFailure,
                false,
            ),
            (403, "unable to create new content because it is being terminated", Reason::NotFound, false),
            (422, "x is invalid", Reason::InvalidManifest, false),
            (500, "failed to create typed patch object: field not declared", Reason::InvalidManifest, false),
            (500, "failed calling webhook", Reason::Connectivity, true),
            (429, "slow down", Reason::Connectivity, true),
        ];
        for (code, message, reason, transient) in cases {
            let failure = Failure::from(ApiError::new(code, message));
            assert_eq!((failure.cause.reason, failure.transient), (reason, transient), "{message}");
        }
    }
}
