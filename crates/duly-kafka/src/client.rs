//! A librdkafka instance, its queues and their events.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka_sys::rd_kafka_resp_err_t as Code;
use rdkafka_sys::{self as sys};

use crate::error::{ErrorText, text};
use crate::fetch_size::Wire;
use crate::heartbeat::{self, Heartbeats};
use crate::{Error, ErrorKind, Properties, TokenSource, security};

const FETCH_API_KEY: i16 = 1;
const METADATA_API_KEY: i16 = 3;
const DEBUG_LEVEL: c_int = 7;
/// The least time between two warnings about connections.
const WARNING_INTERVAL: Duration = Duration::from_secs(30);

/// What librdkafka's own threads write to.
#[derive(Default)]
pub(crate) struct Hooks {
    pub(crate) wire: Wire,
    heartbeats: Heartbeats,
    /// Why the last connection failed.
    pub(crate) last_failure: Mutex<Option<String>>,
    last_warning: Mutex<Option<Instant>>,
    /// Until the first connection is checked, the check reports failures, in one line.
    pub(crate) checked: AtomicBool,
    /// Some broker has named the cluster's addresses, which replace those that were given.
    pub(crate) bootstrapped: AtomicBool,
    /// The consumer rejoined its group while a revoke was unanswered.
    pub(crate) rejoined_early: AtomicBool,
    all_down: AtomicBool,
    verbose: bool,
    pub(crate) tokens: Option<TokenSource>,
    /// Why OpenSSL last refused a certificate.
    pub(crate) x509_error: AtomicI32,
}

pub(crate) struct Client {
    raw: NonNull<sys::rd_kafka_t>,
    pub(crate) hooks: Arc<Hooks>,
    pub(crate) brokers: String,
    pub(crate) group: Option<String>,
}

// SAFETY: a librdkafka handle may be used from any number of threads.
unsafe impl Send for Client {}
// SAFETY: as above.
unsafe impl Sync for Client {}

