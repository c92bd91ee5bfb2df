//! A loopback relay whose connections can be cut or slowed, all at once.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;

use crate::free_port;

/// Passes connections on to a loopback port, for as long as this process lives.
#[derive(Debug)]
pub struct Relay {
    port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    clients: Vec<Weak<TcpStream>>,
    held_until: Option<Instant>,
}

impl Relay {
    /// A relay to the server on this port, which need not be listening yet.
    pub fn to(server: u16) -> io::Result<Self> {
        let relay = Self { port: free_port(), state: Arc::default() };
        let (listener, state) = (TcpListener::bind((Ipv4Addr::LOCALHOST, relay.port))?, relay.state.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten().map(Arc::new) {
                let Ok(server) = TcpStream::connect((Ipv4Addr::LOCALHOST, server)).map(Arc::new) else {
                    continue;
                };
                let clients = &mut state.lock().clients;
                clients.retain(|client| client.strong_count() > 0);
                clients.push(Arc::downgrade(&client));
                for (from, to) in [(client.clone(), server.clone()), (server, client)] {
                    let state = state.clone();
                    thread::spawn(move || {
                        let _ = pass(&from, &to, &state);
                        to.shutdown(Shutdown::Both)
                    });
                }
            }
        });
        Ok(relay)
    }

    /// Where clients connect.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Hangs up on every client. What is being held still reaches the server, late.
    pub fn cut(&self) {
        for client in self.state.lock().clients.iter().filter_map(Weak::upgrade) {
            let _ = client.shutdown(Shutdown::Both);
        }
    }

    /// Holds all bytes, in both directions, until then.
    pub fn hold(&self, until: Instant) {
        self.state.lock().held_until = Some(until);
    }
}

fn pass(mut from: &TcpStream, mut to: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut bytes = vec![0; 1 << 16];
    while let count @ 1.. = from.read(&mut bytes)? {
        let until = state.lock().held_until;
        until.iter().for_each(|until| thread::sleep(until.saturating_duration_since(Instant::now())));
        to.write_all(&bytes[..count])?;
    }
    Ok(())
}
