//! Recovering a KIP-848 assignment that was lost with a heartbeat's answer.
//!
//! The broker names an assignment once, and again only in answer to a full heartbeat. librdkafka sends one
//! after a broken connection but not after a timeout, which can leave partitions unread for good. So after
//! any other failure, the connection is broken under the next heartbeat.

use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::net::{Shutdown, TcpStream};
use std::os::fd::FromRawFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rdkafka_sys::rd_kafka_resp_err_t as Code;

/// ConsumerGroupHeartbeat.
pub(crate) const API_KEY: i16 = 68;

#[derive(Default)]
pub(crate) struct Heartbeats {
    needs_full: AtomicBool,
}

impl Heartbeats {
    pub(crate) fn ended(&self, code: Code) {
        if code != Code::RD_KAFKA_RESP_ERR_NO_ERROR {
            self.needs_full.store(code != Code::RD_KAFKA_RESP_ERR__TRANSPORT, Relaxed);
        }
    }

    /// # Safety
    ///
    /// `socket` stays open during the call.
    pub(crate) unsafe fn sent(&self, socket: c_int) {
        if self.needs_full.load(Relaxed) {
            // SAFETY: the caller vouches for the socket, which is not closed here.
            let stream = ManuallyDrop::new(unsafe { TcpStream::from_raw_fd(socket) });
            // It fails only if the connection is broken already.
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}
