//! W3C trace context in a record's headers.

use duly_kafka::Header;

const NAMES: [&str; 2] = ["traceparent", "tracestate"];
/// What the specification asks to be passed on.
const MAX_BYTES: usize = 512;

/// Values go into HTTP headers and environment variables, so only printable ASCII counts.
pub(crate) fn of<'a>(
    headers: impl Iterator<Item = Header<'a>>,
) -> impl Iterator<Item = (&'static str, &'a str)> + Clone {
    let mut values = [None; NAMES.len()];
    for (name, value) in headers {
        if let Some(index) = NAMES.iter().position(|known| known.as_bytes() == name) {
            let printable = |value: &&[u8]| {
                value.len() <= MAX_BYTES && value.iter().all(|byte| (b' '..=b'~').contains(byte))
            };
            values[index] = value.filter(printable).and_then(|value| str::from_utf8(value).ok());
        }
    }
    NAMES.into_iter().zip(values).map_while(|(name, value)| Some((name, value?)))
}
