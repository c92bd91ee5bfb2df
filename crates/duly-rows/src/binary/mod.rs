//! The front end for Avro and Protobuf. Each is a [`Wire`] that hands out values as its schema describes
//! them, so filling columns and writing JSON are written once.
//!
//! Nothing is allocated for a length that a record claims, and [`Budget`] bounds the work that it can ask for.

mod avro;
mod input;
pub(crate) mod json;
mod protobuf;
mod rows;

pub(crate) use self::avro::{Avro, big_decimal};
pub(crate) use self::input::Input;
pub(crate) use self::protobuf::{Entry, Protobuf};
pub(crate) use self::rows::Bindings;
use crate::convert::Scalar;
use crate::schema::{Leaf, Node, Struct};
use crate::{Error, MAX_DEPTH, Problem};

/// A null or a scalar has been read. What is inside the others has to be read next.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Null,
    Scalar(Scalar<'a>),
    Struct(&'a Struct),
    List(&'a Node),
    Map(&'a Node, &'a Node),
}

pub(crate) type Done = Result<(), Error>;

/// A place in an encoded value. Each callback must read or [`skip`] the value that it is called for.
pub(crate) trait Wire<'a>: Sized {
    type Mark: Copy;

    fn mark(&self) -> Self::Mark;
    /// Goes back, to read a value again.
    fn rewind(&mut self, mark: Self::Mark);
    fn read(&mut self, node: &'a Node) -> Result<Value<'a>, Error>;
    /// Reads which branch of a union the value is. Any other node is its own branch.
    #[inline(always)]
    fn branch(&mut self, node: &'a Node) -> Result<&'a Node, Error> {
        Ok(node)
    }
    /// Reads a leaf, with no meaning applied.
    fn leaf(&mut self, leaf: Leaf) -> Result<Scalar<'a>, Error>;
    fn fields(&mut self, of: &'a Struct, each: impl FnMut(&mut Self, usize, &'a Node) -> Done) -> Done;
    fn items(&mut self, item: &'a Node, each: impl FnMut(&mut Self) -> Done) -> Done;
    fn entries(&mut self, key: &'a Node, each: impl FnMut(&mut Self, Scalar<'a>) -> Done) -> Done;
    /// Checks that all was read, and gives the number of a field that the schema lacks, if there was one.
    fn finish(self) -> Result<Option<u32>, Error>;
}

/// Passes over a value, which is checked like one that is kept.
pub(crate) fn skip<'a>(wire: &mut impl Wire<'a>, node: &'a Node) -> Done {
    let value = wire.read(node)?;
    skip_rest(wire, value)
}

pub(crate) fn skip_rest<'a>(wire: &mut impl Wire<'a>, value: Value<'a>) -> Done {
    match value {
        Value::Null | Value::Scalar(_) => Ok(()),
        Value::Struct(of) => wire.fields(of, |wire, _, node| skip(wire, node)),
        Value::List(item) => wire.items(item, |wire| skip(wire, item)),
        Value::Map(key, value) => wire.entries(key, |wire, _| skip(wire, value)),
    }
}

/// How many values a record of so many bytes may stand for.
pub(crate) fn most_values(bytes: usize) -> u64 {
    100_000 + 64 * bytes as u64
}

/// The nesting and the number of values that a record has left. A value can take no bytes at all.
struct Budget {
    depth: usize,
    values: u64,
}

impl Budget {
    fn new(bytes: &[u8]) -> Self {
        Self { depth: MAX_DEPTH, values: most_values(bytes.len()) }
    }

    #[inline]
    fn spend(&mut self, values: u64) -> Done {
        self.values = self.values.checked_sub(values).ok_or(Problem::TooMany)?;
        Ok(())
    }

    #[inline]
    fn enter(&mut self) -> Done {
        self.depth = self.depth.checked_sub(1).ok_or(Problem::TooDeep)?;
        Ok(())
    }

    #[inline]
    fn leave(&mut self) {
        self.depth += 1;
    }
}

#[cold]
fn malformed(reason: &str) -> Error {
    Error::new(Problem::Malformed, format!("{}: {reason}", Problem::Malformed))
}

#[inline(always)]
fn label(labels: &[(i64, String)], number: i64) -> Option<Scalar<'_>> {
    let index = match labels.get(number as usize) {
        Some((found, _)) if *found == number => number as usize,
        _ => labels.binary_search_by_key(&number, |(number, _)| *number).ok()?,
    };
    Some(Scalar::Text(&labels[index].1))
}

#[inline(always)]
fn text(bytes: &[u8]) -> Result<Scalar<'_>, Error> {
    Ok(Scalar::Text(str::from_utf8(bytes).map_err(|_| Problem::NotUtf8)?))
}
