//! Loopback ports for servers that must be told theirs in advance.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use rustix::net::{AddressFamily, SocketFlags, SocketType, bind, socket_with, sockopt};

/// Below the kernel's ephemeral range, so that no outgoing connection takes a stopped server's port.
const FIRST: u16 = 12_000;
const COUNT: u16 = 20_000;

/// A loopback port on which nothing listens, and which this process has not been given before.
pub fn free_port() -> u16 {
    // A random start keeps concurrent processes apart.
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(fastrand::u16(..COUNT)));
    (0..COUNT)
        .map(|_| FIRST + NEXT.fetch_add(1, Ordering::Relaxed) % COUNT)
        .find(|&port| probe(port).is_ok())
        .expect("no loopback port is free")
}

/// Fails if something listens on the port. It never listens itself, since a child that another thread is
/// spawning would inherit the socket and keep others from the port.
pub(crate) fn probe(port: u16) -> rustix::io::Result<()> {
    let socket = socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    sockopt::set_socket_reuseaddr(&socket, true)?;
    bind(&socket, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, port))
}
