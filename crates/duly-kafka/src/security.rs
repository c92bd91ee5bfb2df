//! OAUTHBEARER tokens, and saying why a secured connection failed.

use std::ffi::{c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use rdkafka_sys::rd_kafka_resp_err_t as Code;
use rdkafka_sys::{self as sys};

use crate::client::{Hooks, c_string};
use crate::error::ErrorText;

const TOKEN_FAILURE: &str = "cannot get an OAUTHBEARER token";

/// A bearer token. It is a secret, so it has no `Debug`.
#[derive(Clone)]
pub struct Token {
    /// The token itself.
    pub value: String,
    /// A new one is asked for when four fifths of the time until then have passed.
    pub expires: SystemTime,
    /// SASL extensions to send with it.
    pub extensions: Vec<(String, String)>,
}

/// Gives a fresh token, or says why not. It is called on a thread of its own, and may block.
pub type TokenSource = Arc<dyn Fn() -> Result<Token, String> + Send + Sync>;

pub(crate) unsafe extern "C" fn on_token(raw: *mut sys::rd_kafka_t, _: *const c_char, hooks: *mut c_void) {
    // SAFETY: the instance's opaque is its `Hooks`.
    let hooks = unsafe { &*hooks.cast::<Hooks>() };
    let Some(source) = &hooks.tokens else { return };
    let token =
        catch_unwind(AssertUnwindSafe(|| source())).unwrap_or_else(|_| Err("its source panicked".into()));
    // SAFETY: the instance lives while its callback runs.
    let Err(reason) = token.and_then(|token| unsafe { set_token(raw, &token) }) else { return };
    *hooks.last_failure.lock() = Some(format!("{TOKEN_FAILURE}: {reason}"));
    // SAFETY: as above. librdkafka asks again in ten seconds.
    unsafe { sys::rd_kafka_oauthbearer_set_token_failure(raw, c"see the log".as_ptr()) };
}

/// # Safety
///
/// `raw` is a live instance.
unsafe fn set_token(raw: *mut sys::rd_kafka_t, token: &Token) -> Result<(), String> {
    let texts =
        [&token.value].into_iter().chain(token.extensions.iter().flat_map(|(name, value)| [name, value]));
    let texts = texts.map(|text| c_string("the token", text)).collect::<Result<Vec<_>, _>>();
    let texts = texts.map_err(|error| error.to_string())?;
    let mut extensions: Vec<_> = texts[1..].iter().map(|text| text.as_ptr()).collect();
    let millis = token.expires.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis();
    let mut error = ErrorText::new();
    // SAFETY: the caller vouches for the instance, and all that is passed is copied.
    let code = unsafe {
        sys::rd_kafka_oauthbearer_set_token(
            raw,
            texts[0].as_ptr(),
            // librdkafka turns it into microseconds.
            millis.min(i64::MAX as u128 / 2000) as i64,
            c"duly".as_ptr(),
            extensions.as_mut_ptr(),
            extensions.len(),
            error.as_mut_ptr(),
            ErrorText::SIZE,
        )
    };
    if code == Code::RD_KAFKA_RESP_ERR_NO_ERROR { Ok(()) } else { Err(error.text()) }
}

/// Leaves the verdict to OpenSSL, and notes its reason, which librdkafka's message leaves out.
pub(crate) unsafe extern "C" fn on_certificate(
    _: *mut sys::rd_kafka_t,
    _broker: *const c_char,
    _id: i32,
    x509_error: *mut c_int,
    _depth: c_int,
    _der: *const c_char,
    _size: usize,
    _text: *mut c_char,
    _room: usize,
    hooks: *mut c_void,
) -> c_int {
    // SAFETY: librdkafka passes a valid pointer, and the instance's opaque, which is its `Hooks`.
    let (error, hooks) = unsafe { (*x509_error, &*hooks.cast::<Hooks>()) };
    if error != 0 {
        hooks.x509_error.store(error, Relaxed);
    }
    (error == 0).into()
}

/// What is wrong and what to do, if a connection's failure is about security and will not pass.
pub(crate) fn explain(failure: &str, hooks: &Hooks, brokers: &str) -> Option<String> {
    let has = |words: &[&str]| words.iter().any(|word| failure.contains(word));
    let detail = failure.split_once(": ").map_or(failure, |(_, detail)| detail);
    let problem = if has(&[TOKEN_FAILURE]) {
        return Some(failure.into());
    } else if has(&["certificate verify failed"]) {
        // The codes of OpenSSL's x509_vfy.h.
        match hooks.x509_error.load(Relaxed) {
            62 | 64 => "has a certificate for another host name; connect by a name that is in it".into(),
            9 | 10 => {
                "has a certificate that has expired or is not valid yet; renew it, or check the clock".into()
            }
            _ => "has a certificate that is not trusted; name its authority's PEM file with ssl.ca.location"
                .into(),
        }
    } else if has(&["certificate required", "bad certificate", "certificate unknown", "unknown ca"]) {
        "wants a client certificate that it trusts; set ssl.certificate.location and ssl.key.location".into()
    } else if has(&["Unsupported SASL mechanism"]) {
        format!("does not take this sasl.mechanism ({detail})")
    } else if has(&["SASL authentication error"]) {
        let what = if hooks.tokens.is_some() {
            "the token's issuer, audience and scope"
        } else {
            "the user name and the password"
        };
        format!("refused the credentials ({detail}); check {what}")
    } else {
        return None;
    };
    Some(format!("the broker at {brokers} {problem}"))
}
