//! A bitmap in which every bit is set until it is cleared, so that a column with no nulls costs nothing.

/// One bit per row, least significant first, as in Arrow.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bits {
    /// Ends with the last byte that has a cleared bit.
    bytes: Vec<u8>,
}

impl Bits {
    /// The bit of a row.
    #[inline]
    pub fn get(&self, row: usize) -> bool {
        self.bytes.get(row / 8).is_none_or(|byte| byte & (1 << (row % 8)) != 0)
    }

    /// Whether no row's bit is cleared.
    #[inline]
    pub fn all(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The packed bits of `len` rows.
    pub fn into_bytes(mut self, len: usize) -> Vec<u8> {
        self.bytes.resize(len.div_ceil(8), u8::MAX);
        self.bytes
    }

    pub(crate) fn clear(&mut self, row: usize) {
        if self.bytes.len() <= row / 8 {
            self.bytes.resize(row / 8 + 1, u8::MAX);
        }
        self.bytes[row / 8] &= !(1 << (row % 8));
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.bytes.truncate(len / 8 + 1);
        if let Some(byte) = self.bytes.get_mut(len / 8) {
            *byte |= u8::MAX << (len % 8);
        }
        while self.bytes.pop_if(|byte| *byte == u8::MAX).is_some() {}
    }
}
