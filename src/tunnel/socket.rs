//! Carries a stream of bytes over a WebSocket, and from one connection to another.

use futures::{StreamExt, TryStreamExt};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_util::io::ReaderStream;

const BUFFER: usize = 64 << 10;

pub fn config() -> Option<WebSocketConfig> {
    let config = WebSocketConfig::default().read_buffer_size(BUFFER);
    Some(config.max_message_size(Some(4 * BUFFER)).max_frame_size(Some(4 * BUFFER)))
}

/// The stream, and the work that feeds it until either side closes. Dropping the work closes both.
pub fn bytes<S: AsyncRead + AsyncWrite + Unpin>(
    socket: WebSocketStream<S>,
) -> (DuplexStream, impl Future<Output = ()>) {
    let (near, far) = tokio::io::duplex(BUFFER);
    let ((sink, mut messages), (outgoing, mut incoming)) = (socket.split(), tokio::io::split(far));
    let send = ReaderStream::with_capacity(outgoing, BUFFER).map_ok(Message::Binary).map_err(Error::Io).forward(sink);
    let receive = async move {
        while let Some(message) = messages.try_next().await? {
            if let Message::Binary(bytes) = message {
                incoming.write_all(&bytes).await?;
            }
        }
        Ok::<(), Error>(())
    };
    let work = async {
        tokio::select! {
            _ = send => {}
            _ = receive => {}
        }
    };
    (near, work)
}

/// Passes bytes both ways until `client` closes. A server that hangs would never close its side.
pub async fn join(client: impl AsyncRead + AsyncWrite, server: impl AsyncRead + AsyncWrite) -> std::io::Result<()> {
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (tokio::io::split(client), tokio::io::split(server));
    let replies = async {
        tokio::io::copy(&mut from_server, &mut to_client).await?;
        to_client.shutdown().await?;
        std::future::pending().await
    };
    let requests = async {
        tokio::io::copy(&mut from_client, &mut to_server).await?;
        to_server.shutdown().await
    };
    tokio::select! {
        ended = replies => ended,
        ended = requests => ended,
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, duplex};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_stream_ends_with_its_client_and_a_whole_reply_reaches_a_slow_one() {
        let ((client, near), (far, _hanging)) = (duplex(4), duplex(4));
        drop(client);
        assert!(tokio::time::timeout(std::time::Duration::from_secs(60), join(near, far)).await.is_ok());

        let ((mut client, near), (far, mut server)) = (duplex(4), duplex(64));
        server.write_all(b"a whole reply").await.unwrap();
        drop(server);
        tokio::spawn(join(near, far));
        let mut reply = String::new();
        client.read_to_string(&mut reply).await.unwrap();
        assert_eq!(reply, "a whole reply");
    }
}
