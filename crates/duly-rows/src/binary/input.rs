//! The integers and lengths that Avro, Protobuf and their framing share.

use super::malformed;
use crate::Error;

/// The bytes that have not been read.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a>(pub(crate) &'a [u8]);

impl<'a> Input<'a> {
    #[inline(always)]
    pub(super) fn varint(&mut self) -> Result<u64, Error> {
        if let [byte @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok((*byte).into());
        }
        let mut value = 0;
        for (index, &byte) in self.0.iter().take(10).enumerate() {
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 && (index < 9 || byte < 2) {
                self.0 = &self.0[index + 1..];
                return Ok(value);
            }
        }
        Err(malformed("a number is cut short or too long"))
    }

    #[inline(always)]
    pub(crate) fn zigzag(&mut self) -> Result<i64, Error> {
        self.varint().map(unzigzag)
    }

    #[inline(always)]
    pub(super) fn take(&mut self, length: u64) -> Result<&'a [u8], Error> {
        let length = length.try_into().unwrap_or(usize::MAX);
        self.0.split_off(..length).ok_or_else(|| malformed("a value is longer than the rest of the record"))
    }

    #[inline(always)]
    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(|| malformed("it is cut short"))?;
        self.0 = rest;
        Ok(*array)
    }
}

#[inline(always)]
pub(super) fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}
