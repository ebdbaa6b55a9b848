//! Carries a stream of bytes over a WebSocket.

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
