//! Keeps a cluster's token current in a file, for a program that outlasts one token.

use std::path::Path;
use std::time::Duration;

use crate::client::TokenSource;
use crate::connectors::cache::disk_failure;
use crate::connectors::program::write_private;
use crate::error::{Failure, Result};

/// client-go reads the file again each minute. A token is renewed with minutes to spare.
const INTERVAL: Duration = Duration::from_secs(5);

/// Awaits `work` while `path` holds a current token. Also gives the failure of the last renewal, if that failed.
pub async fn with_token_file<T>(
    tokens: &dyn TokenSource,
    path: &Path,
    work: impl Future<Output = Result<T>>,
) -> Result<(T, Option<Failure>)> {
    let (mut written, mut failure) = (String::new(), None);
    refresh(tokens, path, &mut written).await?;
    let keep_current = async {
        loop {
            tokio::time::sleep(INTERVAL).await;
            failure = refresh(tokens, path, &mut written).await.err();
        }
    };
    let outcome = tokio::select! {
        outcome = work => outcome?,
        never = keep_current => never,
    };
    Ok((outcome, failure))
}

async fn refresh(tokens: &dyn TokenSource, path: &Path, written: &mut String) -> Result<()> {
    let token = tokens.current().await?.value;
    if token != *written {
        // The program must never read half a token.
        let next = path.with_extension("next");
        write_private(&next, &token)?;
        std::fs::rename(next, path).map_err(disk_failure)?;
        *written = token;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;
    use crate::api::Reason;
    use crate::client::{Expiring, Issued};
    use crate::expr::Redactor;

    /// Its tokens last ten minutes, and are the minute in which they were issued. From the 12th on it refuses.
    struct Source(Expiring<String>, Instant);

    #[async_trait::async_trait]
    impl TokenSource for Source {
        async fn current(&self) -> Result<Issued<String>> {
            let issue = async { Ok((self.issue(0, &Redactor::default()).await?, Duration::from_secs(600))) };
            self.0.get("", issue).await
        }

        async fn issue(&self, _: i64, _: &Redactor) -> Result<String> {
            let minute = self.1.elapsed().as_secs() / 60;
            (minute < 12).then(|| minute.to_string()).ok_or(Failure::new(Reason::Authentication, "refused"))
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_file_follows_each_renewal_and_keeps_its_token_if_one_is_refused() {
        let (folder, source) = (tempfile::tempdir().unwrap(), Source(Expiring::default(), Instant::now()));
        let path = folder.path().join("token");
        let read_four_times = async {
            let mut seen = String::new();
            for _ in 0..4 {
                seen += &std::fs::read_to_string(&path).unwrap();
                sleep(Duration::from_secs(330)).await;
            }
            Ok(seen)
        };
        let (seen, failure) = with_token_file(&source, &path, read_four_times).await.unwrap();
        assert_eq!((&*seen, &*failure.unwrap().cause.message), ("0\n5\n10\n10\n", "refused"));
    }
}