impl Client {
    pub(crate) fn new(kind: sys::rd_kafka_type_t, properties: &Properties) -> Result<Arc<Self>, Error> {
        #[cfg(feature = "mimalloc")]
        crate::allocator::tune();
        let (verbose, tokens) = (properties.get("debug").is_some(), properties.tokens.clone());
        let hooks = Arc::new(Hooks { verbose, tokens, ..Hooks::default() });
        let opaque = Arc::as_ptr(&hooks).cast_mut().cast();
        let conf = Conf::new();
        // Only its debug log tells of an early rejoin.
        let debug = properties.get("debug").map_or("cgrp".into(), |contexts| format!("{contexts},cgrp"));
        let debug = (kind == sys::rd_kafka_type_t::RD_KAFKA_CONSUMER).then_some(("debug", debug.as_str()));
        for (name, value) in properties.iter().chain(debug) {
            // SAFETY: `conf` is valid and not shared.
            unsafe { set_property(conf.0, name, value) }?;
        }
        let events = sys::RD_KAFKA_EVENT_ERROR
            | sys::RD_KAFKA_EVENT_REBALANCE
            | sys::RD_KAFKA_EVENT_OFFSET_COMMIT
            | sys::RD_KAFKA_EVENT_DR;
        let mut error = ErrorText::new();
        // SAFETY: `hooks` outlives the instance, since `drop` keeps it until the instance is destroyed.
        let raw = unsafe {
            sys::rd_kafka_conf_set_events(conf.0, events);
            sys::rd_kafka_conf_set_opaque(conf.0, opaque);
            sys::rd_kafka_conf_set_log_cb(conf.0, Some(on_log));
            sys::rd_kafka_conf_interceptor_add_on_new(conf.0, c"duly".as_ptr(), Some(on_new), opaque);
            sys::rd_kafka_conf_set_ssl_cert_verify_cb(conf.0, Some(security::on_certificate));
            if hooks.tokens.is_some() {
                sys::rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf.0, Some(security::on_token));
                sys::rd_kafka_conf_enable_sasl_queue(conf.0, 1);
            }
            sys::rd_kafka_new(kind, conf.0, error.as_mut_ptr(), ErrorText::SIZE)
        };
        let raw = NonNull::new(raw).ok_or_else(|| error.error(ErrorKind::Config))?;
        // The instance owns the configuration now.
        std::mem::forget(conf);
        let brokers = properties.get("bootstrap.servers").unwrap_or_default().into();
        let client = Self { raw, hooks, brokers, group: properties.get("group.id").map(String::from) };
        if client.hooks.tokens.is_some() {
            // SAFETY: the handle is valid, and the error is ours. Tokens then come whether or not anyone polls.
            unsafe { Error::check_owned(sys::rd_kafka_sasl_background_callbacks_enable(client.raw()))? };
        }
        Ok(Arc::new(client))
    }

    pub(crate) fn raw(&self) -> *mut sys::rd_kafka_t {
        self.raw.as_ptr()
    }

    /// The error in an error event, unless it is about a connection. librdkafka reconnects by
    /// itself, so those are only logged.
    pub(crate) fn error_of(&self, event: &RawEvent) -> Option<Error> {
        let (code, error) = (event.code(), event.result().err()?);
        // A fatal event has the code of its cause, which by itself might pass.
        // SAFETY: it is an error event.
        if unsafe { sys::rd_kafka_event_error_is_fatal(event.raw()) } != 0 {
            return Some(self.fatal_error());
        } else if error.kind() != ErrorKind::Unreachable && code != Code::RD_KAFKA_RESP_ERR__AUTHENTICATION {
            return Some(error);
        } else if !self.hooks.checked.load(Relaxed) {
            return None;
        }
        let all_down = code == Code::RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN;
        let news = all_down && !self.hooks.all_down.swap(true, Relaxed);
        let mut last = self.hooks.last_warning.lock();
        if news || last.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
            *last = Some(Instant::now());
            let reason = self.hooks.last_failure.lock().clone().unwrap_or_else(|| error.to_string());
            let which = if self.hooks.all_down.load(Relaxed) { "no broker can" } else { "a broker cannot" };
            tracing::warn!("{which} be reached; waiting for it ({reason})");
        }
        None
    }

    /// The cause behind librdkafka's bare "fatal error".
    pub(crate) fn fatal_error(&self) -> Error {
        let mut text = ErrorText::new();
        // SAFETY: the handle and the buffer are valid.
        let code = unsafe { sys::rd_kafka_fatal_error(self.raw(), text.as_mut_ptr(), ErrorText::SIZE) };
        match Error::with_text(code, text.text()) {
            error if matches!(error.kind(), ErrorKind::Incompatible | ErrorKind::Denied) => error,
            error => Error::new(ErrorKind::Fatal, error.to_string()),
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // Destroying joins threads that may be stuck in a name lookup, so nobody waits for it.
        let (address, hooks) = (self.raw.as_ptr().expose_provenance(), self.hooks.clone());
        let kept = std::mem::ManuallyDrop::new(hooks);
        let _ = std::thread::Builder::new().name("duly-close".into()).spawn(move || {
            let raw = ptr::with_exposed_provenance_mut(address);
            // SAFETY: every queue and topic holds the client, so none is left.
            unsafe { sys::rd_kafka_destroy_flags(raw, sys::RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE) };
            drop(std::mem::ManuallyDrop::into_inner(kept));
        });
    }
}

struct Conf(*mut sys::rd_kafka_conf_t);

impl Conf {
    fn new() -> Self {
        // SAFETY: it has no preconditions.
        Self(unsafe { sys::rd_kafka_conf_new() })
    }
}

impl Drop for Conf {
    fn drop(&mut self) {
        // SAFETY: it is ours.
        unsafe { sys::rd_kafka_conf_destroy(self.0) }
    }
}

pub(crate) fn knows(name: &str) -> bool {
    let (conf, mut error) = (Conf::new(), ErrorText::new());
    let Ok(name) = CString::new(name) else { return false };
    // SAFETY: the configuration, the strings and the buffer are valid.
    let result = unsafe {
        sys::rd_kafka_conf_set(conf.0, name.as_ptr(), c"".as_ptr(), error.as_mut_ptr(), ErrorText::SIZE)
    };
    result != sys::rd_kafka_conf_res_t::RD_KAFKA_CONF_UNKNOWN
}

pub(crate) fn try_property(name: &str, value: &str) -> Result<(), Error> {
    let conf = Conf::new();
    // SAFETY: `conf` is valid and not shared.
    unsafe { set_property(conf.0, name, value) }
}

/// The features that librdkafka was built with, such as `ssl` and `zstd`.
pub fn features() -> Vec<String> {
    let (conf, mut value, mut size) = (Conf::new(), ErrorText::new(), ErrorText::SIZE);
    // SAFETY: the buffer has `size` bytes.
    unsafe { sys::rd_kafka_conf_get(conf.0, c"builtin.features".as_ptr(), value.as_mut_ptr(), &mut size) };
    value.text().split(',').map(String::from).collect()
}

