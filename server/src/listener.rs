//! Accepts TCP connections.

use std::time::Duration;

use futures::Stream;
use tokio::net::{TcpListener, TcpStream};

/// Accepting fails mostly for lack of file descriptors, which only waiting can cure.
const RETRY_AFTER: Duration = Duration::from_millis(200);

/// The listener's connections, without end, set to send small replies at once.
pub fn connections(listener: TcpListener) -> impl Stream<Item = TcpStream> {
    futures::stream::unfold(listener, |listener| async {
        loop {
            match listener.accept().await {
                Ok((socket, _)) if socket.set_nodelay(true).is_ok() => return Some((socket, listener)),
                Ok(_already_closed) => {}
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            }
        }
    })
}
