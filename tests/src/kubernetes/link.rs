//! A relay on loopback that a test can cut, while it goes on using the API server itself.

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};

/// Relays connections to a port, on the current Tokio runtime.
pub struct Link {
    /// Where it listens.
    pub port: u16,
    open: watch::Sender<bool>,
}

impl Link {
    /// Starts to relay to `target`.
    pub async fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let (open, state) = watch::channel(true);
        tokio::spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                let mut state = state.clone();
                tokio::spawn(async move {
                    let relay = async {
                        let mut far = TcpStream::connect(("127.0.0.1", target)).await?;
                        near.set_nodelay(true).and(far.set_nodelay(true))?;
                        copy_bidirectional(&mut near, &mut far).await
                    };
                    tokio::select! {
                        biased;
                        _ = state.wait_for(|open| !open) => {}
                        _ = relay => {}
                    }
                });
            }
        });
        Self { port, open }
    }

    /// Drops every connection, and each new one.
    pub fn cut(&self) {
        self.open.send_replace(false);
    }

    /// Relays new connections again.
    pub fn mend(&self) {
        self.open.send_replace(true);
    }
}