/// # Safety
///
/// `conf` is valid, and no other thread writes to it.
pub(crate) unsafe fn set_property(
    conf: *mut sys::rd_kafka_conf_t,
    name: &str,
    value: &str,
) -> Result<(), Error> {
    let (c_name, c_value) = (c_string("a property's name", name)?, c_string(name, value)?);
    let mut error = ErrorText::new();
    // SAFETY: the caller vouches for `conf`; the strings and the buffer are valid.
    let result = unsafe {
        sys::rd_kafka_conf_set(conf, c_name.as_ptr(), c_value.as_ptr(), error.as_mut_ptr(), ErrorText::SIZE)
    };
    match result {
        sys::rd_kafka_conf_res_t::RD_KAFKA_CONF_OK => Ok(()),
        _ => Err(error.error(ErrorKind::Config)),
    }
}

pub(crate) fn c_string(what: &str, text: &str) -> Result<CString, Error> {
    CString::new(text).map_err(|_| Error::new(ErrorKind::Config, format!("{what} has a NUL character")))
}

pub(crate) fn millis(duration: Duration) -> c_int {
    duration.as_millis().try_into().unwrap_or(c_int::MAX)
}

/// # Safety
///
/// Unless `length` is zero, `pointer` points to that many items that outlive `'a`.
pub(crate) unsafe fn slice<'a, T>(pointer: *const T, length: usize) -> &'a [T] {
    // SAFETY: the caller vouches for it.
    if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(pointer, length) } }
}

unsafe extern "C" fn on_log(
    raw: *const sys::rd_kafka_t,
    level: c_int,
    kind: *const c_char,
    line: *const c_char,
) {
    // SAFETY: librdkafka passes C strings, and the instance whose opaque is its `Hooks`.
    let (hooks, kind, line) = unsafe {
        let hooks = if raw.is_null() { None } else { sys::rd_kafka_opaque(raw).cast::<Hooks>().as_ref() };
        (hooks, text(kind), text(line))
    };
    if hooks.is_some_and(|hooks| hooks.verbose) {
        tracing::info!("librdkafka {kind}: {line}");
    } else if matches!(kind.as_str(), "SESSTMOUT" | "MAXPOLL") && level < DEBUG_LEVEL {
        tracing::warn!("{line}");
    } else if level < DEBUG_LEVEL {
        tracing::debug!("librdkafka {kind}: {line}");
    }
    if let Some(hooks) =
        hooks.filter(|_| kind == "CGRPJOINSTATE" && line.contains("wait-unassign-call -> init"))
    {
        hooks.rejoined_early.store(true, Relaxed);
    }
    if let Some(hooks) = hooks.filter(|_| kind == "FAIL") {
        let reason = line.rsplit_once(" (after ").map_or(line.as_str(), |(reason, _)| reason);
        *hooks.last_failure.lock() = Some(reason.into());
    }
}

unsafe extern "C" fn on_new(
    raw: *mut sys::rd_kafka_t,
    _: *const sys::rd_kafka_conf_t,
    hooks: *mut c_void,
    _: *mut c_char,
    _: usize,
) -> Code {
    // SAFETY: this is the one place where librdkafka allows it.
    unsafe {
        sys::rd_kafka_interceptor_add_on_request_sent(raw, c"duly".as_ptr(), Some(on_request), hooks);
        sys::rd_kafka_interceptor_add_on_response_received(raw, c"duly".as_ptr(), Some(on_response), hooks)
    }
}

unsafe extern "C" fn on_request(
    _: *mut sys::rd_kafka_t,
    socket: c_int,
    _name: *const c_char,
    _broker: i32,
    api_key: i16,
    _version: i16,
    _id: i32,
    _size: usize,
    hooks: *mut c_void,
) -> Code {
    if api_key == heartbeat::API_KEY {
        // SAFETY: `on_new` passed the instance's `Hooks`, and only the calling thread closes the socket.
        unsafe { (*hooks.cast::<Hooks>()).heartbeats.sent(socket) };
    }
    Code::RD_KAFKA_RESP_ERR_NO_ERROR
}

