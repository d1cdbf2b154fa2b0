//! The network between an SDK and the server: one address that outlives servers, and can fail on request.

use std::{
    io::{Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Condvar, Mutex, MutexGuard},
    thread,
};

#[derive(Default)]
struct State {
    server: Option<SocketAddr>,
    holding: bool,
    /// The first reply that holds this is lost, with its connection.
    doomed: Option<&'static str>,
    requests: Vec<u8>,
}

#[derive(Clone)]
pub struct Relay {
    pub url: String,
    shared: Arc<(Mutex<State>, Condvar)>,
}

impl Relay {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let relay =
            Self { url: format!("http://{}", listener.local_addr().expect("it is bound")), shared: Arc::default() };
        let accepting = relay.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = accepting.state().server;
                if let Some(server) = server.and_then(|server| TcpStream::connect(server).ok()) {
                    accepting.forward(&client, &server, true);
                    accepting.forward(&server, &client, false);
                }
            }
        });
        relay
    }

    /// Sends new connections there, or drops them.
    pub fn route_to(&self, server: Option<SocketAddr>) {
        self.state().server = server;
    }

    /// Keeps the server's bytes back, or lets them go.
    pub fn hold_replies(&self, holding: bool) {
        self.state().holding = holding;
        self.shared.1.notify_all();
    }

    pub fn lose_reply_with(&self, text: &'static str) {
        self.state().doomed = Some(text);
    }

    /// How often the SDK has sent this text.
    pub fn times_sent(&self, text: &str) -> usize {
        memchr::memmem::find_iter(&self.state().requests, text).count()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock().expect("no holder panics")
    }

    fn forward(&self, from: &TcpStream, to: &TcpStream, requests: bool) {
        let [mut from, mut to] = [from, to].map(|socket| socket.try_clone().expect("a free descriptor"));
        let relay = self.clone();
        thread::spawn(move || {
            let _ = to.set_nodelay(true);
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                if !relay.passes(&buffer[..length], requests) || to.write_all(&buffer[..length]).is_err() {
                    break;
                }
            }
            let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
        });
    }

    fn passes(&self, bytes: &[u8], request: bool) -> bool {
        if request {
            self.state().requests.extend_from_slice(bytes);
            return true;
        }
        let mut state = self.shared.1.wait_while(self.state(), |state| state.holding).expect("no holder panics");
        state.doomed.take_if(|text| memchr::memmem::find(bytes, text.as_bytes()).is_some()).is_none()
    }
}
