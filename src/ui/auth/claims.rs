//! Makes a Kubernetes user and groups of a provider's claims.

use serde_json::Value;

use crate::client::person::MAX_GROUPS;

/// As many bytes as a RunAction holds of a name.
const MAX_NAME: usize = 320;

#[derive(Clone)]
pub struct ClaimRules {
    pub username: String,
    pub username_prefix: String,
    pub groups: String,
    pub groups_prefix: String,
}

/// Whether the name is one of those that Kubernetes keeps for itself, such as `system:masters`.
pub fn is_reserved(name: &str) -> bool {
    name.trim_start().to_lowercase().starts_with("system:")
}

/// A server trims a header, and would so take " system:masters" for another name than was checked.
fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.len() <= MAX_NAME && name.trim() == name && !name.contains(char::is_control)
}

/// A name may have dots, as a URL has. If no claim has it, they lead into nested claims.
fn claim<'a>(claims: &'a Value, name: &str) -> Option<&'a Value> {
    let nested = || name.split('.').try_fold(claims, |outer, key| outer.get(key));
    claims.get(name).or_else(nested).filter(|value| !value.is_null())
}

impl ClaimRules {
    pub fn has_groups(&self, claims: &Value) -> bool {
        claim(claims, &self.groups).is_some()
    }

    /// Whether asking the UserInfo endpoint again would show a lost group. One that only repeats a token would not.
    pub fn stays_current(&self, id_token: &Value, user_info: &Value) -> bool {
        user_info.get("exp").is_none() && (self.has_groups(user_info) || !self.has_groups(id_token))
    }

    pub fn has_user(&self, claims: &Value) -> bool {
        claim(claims, &self.username).is_some()
    }

    pub fn user(&self, claims: &Value) -> Result<String, String> {
        let name = &self.username;
        let Some(text) = claim(claims, name).and_then(Value::as_str).filter(|text| !text.is_empty()) else {
            return Err(format!(
                "the provider has sent no text in the claim {name}; ask an administrator to set dashboard.oidc.usernameClaim or dashboard.oidc.scopes"
            ));
        };
        let user = format!("{}{text}", self.username_prefix);
        if name == "email" && claim(claims, "email_verified").is_some_and(|verified| *verified != true) {
            Err(format!(
                "the address {text} is not verified; verify it at the provider, or ask an administrator to have it send email_verified as true or to set dashboard.oidc.usernameClaim"
            ))
        } else if is_reserved(&user) {
            Err(format!("the name {user} belongs to Kubernetes itself; sign in with another account"))
        } else if !is_plain(&user) {
            Err(format!(
                "the claim {name} must have at most {MAX_NAME} bytes, no control character, and no space at its ends"
            ))
        } else {
            Ok(user)
        }
    }

    /// A provider may leave the claim out for someone who has no group. Reserved groups are left out.
    pub fn groups(&self, claims: &Value) -> Result<Vec<String>, String> {
        let name = &self.groups;
        let values = match claim(claims, name) {
            None => &[],
            Some(Value::Array(values)) => values.as_slice(),
            Some(one) => std::slice::from_ref(one),
        };
        let texts = values.iter().map(Value::as_str).collect::<Option<Vec<&str>>>().ok_or_else(|| {
            format!("the claim {name} is no list of names; ask an administrator to set dashboard.oidc.groupsClaim")
        })?;
        let prefixed = texts.iter().filter(|text| !text.is_empty()).map(|text| format!("{}{text}", self.groups_prefix));
        let mut groups = Vec::from_iter(prefixed.filter(|group| is_plain(group) && !is_reserved(group)));
        groups.sort();
        groups.dedup();
        // With too many, Entra ID sends only where to ask for them.
        if groups.len() > MAX_GROUPS || values.is_empty() && claims["_claim_names"].get(name).is_some() {
            return Err(format!(
                "the claim {name} has more than {MAX_GROUPS} groups; ask an administrator to have the provider send only those that the cluster uses"
            ));
        }
        Ok(groups)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn rules(username: &str, groups: &str, prefix: &str) -> ClaimRules {
        let [username, groups, username_prefix, groups_prefix] = [username, groups, prefix, prefix].map(str::to_owned);
        ClaimRules { username, username_prefix, groups, groups_prefix }
    }

    #[test]
    fn the_claims_and_their_prefixes_can_be_set() {
        let claims = json!({"login": "zoë", "realm": {"roles": ["b", "a", "b"]}, "https://a.example/team": "shop"});
        assert_eq!(rules("login", "", "id:").user(&claims).unwrap(), "id:zoë");
        assert_eq!(rules("", "realm.roles", "id:").groups(&claims).unwrap(), ["id:a", "id:b"]);
        assert_eq!(rules("", "https://a.example/team", "").groups(&claims).unwrap(), ["shop"]);
        assert_eq!(rules("", "groups", "").groups(&claims).unwrap(), [""; 0]);
    }

    #[test]
    fn what_makes_no_person_is_refused_with_its_remedy() {
        let rules = rules("email", "groups", "");
        for (claims, words) in [
            (json!({}), "usernameClaim"),
            (json!({"email": ""}), "usernameClaim"),
            (json!({"email": "a@b", "email_verified": false}), "not verified"),
            (json!({"email": "system:admin"}), "belongs to Kubernetes"),
            (json!({"email": "a\r\nb"}), "control character"),
        ] {
            assert!(rules.user(&claims).unwrap_err().contains(words), "{claims}");
        }
        assert!(rules.groups(&json!({"groups": [{"name": "a"}]})).unwrap_err().contains("groupsClaim"));
        let many = Vec::from_iter((0..=MAX_GROUPS).map(|number| number.to_string()));
        assert!(rules.groups(&json!({"groups": many})).unwrap_err().contains("more than 200"));
        assert!(rules.groups(&json!({"_claim_names": {"groups": "src1"}})).unwrap_err().contains("more than 200"));
    }

    #[test]
    fn user_info_is_trusted_only_if_it_has_the_groups_and_is_no_copy_of_a_token() {
        let (rules, with, without) = (rules("email", "groups", ""), json!({"groups": ["a"]}), json!({}));
        let copy = json!({"groups": ["a"], "exp": 1});
        let cases = [(&with, &with), (&without, &with), (&with, &without), (&with, &copy)];
        assert_eq!(cases.map(|(token, info)| rules.stays_current(token, info)), [true, true, false, false]);
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn no_claim_and_no_prefix_makes_a_system_name(text in "[ \t\n]?(system:|System:|tem:|:)?[a-z ]{0,3}", prefix in "(sys|system| |id:)?") {
            let (rules, claims) = (rules("name", "name", &prefix), json!({"name": text}));
            for name in rules.user(&claims).into_iter().chain(rules.groups(&claims).unwrap()) {
                prop_assert!(!name.trim().is_empty() && !name.trim().to_lowercase().starts_with("system:"));
            }
        }
    }
}
