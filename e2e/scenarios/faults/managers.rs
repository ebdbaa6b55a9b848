//! A secret manager that stays away.

use crate::secret_managers::{VALUE, deployed, reading, with_vault};
use crate::support::*;

#[test]
#[ignore = "make soak"]
fn runs_give_up_on_a_vault_that_stays_sealed_and_can_be_cancelled_while_it_is_silent() {
    let s = Scenario::in_sandbox();
    let (vault, rita) = (with_vault(&s, json!([{"path": "secret/shop"}])), s.runner());
    reading(&s, &["vault:secret/shop/db#password"]);
    s.start().succeeds();

    vault.freeze(true);
    let silent = s.start();
    silent.says_while_running("reading secrets");
    rita.does(&silent, "Cancel", "");
    silent.reaches("Cancelled");
    vault.freeze(false);

    vault.put("shop/db", json!({"password": "curlew-slate-0815"}));
    s.steps(json!([rolling(), pause("go"), rolling().with("/name", "again")]));
    let midway = s.start();
    s.during(&midway, "dev/go", || vault.seal());
    let new = s.start();
    midway.reports("RolledBack", "Connectivity", &["Vault is sealed"]);
    assert_eq!(deployed(&s), VALUE);
    new.reports("Failed", "Connectivity", &["Vault is sealed"]);
}
