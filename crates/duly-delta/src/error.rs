//! What kind of failure an error is. A record is at fault only where the code says so.

use delta_kernel::{KernelError, object_store};
use duly::{Error, Failure, Kind};

pub(crate) fn misconfigured(message: impl Into<String>) -> Failure {
    Failure::fatal(Error::config(message))
}

/// A failure outside a running consumer, where nothing is retried.
pub(crate) fn stop(failure: Failure) -> Error {
    failure.error().downcast_ref().cloned().unwrap_or_else(|| Error::new(failure.to_string()))
}

/// Gives a kind to an error that a bare `?` passed on.
pub(crate) fn classify(failure: Failure) -> Failure {
    if failure.kind() != Kind::Transient {
        return failure;
    }
    let error: &(dyn std::error::Error + 'static) = failure.error();
    let lasts = std::iter::successors(Some(error), |error| error.source()).any(|error| {
        error.downcast_ref().is_some_and(is_refusal) || error.downcast_ref().is_some_and(is_unusable)
    });
    failure.with_kind(if lasts { Kind::Fatal } else { Kind::Unavailable })
}

fn is_refusal(error: &object_store::Error) -> bool {
    use object_store::Error::{NotImplemented, PermissionDenied, Unauthenticated};
    matches!(error, PermissionDenied { .. } | Unauthenticated { .. } | NotImplemented { .. })
}

pub(crate) fn is_unusable(error: &KernelError) -> bool {
    use KernelError::*;
    match error {
        Backtraced { source, .. } => is_unusable(source),
        ObjectStore(error) => is_refusal(error),
        Unsupported(_) | InvalidProtocol(_) | Schema(_) | MaxCatalogVersion(_) | MalformedJson(_) => true,
        InvalidTransactionState(_) | StatsValidation(_) | InternalError(_) => true,
        _ => false,
    }
}
