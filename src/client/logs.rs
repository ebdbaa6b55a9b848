//! Reads containers' logs.

use futures::AsyncBufReadExt;
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use kube::api::LogParams;

use super::layers::in_time;
use super::typed;
use crate::api::Metadata;
use crate::error::{ApiError, ApiResult};
use crate::expr::Redactor;

const LOG_LINES: i64 = 10;
const LOG_BYTES: usize = 1000;

/// A container's last lines, masked. None if they cannot be read: the fault matters more.
pub async fn last_log_lines(
    client: &Client,
    pod: &Pod,
    container: &str,
    previous: bool,
    redactor: &Redactor,
) -> Vec<String> {
    for previous in [previous, !previous] {
        let (container, tail_lines) = (Some(container.to_owned()), Some(LOG_LINES));
        let params = LogParams { container, previous, tail_lines, limit_bytes: Some(65536), ..LogParams::default() };
        let log = typed::api::<Pod>(client, pod.namespace()).logs(pod.name(), &params).await.unwrap_or_default();
        // Masking comes before cutting, which could leave half a secret.
        let log = redactor.redact(&log).replace(|character: char| character.is_control() && character != '\n', "");
        let log = Vec::from_iter(log.lines().map(str::trim).filter(|line| !line.is_empty())).join("\n");
        // The kubelet answers so, with a success code, for a container that it has just removed.
        if !log.is_empty() && !log.starts_with("unable to retrieve container logs") {
            let end = &log[log.ceil_char_boundary(log.len().saturating_sub(LOG_BYTES))..];
            return end.lines().map(str::to_owned).collect();
        }
    }
    Vec::new()
}

/// Calls `each` on every line of a container's log.
pub async fn read_log(client: &Client, pod: &Pod, params: &LogParams, mut each: impl FnMut(&str)) -> ApiResult<()> {
    let stream = in_time(typed::api::<Pod>(client, pod.namespace()).log_stream(pod.name(), params)).await??;
    let (mut stream, mut line) = (std::pin::pin!(stream), Vec::new());
    while stream.read_until(b'\n', &mut line).await.map_err(|error| ApiError::new(0, error.to_string()))? > 0 {
        each(&String::from_utf8_lossy(&std::mem::take(&mut line)));
    }
    Ok(())
}
