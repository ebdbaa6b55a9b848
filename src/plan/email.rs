//! Email: an Smtp Connector's address and settings, and whom it may write to.

use lettre::Address;
use lettre::message::{Mailbox, Mailboxes};

use super::fields::known;
use crate::api::{self, ConnectorSpec, Email, Problem};
use crate::error::bail;
use crate::expr::{self, Evaluator, Result};

const MAX_RECIPIENTS: usize = 50;
/// A notification's addresses stand in the status once for each message.
const MAX_NOTIFIED_BYTES: usize = 600;
const MAX_BODY: usize = 256 * 1024;

/// An `email` step, with its fields evaluated.
pub struct EmailPlan {
    pub connector: String,
    pub to: Vec<String>,
    pub cc: Vec<String>,
    pub subject: String,
    pub body: String,
}

/// An item may hold several addresses between commas, as an input does. A wrong one is kept, for its error.
fn split(text: &str) -> Vec<String> {
    match text.trim().parse::<Mailboxes>() {
        Ok(all) => all.iter().map(|own| own.email.to_string()).collect(),
        Err(_) => text.split(',').map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned).collect(),
    }
}

fn addresses(evaluator: &Evaluator, field_path: &str, items: &[String]) -> Result<Vec<String>> {
    let texts = expr::all(items.iter().map(|text| evaluator.text(field_path, text)))?;
    Ok(texts.iter().flat_map(|text| split(text)).collect())
}

pub fn email_plan(evaluator: &Evaluator, field_path: &str, step: &Email) -> Result<EmailPlan> {
    let field = |key: &str| format!("{field_path}.email.{key}");
    let texts = [("connectorRef", &step.connector_ref.name), ("subject", &step.subject), ("body", &step.body)];
    let texts = expr::all(texts.map(|(key, text)| evaluator.text(&field(key), text)))?;
    let [connector, subject, body] = texts.try_into().unwrap_or_default();
    let (to, cc) = (addresses(evaluator, &field("to"), &step.to)?, addresses(evaluator, &field("cc"), &step.cc)?);
    if to.is_empty() && !step.to.is_empty() {
        bail!(field("to"), "it gives no address; give one, or leave the field out");
    } else if to.len() + cc.len() > MAX_RECIPIENTS {
        bail!(field("to"), "there are more than {MAX_RECIPIENTS} addresses; write to a mailing list");
    } else if body.len() > MAX_BODY {
        bail!(field("body"), "it is past the limit of 256 KiB; shorten it");
    }
    Ok(EmailPlan { connector, to, cc, subject, body })
}

/// Checks the addresses of a step, as far as they are known. Without a run, an expression's value may be made up.
pub(super) fn check_step(
    evaluator: &Evaluator,
    field_path: &str,
    step: &Email,
    spec: &ConnectorSpec,
    is_for_a_run: bool,
) -> Result<(), Problem> {
    let field_path = format!("{field_path}.email");
    check_written(&field_path, &step.to, spec)?;
    for (key, items) in [("to", &step.to), ("cc", &step.cc)] {
        let field_path = format!("{field_path}.{key}");
        for item in items.iter().filter(|item| is_for_a_run || !expr::has_expression(item)) {
            for text in known(addresses(evaluator, &field_path, std::slice::from_ref(item)))?.unwrap_or_default() {
                recipient(spec, &text).map_err(|why| Problem::new(&field_path, why))?;
            }
        }
    }
    Ok(())
}

/// The addresses of a run's notification. Whether they may be written to shows in its result, and holds up no run.
pub(super) fn notified(evaluator: &Evaluator, field_path: &str, items: &[String]) -> Result<Vec<String>> {
    let field_path = format!("{field_path}.to");
    let all = addresses(evaluator, &field_path, items)?;
    if all.iter().map(String::len).sum::<usize>() > MAX_NOTIFIED_BYTES {
        bail!(
            field_path,
            "the addresses are past the limit of {MAX_NOTIFIED_BYTES} bytes in all; write to a mailing list"
        );
    }
    Ok(all)
}

/// Checks the `to` beside a reference to the Connector `spec`, where it holds no expression.
pub(super) fn check_written(field_path: &str, to: &[String], spec: &ConnectorSpec) -> Result<(), Problem> {
    let field_path = format!("{field_path}.to");
    match &spec.email {
        None if !to.is_empty() => bail!(field_path, "only an Smtp Connector takes addresses; remove them"),
        Some(settings) if to.is_empty() && settings.to.is_empty() => bail!(field_path, "{NOBODY}"),
        _ => {}
    }
    for text in to.iter().filter(|text| !expr::has_expression(text)).flat_map(|text| split(text)) {
        recipient(spec, &text).map_err(|why| Problem::new(&field_path, why))?;
    }
    Ok(())
}

pub const NOBODY: &str = "there is nobody to write to; set to, or the Connector's email.to";

fn admits(pattern: &str, address: &Address) -> bool {
    // Some servers pass mail on to the domain that such a user part names.
    let is_routed = address.user().contains(['%', '!', '@', '"']);
    match pattern.strip_prefix("*@") {
        Some(domain) => !is_routed && domain.eq_ignore_ascii_case(address.domain()),
        None => pattern == "*" || pattern.eq_ignore_ascii_case(address.as_ref()),
    }
}