unsafe extern "C" fn on_response(
    _: *mut sys::rd_kafka_t,
    _socket: c_int,
    _name: *const c_char,
    _broker: i32,
    api_key: i16,
    _version: i16,
    _id: i32,
    size: usize,
    _round_trip: i64,
    code: Code,
    hooks: *mut c_void,
) -> Code {
    // SAFETY: `on_new` passed the instance's `Hooks`.
    let hooks = unsafe { &*hooks.cast::<Hooks>() };
    if api_key == FETCH_API_KEY {
        hooks.wire.add(size);
    } else if api_key == heartbeat::API_KEY {
        hooks.heartbeats.ended(code);
    } else if api_key == METADATA_API_KEY && code == Code::RD_KAFKA_RESP_ERR_NO_ERROR {
        hooks.bootstrapped.store(true, Relaxed);
    }
    if code == Code::RD_KAFKA_RESP_ERR_NO_ERROR && hooks.all_down.swap(false, Relaxed) {
        tracing::info!("a broker answers again");
    }
    Code::RD_KAFKA_RESP_ERR_NO_ERROR
}

/// Called from librdkafka's threads when a queue stops being empty.
pub(crate) type Wake = Arc<dyn Fn() + Send + Sync>;

pub(crate) struct Queue {
    raw: *mut sys::rd_kafka_queue_t,
    wake: Option<Box<Wake>>,
    _client: Arc<Client>,
}

// SAFETY: librdkafka's queues have their own locks.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

impl Queue {
    /// # Safety
    ///
    /// `get` returns a new reference to a queue of the instance that it is given.
    pub(crate) unsafe fn of(
        client: &Arc<Client>,
        get: unsafe extern "C" fn(*mut sys::rd_kafka_t) -> *mut sys::rd_kafka_queue_t,
    ) -> Self {
        // SAFETY: the caller vouches for `get`.
        Self { raw: unsafe { get(client.raw()) }, wake: None, _client: client.clone() }
    }

    pub(crate) fn new(client: &Arc<Client>) -> Self {
        // SAFETY: it returns a new queue.
        unsafe { Self::of(client, sys::rd_kafka_queue_new) }
    }

    pub(crate) fn waking(mut self, wake: Wake) -> Self {
        unsafe extern "C" fn call(_: *mut sys::rd_kafka_t, wake: *mut c_void) {
            // SAFETY: it points into the queue's box, which lives until the callback is removed.
            unsafe { (*wake.cast::<Wake>())() }
        }
        let wake = self.wake.insert(Box::new(wake));
        // SAFETY: `drop` removes the callback before the box goes.
        unsafe {
            sys::rd_kafka_queue_cb_event_enable(self.raw, Some(call), ptr::from_mut(&mut **wake).cast())
        };
        self
    }

    pub(crate) fn raw(&self) -> *mut sys::rd_kafka_queue_t {
        self.raw
    }

    pub(crate) fn poll(&self, timeout: Duration) -> Option<RawEvent> {
        // SAFETY: the queue is valid.
        NonNull::new(unsafe { sys::rd_kafka_queue_poll(self.raw, millis(timeout)) }).map(RawEvent)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: the reference is ours. The callback runs under the lock that removing it takes.
        unsafe {
            if self.wake.is_some() {
                sys::rd_kafka_queue_cb_event_enable(self.raw, None, ptr::null_mut());
            }
            sys::rd_kafka_queue_destroy(self.raw);
        }
    }
}

/// An event. It is dropped before the function that polled it returns.
pub(crate) struct RawEvent(NonNull<sys::rd_kafka_event_t>);

impl RawEvent {
    pub(crate) fn raw(&self) -> *mut sys::rd_kafka_event_t {
        self.0.as_ptr()
    }

    pub(crate) fn kind(&self) -> c_int {
        // SAFETY: the event is valid.
        unsafe { sys::rd_kafka_event_type(self.raw()) }
    }

    pub(crate) fn code(&self) -> Code {
        // SAFETY: the event is valid.
        unsafe { sys::rd_kafka_event_error(self.raw()) }
    }

    pub(crate) fn result(&self) -> Result<(), Error> {
        // SAFETY: the event is valid, and owns the text.
        let message = || unsafe { text(sys::rd_kafka_event_error_string(self.raw())) };
        Error::check(self.code()).map_err(|_| Error::with_text(self.code(), message()))
    }
}

impl Drop for RawEvent {
    fn drop(&mut self) {
        // SAFETY: it is ours.
        unsafe { sys::rd_kafka_event_destroy(self.raw()) }
    }
}
