//! A field's name as most producers write it, ready to be compared with a record's bytes.

/// The bytes of `"name":`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Key {
    /// Empty for a name that JSON has to escape, which is left to the parser.
    bytes: Vec<u8>,
    /// The first 16 bytes and a mask of those in use: one comparison settles most names.
    head: u128,
    mask: u128,
}

impl Key {
    pub(crate) fn new(name: &str) -> Self {
        if name.contains(|char| matches!(char, '"' | '\\' | ..' ')) {
            return Self::default();
        }
        let bytes = format!("\"{name}\":").into_bytes();
        let head = bytes.iter().take(16).rev().fold(0, |head, &byte| head << 8 | u128::from(byte));
        Self { head, mask: u128::MAX >> (8 * 16_usize.saturating_sub(bytes.len())), bytes }
    }

    #[inline(always)]
    pub(super) fn strip_from<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        match (self.bytes.len(), text.first_chunk()) {
            (0, _) => None,
            (len @ ..=16, Some(&head)) => {
                (u128::from_le_bytes(head) & self.mask == self.head).then(|| &text[len..])
            }
            _ => text.strip_prefix(self.bytes.as_slice()),
        }
    }
}
