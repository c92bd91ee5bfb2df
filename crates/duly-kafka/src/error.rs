use std::ffi::{CStr, c_char};

use rdkafka_sys::rd_kafka_resp_err_t as Code;
use rdkafka_sys::{self as sys};

/// Why a group's offsets cannot be read.
pub(crate) const HELD_OFFSETS: &str = "an open transaction holds its offsets; if that outlasts \
    transaction.timeout.ms, the broker has lost its end, which `kafka-transactions.sh find-hanging` shows";

/// A failure of the client or an answer of the broker.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The classes of error that callers tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A property or a name is not acceptable.
    Config,
    /// No broker answered in time.
    Unreachable,
    /// The credentials or the ACLs do not allow it.
    Denied,
    /// The topic or partition does not exist.
    UnknownTopic,
    /// The topic exists already.
    TopicExists,
    /// The group does not know this member in this generation.
    Fenced,
    /// The group's members share no assignor or protocol with this one.
    Incompatible,
    /// The broker refuses the request as it stands, so repeating it is futile.
    Invalid,
    /// A record or a commit's metadata is over the broker's limit.
    TooLarge,
    /// The offset to read is not in the log, or the log was truncated.
    OutOfRange,
    /// A fetched batch has a bad checksum or cannot be decompressed.
    Corrupt,
    /// The producer's buffer is full for now.
    QueueFull,
    /// The client cannot be used any more.
    Fatal,
    /// The broker does not have the request at all.
    Unsupported,
    /// Anything else. It may pass.
    Other,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn from_code(code: Code) -> Self {
        // SAFETY: any code is allowed, and the text is static or thread-local.
        Self::with_text(code, unsafe { text(sys::rd_kafka_err2str(code)) })
    }

    pub(crate) fn with_text(code: Code, mut message: String) -> Self {
        message.extend(remedy(code).into_iter().flat_map(|remedy| ["; ", remedy]));
        Self { kind: classify(code), message }
    }

    pub(crate) fn check(code: Code) -> Result<(), Self> {
        if code == Code::RD_KAFKA_RESP_ERR_NO_ERROR { Ok(()) } else { Err(Self::from_code(code)) }
    }

    /// # Safety
    ///
    /// `error` is null or valid.
    pub(crate) unsafe fn check_borrowed(error: *const sys::rd_kafka_error_t) -> Result<(), Self> {
        if error.is_null() {
            return Ok(());
        }
        // SAFETY: the caller vouches for `error`.
        let (code, message) =
            unsafe { (sys::rd_kafka_error_code(error), text(sys::rd_kafka_error_string(error))) };
        // Some texts name only the request, and end where the cause should be.
        let text = |error: Self| if message.ends_with(": ") { format!("{message}{error}") } else { message };
        Self::check(code).map_err(|error| Self::with_text(code, text(error)))
    }

    /// # Safety
    ///
    /// `error` is null, or valid and owned by the caller, who gives it up.
    pub(crate) unsafe fn check_owned(error: *mut sys::rd_kafka_error_t) -> Result<(), Self> {
        // SAFETY: the caller vouches for `error`, and destroying null does nothing.
        unsafe {
            let result = Self::check_borrowed(error);
            sys::rd_kafka_error_destroy(error);
            result
        }
    }
}

fn remedy(code: Code) -> Option<&'static str> {
    use Code::*;
    Some(match code {
        RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID | RD_KAFKA_RESP_ERR_UNRELEASED_INSTANCE_ID => {
            "give each member its own group.instance.id, or wait until the other's session has expired"
        }
        RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED => {
            "an ACL on the topic is missing: DESCRIBE to look, READ to consume, WRITE to produce, CREATE to create"
        }
        RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED => "the ACL READ on the group is missing",
        RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED => {
            "the ACL WRITE on the transactional id is missing"
        }
        RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED => {
            "to produce needs the ACL WRITE on the topic, and before Kafka 2.8 IDEMPOTENT_WRITE on the cluster"
        }
        RD_KAFKA_RESP_ERR_UNSTABLE_OFFSET_COMMIT => HELD_OFFSETS,
        _ => return None,
    })
}

fn classify(code: Code) -> ErrorKind {
    use Code::*;
    match code {
        RD_KAFKA_RESP_ERR__TRANSPORT
        | RD_KAFKA_RESP_ERR__RESOLVE
        | RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN
        | RD_KAFKA_RESP_ERR__SSL
        | RD_KAFKA_RESP_ERR__TIMED_OUT
        | RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE
        | RD_KAFKA_RESP_ERR__MSG_TIMED_OUT => ErrorKind::Unreachable,
        RD_KAFKA_RESP_ERR__AUTHENTICATION
        | RD_KAFKA_RESP_ERR_SASL_AUTHENTICATION_FAILED
        | RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED
        | RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED
        | RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED
        | RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED => ErrorKind::Denied,
        RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC
        | RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION
        | RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART
        | RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_ID => ErrorKind::UnknownTopic,
        RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS => ErrorKind::TopicExists,
        RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID
        | RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION
        | RD_KAFKA_RESP_ERR_FENCED_MEMBER_EPOCH
        | RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST => ErrorKind::Fenced,
        RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL | RD_KAFKA_RESP_ERR_UNSUPPORTED_ASSIGNOR => {
            ErrorKind::Incompatible
        }
        RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT
        | RD_KAFKA_RESP_ERR_INVALID_GROUP_ID
        | RD_KAFKA_RESP_ERR_GROUP_MAX_SIZE_REACHED
        | RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION
        | RD_KAFKA_RESP_ERR_INVALID_RECORD
        | RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP
        | RD_KAFKA_RESP_ERR_INVALID_REGULAR_EXPRESSION
        | RD_KAFKA_RESP_ERR__INVALID_ARG => ErrorKind::Invalid,
        RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE
        | RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE
        | RD_KAFKA_RESP_ERR_OFFSET_METADATA_TOO_LARGE
        | RD_KAFKA_RESP_ERR_INVALID_COMMIT_OFFSET_SIZE => ErrorKind::TooLarge,
        RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET
        | RD_KAFKA_RESP_ERR__LOG_TRUNCATION
        | RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE => ErrorKind::OutOfRange,
        RD_KAFKA_RESP_ERR__BAD_MSG
        | RD_KAFKA_RESP_ERR__BAD_COMPRESSION
        | RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED
        | RD_KAFKA_RESP_ERR_INVALID_MSG => ErrorKind::Corrupt,
        RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE => ErrorKind::Unsupported,
        RD_KAFKA_RESP_ERR__QUEUE_FULL => ErrorKind::QueueFull,
        RD_KAFKA_RESP_ERR__FATAL | RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID => ErrorKind::Fatal,
        _ => ErrorKind::Other,
    }
}

/// # Safety
///
/// `pointer` is null or a C string.
pub(crate) unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for `pointer`.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

/// A buffer that librdkafka writes an error's text into.
pub(crate) struct ErrorText([u8; Self::SIZE]);

impl ErrorText {
    pub(crate) const SIZE: usize = 512;

    pub(crate) fn new() -> Self {
        Self([0; Self::SIZE])
    }

    pub(crate) fn as_mut_ptr(&mut self) -> *mut c_char {
        self.0.as_mut_ptr().cast()
    }

    pub(crate) fn text(&self) -> String {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default().to_string_lossy().into_owned()
    }

    pub(crate) fn error(&self, kind: ErrorKind) -> Error {
        Error::new(kind, self.text())
    }
}