/// The address, if the Connector may write to it.
pub fn recipient(spec: &ConnectorSpec, text: &str) -> Result<Address, String> {
    let shown = api::shorten(text, 100);
    let Mailbox { email: address, .. } =
        text.parse().map_err(|_| format!("\"{shown}\" is no email address; write one like ops@acme.example"))?;
    let mut allowed = spec.email.iter().flat_map(|settings| &settings.allowed_recipients);
    let refusal = || format!("the Connector may not write to {shown}; add it to its email.allowedRecipients");
    allowed.any(|pattern| admits(pattern, &address)).then_some(address).ok_or_else(refusal)
}

/// Checks an Smtp Connector's settings, and gives its sender.
pub fn sender(spec: &ConnectorSpec) -> Result<Mailbox, Problem> {
    let Some(settings) = &spec.email else { bail!("spec.email", "set it, with from and allowedRecipients") };
    let is_pattern = |text: &&String| *text == "*" || text.replacen("*@", "a@", 1).parse::<Address>().is_ok();
    let has_other_star = |text: &&String| *text != "*" && text.strip_prefix("*@").unwrap_or(text).contains('*');
    if let Some(wrong) = settings.allowed_recipients.iter().find(|text| !is_pattern(text) || has_other_star(text)) {
        bail!("spec.email.allowedRecipients", "\"{wrong}\" does not fit; write an address, *@DOMAIN or *");
    }
    for text in &settings.to {
        recipient(spec, text).map_err(|why| Problem::new("spec.email.to", why))?;
    }
    if settings.insecure && spec.url.starts_with("smtps:") {
        bail!(
            "spec.email.insecure",
            "smtps:// always uses TLS; remove it, and put a private CA in the Secret as ca.crt"
        );
    }
    let wrong = |_| Problem::new("spec.email.from", "write reins@acme.example, or Reins <reins@acme.example>");
    settings.from.parse().map_err(wrong)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::{Project, typed};
    use crate::plan::{Kind, Request, RunInfo, build, check_connector};

    const MAIL: &str = "{type: Smtp, url: 'smtp://mail.example',
        email: {from: 'Reins <reins@acme.example>', allowedRecipients: ['*@acme.example', Boss@other.example]}}";

    #[test]
    fn only_the_addresses_that_the_connector_names_are_written_to() {
        let spec = typed(MAIL);
        for good in ["a@acme.example", "a+b@ACME.example", "boss@other.example", "A <a@acme.example>"] {
            assert!(recipient(&spec, good).is_ok(), "{good}");
        }
        for bad in [
            "a@other.example",
            "a@sub.acme.example",
            "a@notacme.example",
            "a%other.example@acme.example",
            "\"a@other.example\"@acme.example",
            "a@acme.example\r\nBcc: b@other.example",
            "a@acme.example <a@other.example>",
            "",
        ] {
            assert!(recipient(&spec, bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn addresses_may_be_pasted_with_their_names() {
        assert_eq!(split("\"Doe, Jo\" <jo@acme.example>, b@acme.example "), ["jo@acme.example", "b@acme.example"]);
        assert_eq!(split("a@acme.example, nobody,"), ["a@acme.example", "nobody"]);
    }

    #[test]
    fn a_connectors_mistake_names_its_field() {
        for (right, wrong, field) in [
            ("smtp://mail.example", "https://mail.example", "spec.url"),
            ("smtp://mail.example", "smtp://me@mail.example", "spec.url"),
            ("Reins <reins@acme.example>", "Reins", "spec.email.from"),
            ("*@acme.example", "acme.example", "spec.email.allowedRecipients"),
            ("*@acme.example", "ops-*@acme.example", "spec.email.allowedRecipients"),
            ("from:", "to: [a@b.example], from:", "spec.email.to"),
        ] {
            let project = Project::new("{}").with(Kind::Connector, "mail", &MAIL.replace(right, wrong));
            let message = project.resolve(|all| check_connector("mail", all)).unwrap_err();
            assert!(message.starts_with(field), "{message}");
        }
    }

    #[test]
    fn a_wrong_address_stops_a_run_for_its_step_but_only_the_check_for_a_notification() {
        let project = |fields: &str| Project::new(fields).with(Kind::Connector, "mail", MAIL);
        let step = |fields: &str| {
            let step = format!("{{email: {{connectorRef: {{name: mail}}, subject: a, {fields}}}}}");
            project(&format!("{{variables: {{who: '<+input>.regex(.*)'}}, stages: [{{name: s, steps: [{step}]}}]}}"))
        };
        let by_input = step("to: [a@acme.example], cc: [<+pipeline.variables.who>]");
        assert!(by_input.check().is_ok() && by_input.plan("who: 'b@acme.example, c@acme.example'").is_ok());
        assert!(by_input.plan("who: b@other.example").unwrap_err().contains("email.cc: the Connector may not write"));
        assert!(step("body: a").check().unwrap_err().contains(NOBODY));

        let notifying = project(
            "{notifications: [{connectorRef: {name: mail}, to: ['a@other.example, <+pipeline.name>@acme.example', b@other.example]}],
              stages: [{name: s, steps: [{wait: {duration: 1s}}]}]}",
        );
        assert_eq!(
            notifying.plan("{}").unwrap().notifications[0].to,
            ["a@other.example", "p@acme.example", "b@other.example"]
        );
        let check = Request { run: RunInfo::any("shop", "p"), ..Request::default() };
        assert!(notifying.resolve(|all| build(&check, all)).unwrap_err().contains("may not write to b@other.example"));
    }
}
