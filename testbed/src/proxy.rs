//! A loopback TCP proxy that delays, stalls and cuts connections on demand.
//!
//! It runs on threads of its own: Tokio's timer is too coarse for a delay of a millisecond.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

/// When to cut the connection that carries a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// Before the server sees it.
    BeforeRequest,
    /// Once the server has answered, so that it commits and the client never learns.
    BeforeReply,
}

/// Dropping it closes every connection.
pub struct Proxy {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    target: u16,
    delay: Duration,
    is_stalled: bool,
    is_closed: bool,
    /// Connections with a lower number stay stalled for ever.
    first_live: usize,
    /// The bytes that mark a request, and what to do with the next that holds them.
    trap: Option<(Vec<u8>, Cut)>,
    accepted: usize,
    round_trips: usize,
    open: Vec<(usize, TcpStream)>,
}

/// One client's connection.
struct Link {
    number: usize,
    client: TcpStream,
    server: TcpStream,
    cuts_reply: AtomicBool,
    awaits_reply: AtomicBool,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    /// Forwards a free port to the loopback port `target`.
    pub fn start(target: u16) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let state = Arc::new(Mutex::new(State { target, ..State::default() }));
        let proxy = Self { port: listener.local_addr()?.port(), state: state.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !lock(&state).is_closed) {
                // If the server is down, the client sees its connection close.
                Link::open(client, &state).ok();
            }
        });
        Ok(proxy)
    }

    /// Adds `delay` to each round trip.
    pub fn set_delay(&self, delay: Duration) {
        lock(&self.state).delay = delay;
    }

    /// Sends new connections to another port.
    pub fn set_target(&self, port: u16) {
        lock(&self.state).target = port;
    }

    /// Holds all traffic back, or lets it flow again.
    pub fn set_stalled(&self, is_stalled: bool) {
        lock(&self.state).is_stalled = is_stalled;
    }

    /// Stalls the connections that are open for ever, like a host that has vanished.
    pub fn abandon_connections(&self) {
        let mut state = lock(&self.state);
        state.first_live = state.accepted;
    }

    /// Cuts the connection that carries the next request with `marker` in it.
    pub fn cut_next(&self, marker: &str, cut: Cut) {
        lock(&self.state).trap = Some((marker.into(), cut));
    }

    /// Whether the request that [`cut_next`](Self::cut_next) waits for has come.
    pub fn has_cut(&self) -> bool {
        lock(&self.state).trap.is_none()
    }

    /// How many requests have been answered.
    pub fn round_trips(&self) -> usize {
        lock(&self.state).round_trips
    }

    pub fn open_connections(&self) -> usize {
        lock(&self.state).open.len()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let mut state = lock(&self.state);
        state.is_closed = true;
        for (_, client) in state.open.drain(..) {
            client.shutdown(Shutdown::Both).ok();
        }
        // Wakes the listener.
        TcpStream::connect(("127.0.0.1", self.port)).ok();
    }
}

impl Link {
    fn open(client: TcpStream, shared: &Arc<Mutex<State>>) -> io::Result<()> {
        let mut state = lock(shared);
        let server = TcpStream::connect(("127.0.0.1", state.target))?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let number = state.accepted;
        state.accepted += 1;
        state.open.push((number, client.try_clone()?));
        let link = Arc::new(Self {
            number,
            client,
            server,
            cuts_reply: false.into(),
            awaits_reply: false.into(),
            state: shared.clone(),
        });
        for is_request in [true, false] {
            let link = link.clone();
            thread::spawn(move || {
                link.pump(is_request).ok();
                link.client.shutdown(Shutdown::Both).ok();
                link.server.shutdown(Shutdown::Both).ok();
                lock(&link.state).open.retain(|(number, _)| *number != link.number);
            });
        }
        Ok(())
    }

    /// Copies one direction, until the connection ends or is to be cut.
    fn pump(&self, is_request: bool) -> io::Result<()> {
        let (mut from, mut to) =
            if is_request { (&self.client, &self.server) } else { (&self.server, &self.client) };
        let mut buffer = vec![0; 1 << 18];
        loop {
            let length = from.read(&mut buffer)?;
            let bytes = &buffer[..length];
            if bytes.is_empty() || !self.wait_while_stalled(is_request)? {
                return Ok(());
            }
            let was_awaited = self.awaits_reply.swap(is_request, SeqCst);
            lock(&self.state).round_trips += usize::from(was_awaited && !is_request);
            if is_request {
                let is_marked = |(marker, _): &mut (Vec<u8>, Cut)| {
                    bytes.windows(marker.len()).any(|window| window == marker)
                };
                match lock(&self.state).trap.take_if(is_marked) {
                    Some((_, Cut::BeforeRequest)) => return Ok(()),
                    Some((_, Cut::BeforeReply)) => self.cuts_reply.store(true, SeqCst),
                    None => {}
                }
            } else if self.cuts_reply.load(SeqCst) {
                return Ok(());
            } else {
                let delay = lock(&self.state).delay;
                thread::sleep(delay);
            }
            to.write_all(bytes)?;
        }
    }

    /// Returns whether the bytes at hand are to be delivered.
    fn wait_while_stalled(&self, is_request: bool) -> io::Result<bool> {
        loop {
            let state = lock(&self.state);
            if state.is_closed {
                return Ok(false);
            }
            if is_request && self.number < state.first_live {
                drop(state);
                // Swallow what else comes, and so notice when the client gives up.
                io::copy(&mut &self.client, &mut io::sink())?;
                return Ok(false);
            }
            if !state.is_stalled {
                return Ok(true);
            }
            drop(state);
            thread::sleep(Duration::from_millis(2));
        }
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}
