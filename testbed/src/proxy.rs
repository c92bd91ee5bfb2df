//! A loopback proxy that holds back a chosen request or its reply, so that a test can act at that step.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use parking_lot::{Condvar, Mutex};

use crate::wait_until;

/// Which request a [`Trap`] waits for.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// Kafka's request with this API key.
    Kafka(i16),
    /// Bytes that arrive together and contain this text.
    Containing(&'static str),
}

#[expect(missing_docs, reason = "they are named as in Kafka's protocol")]
impl Request {
    pub const PRODUCE: Self = Self::Kafka(0);
    pub const OFFSET_COMMIT: Self = Self::Kafka(8);
    pub const ADD_PARTITIONS_TO_TXN: Self = Self::Kafka(24);
    pub const ADD_OFFSETS_TO_TXN: Self = Self::Kafka(25);
    pub const END_TXN: Self = Self::Kafka(26);
    pub const TXN_OFFSET_COMMIT: Self = Self::Kafka(28);
}

/// What a [`Trap`] holds back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The request, so the server has not seen it.
    Request,
    /// The reply, so the server has acted and the client does not know.
    Reply,
}

/// Passes connections on to one server, until it is dropped.
#[derive(Debug)]
pub struct Proxy(Arc<Route>);

#[derive(Debug)]
struct Route {
    own: SocketAddr,
    server: SocketAddr,
    kafka: bool,
    armed: Mutex<Vec<(Request, Arc<Catch>)>>,
    closed: AtomicBool,
}

/// Holds back one message, and all behind it on its connection. Dropping it cuts that connection.
#[derive(Debug)]
pub struct Trap(Arc<Catch>);

#[derive(Debug)]
struct Catch {
    side: Side,
    state: Mutex<Caught>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct Caught {
    client: Option<TcpStream>,
    /// Whether the message goes on, once the test has said.
    released: Option<bool>,
    /// The server has answered the request that was released, or has hung up.
    answered: bool,
}

/// The reply that a trap waits for, with its correlation id if it is Kafka's.
type Awaited = Mutex<Option<(Vec<u8>, Arc<Catch>)>>;

impl Proxy {
    /// For a server at `127.0.0.1:PORT` that speaks any protocol in the clear.
    pub fn tcp(server: &str) -> Self {
        Self::start(server, false)
    }

    /// For a Kafka node. Its replies name the proxy in place of the node, so clients stay with it.
    pub fn kafka(broker: &str) -> Self {
        Self::start(broker, true)
    }

    fn start(server: &str, kafka: bool) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("cannot listen");
        let route = Arc::new(Route {
            own: listener.local_addr().expect("a listener has an address"),
            server: server.parse().expect("the server is not at IP:PORT"),
            kafka,
            armed: Mutex::default(),
            closed: AtomicBool::new(false),
        });
        let shared = route.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.closed.load(SeqCst)) {
                let route = shared.clone();
                thread::spawn(move || route.serve(&client));
            }
        });
        Self(route)
    }

    /// Where clients connect.
    pub fn address(&self) -> String {
        self.0.own.to_string()
    }

    /// Sets a trap for the next such request.
    pub fn trap(&self, request: Request, side: Side) -> Trap {
        let catch = Arc::new(Catch { side, state: Mutex::default(), changed: Condvar::new() });
        self.0.armed.lock().push((request, catch.clone()));
        Trap(catch)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.0.closed.store(true, SeqCst);
        // Wakes the listener.
        let _ = TcpStream::connect(self.0.own);
    }
}

impl Route {
    fn serve(&self, client: &TcpStream) -> io::Result<()> {
        let (server, awaited) = (&TcpStream::connect(self.server)?, &Awaited::default());
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        thread::scope(|scope| {
            scope.spawn(|| {
                let _ = self.pass_replies(server, client, awaited);
                awaited.lock().iter().for_each(|(_, catch)| catch.state.lock().answered = true);
                let _ = (client.shutdown(Shutdown::Both), server.shutdown(Shutdown::Both));
            });
            let _ = self.pass_requests(client, server, awaited);
            // The server drops the requests of a client that has gone, and a released one must arrive.
            if awaited.lock().as_ref().is_some_and(|(_, catch)| catch.side == Side::Request) {
                return Ok(());
            }
            server.shutdown(Shutdown::Both)
        })
    }

