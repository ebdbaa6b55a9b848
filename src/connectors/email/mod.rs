//! Sends email by an Smtp Connector.

mod session;

use jiff::Timestamp;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::{Address, Message};

use super::{Connector, ProjectConnectors, SILENCE, within};
use crate::api::{self, ConnectorType, Reason};
use crate::error::{Failure, Result};
use crate::plan::email::{NOBODY, recipient, sender};

const MAX_SUBJECT: usize = 250;

#[derive(Clone, Copy)]
pub struct Letter<'a> {
    /// Empty for the Connector's own.
    pub to: &'a [String],
    pub cc: &'a [String],
    pub subject: &'a str,
    pub body: &'a str,
    /// Goes into the `Message-ID`, by which a mailbox can drop a message that comes twice.
    pub id: &'a str,
    pub time: Timestamp,
}

fn addressees<'a>(spec: &'a api::ConnectorSpec, letter: &Letter<'a>) -> &'a [String] {
    spec.email.as_ref().filter(|_| letter.to.is_empty()).map_or(letter.to, |settings| &settings.to)
}

fn compose(spec: &api::ConnectorSpec, letter: &Letter) -> Result<Message> {
    let from = sender(spec)?;
    let admit = |texts: &[String]| -> Result<Vec<Address>> {
        texts.iter().map(|text| recipient(spec, text).map_err(Failure::invalid)).collect()
    };
    let (to, cc) = (admit(addressees(spec, letter))?, admit(letter.cc)?);
    if to.is_empty() {
        return Err(Failure::invalid(NOBODY));
    }
    // It keeps notes of absence from coming back.
    let is_automatic = HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".to_owned());
    let builder = Message::builder()
        .message_id(Some(format!("<{}@{}>", letter.id, from.email.domain())))
        .from(from)
        .date(letter.time.into())
        .subject(api::shorten(&letter.subject.replace(char::is_control, " "), MAX_SUBJECT))
        .header(ContentType::TEXT_PLAIN)
        .raw_header(is_automatic);
    let builder = to.into_iter().fold(builder, |builder, address| builder.to(address.into()));
    let builder = cc.into_iter().fold(builder, |builder, address| builder.cc(address.into()));
    let lines = letter.body.replace("\r\n", "\n").replace('\r', "\n");
    builder.body(lines).map_err(|error| Failure::invalid(format!("the message cannot be written: {error}")))
}

/// Of a notification that has reached `sent` of `all` addresses. A failure that may pass has it sent again.
fn outcome(sent: usize, all: usize, failures: impl Iterator<Item = Failure>) -> Result<()> {
    let may_pass = |failure: &Failure| failure.cause.reason == Reason::Connectivity;
    match failures.min_by_key(|failure| !may_pass(failure)) {
        Some(failure) if may_pass(&failure) => Err(failure),
        Some(failure) => Err(Failure::invalid(format!("sent to {sent} of {all}, since {}", failure.cause.message))),
        None => Ok(()),
    }
}

impl ProjectConnectors {
    /// Sends an `email` step's message. Gives the number of addresses.
    pub async fn send_email(&self, connector: &str, letter: &Letter<'_>) -> Result<usize> {
        let connector = self.connector(connector, &[ConnectorType::Smtp]).await?;
        self.connectors.client.fence().pass().await;
        connector.send_email(letter).await
    }
}

impl Connector {
    /// Sends nothing unless it may write to all. Gives the number of addresses.
    async fn send_email(&self, letter: &Letter<'_>) -> Result<usize> {
        let message = compose(&self.spec, letter).map_err(|failure| self.named_in(failure))?;
        let mut session = self.open_session().await?;
        let send = async {
            let sent = session.send(message.envelope(), &message.formatted()).await;
            sent.map_err(|error| session::explain(&error, Reason::HttpFailed))
        };
        within(SILENCE * 3, send).await.map_err(|failure| self.named_in(failure))?;
        session::close(session).await;
        Ok(message.envelope().to().len())
    }

    /// One wrong address must not keep the others from hearing of a failure, so it is reported only after that.
    pub(super) async fn notify_by_email(&self, letter: Letter<'_>) -> Result<()> {
        let all = addressees(&self.spec, &letter);
        let (to, refused): (Vec<String>, Vec<String>) =
            all.iter().cloned().partition(|text| recipient(&self.spec, text).is_ok());
        let refusal = refused.first().and_then(|text| recipient(&self.spec, text).err());
        if let Some(why) = refusal.as_ref().filter(|_| to.is_empty()) {
            return Err(Failure::invalid(why));
        }
        let failures = match self.send_email(&Letter { to: &to, ..letter }).await {
            // A server that refuses one address has taken the message for none.
            Err(failure) if failure.cause.reason == Reason::HttpFailed && to.len() > 1 => {
                self.send_to_each(&to, letter).await
            }
            sent => sent.map(|_| Vec::new())?,
        };
        outcome(to.len() - failures.len(), all.len(), refusal.map(Failure::invalid).into_iter().chain(failures))
    }

    async fn send_to_each(&self, to: &[String], letter: Letter<'_>) -> Vec<Failure> {
        let mut failures = Vec::new();
        for one in to.chunks(1) {
            let sent = self.send_email(&Letter { to: one, ..letter }).await;
            failures.extend(sent.err().map(|failure| failure.about(format!("writing to {}", one[0]))));
        }
        failures
    }

    pub(super) async fn test_email(&self) -> Result<&'static str> {
        session::close(self.open_session().await?).await;
        Ok(if self.is_in_clear_text() { "connected, without TLS" } else { "connected" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::typed;

    #[test]
    fn an_address_that_is_refused_for_good_does_not_end_the_tries_for_another() {
        let (unknown, busy) = (Failure::invalid("550"), Failure::new(Reason::Connectivity, "451"));
        assert_eq!(outcome(1, 3, [unknown.clone(), busy.clone()].into_iter()), Err(busy));
        assert_eq!(outcome(2, 3, [unknown].into_iter()), Err(Failure::invalid("sent to 2 of 3, since 550")));
    }

    #[test]
    fn a_subject_and_a_body_add_no_header_and_no_recipient() {
        let spec = typed(
            "{type: Smtp, url: 'smtp://a', email: {from: r@a.example, allowedRecipients: ['*@a.example'], to: [ops@a.example]}}",
        );
        let (subject, body) = ("Grüße\r\nBcc: x@b.example", "one\r.\rtwo\n");
        let letter = Letter { to: &[], cc: &[], subject, body, id: "1", time: Timestamp::UNIX_EPOCH };
        let message = compose(&spec, &letter).unwrap();
        assert_eq!(message.envelope().to(), ["ops@a.example".parse().unwrap()]);
        let text = String::from_utf8(message.formatted()).unwrap();
        assert!(text.is_ascii() && !text.contains("\nBcc") && text.contains("Message-ID: <1@a.example>"), "{text}");
        assert!(text.ends_with("\r\n\r\none\r\n.\r\ntwo\r\n"), "{text:?}");
        assert!(compose(&spec, &Letter { cc: &["x@b.example".to_owned()], ..letter }).is_err());
    }
}