    fn pass_requests(&self, client: &TcpStream, mut server: &TcpStream, awaited: &Awaited) -> io::Result<()> {
        loop {
            let message = self.receive(client)?;
            let matches = |(request, _): &mut (Request, _)| match request {
                Request::Kafka(key) => message[4..6] == key.to_be_bytes(),
                Request::Containing(text) => find(&message, text.as_bytes()).is_some(),
            };
            let sprung = self.armed.lock().extract_if(.., matches).next();
            if let Some((_, catch)) = sprung {
                if catch.side == Side::Request {
                    catch.hold(client)?;
                }
                *awaited.lock() = Some((if self.kafka { message[8..12].into() } else { Vec::new() }, catch));
            }
            server.write_all(&message)?;
        }
    }

    fn pass_replies(&self, server: &TcpStream, mut client: &TcpStream, awaited: &Awaited) -> io::Result<()> {
        // Kafka names a node by its host and then its port.
        let name =
            |at: SocketAddr| [at.ip().to_string().as_bytes(), &i32::from(at.port()).to_be_bytes()].concat();
        let (real, own) = (name(self.server), name(self.own));
        loop {
            let mut message = self.receive(server)?;
            while let Some(at) = self.kafka.then(|| find(&message, &real)).flatten() {
                message[at..at + own.len()].copy_from_slice(&own);
            }
            let sprung = awaited.lock().take_if(|(id, _)| !self.kafka || message[4..8] == **id);
            match sprung {
                Some((_, catch)) if catch.side == Side::Reply => catch.hold(client)?,
                Some((_, catch)) => catch.state.lock().answered = true,
                None => {}
            }
            client.write_all(&message)?;
        }
    }

    /// One of Kafka's frames, or else whatever has arrived.
    fn receive(&self, mut from: &TcpStream) -> io::Result<Vec<u8>> {
        if self.kafka {
            let mut size = [0; 4];
            from.read_exact(&mut size)?;
            let mut frame = vec![0; 4 + u32::from_be_bytes(size) as usize];
            frame[..4].copy_from_slice(&size);
            return from.read_exact(&mut frame[4..]).map(|()| frame);
        }
        let mut bytes = [0; 1 << 16];
        match from.read(&mut bytes)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            count => Ok(bytes[..count].into()),
        }
    }
}

fn find(bytes: &[u8], part: &[u8]) -> Option<usize> {
    bytes.windows(part.len()).position(|window| window == part)
}

impl Catch {
    /// Waits for the test, and fails unless the message is to go on.
    fn hold(&self, client: &TcpStream) -> io::Result<()> {
        let mut state = self.state.lock();
        state.client = Some(client.try_clone()?);
        self.changed.wait_while(&mut state, |state| state.released.is_none());
        state.client = None;
        if state.released == Some(true) { Ok(()) } else { Err(io::ErrorKind::ConnectionAborted.into()) }
    }

    fn decide(&self, released: bool) {
        self.state.lock().released.get_or_insert(released);
        self.changed.notify_all();
    }
}

impl Trap {
    /// Waits until it holds its message.
    #[track_caller]
    pub fn wait(&self) {
        wait_until("the trap springs", || self.0.state.lock().client.is_some());
    }

    /// Hangs up on the client, and keeps the message so that it can arrive late.
    pub fn strand(&self) {
        let _ = self.0.state.lock().client.as_ref().map(|client| client.shutdown(Shutdown::Both));
    }

    /// Lets the message go on.
    pub fn release(self) {
        self.0.decide(true);
    }

    /// Lets a request go on, and waits until the server has answered it.
    #[track_caller]
    pub fn deliver(self) {
        self.0.decide(true);
        wait_until("the server answers", || self.0.state.lock().answered);
    }
}

impl Drop for Trap {
    fn drop(&mut self) {
        self.0.decide(false);
    }
}
