//! Avro's binary encoding.

use super::{Budget, Done, Input, Value, Wire, label, malformed, text};
use crate::convert::Scalar;
use crate::schema::{Leaf, Node, Schema, Struct};
use crate::{Error, Problem};

pub(crate) struct Avro<'a> {
    schema: &'a Schema,
    input: Input<'a>,
    budget: Budget,
}

impl<'a> Avro<'a> {
    pub(crate) fn new(schema: &'a Schema, bytes: &'a [u8]) -> Self {
        Self { schema, input: Input(bytes), budget: Budget::new(bytes) }
    }
}

impl<'a> Wire<'a> for Avro<'a> {
    type Mark = Input<'a>;

    fn mark(&self) -> Input<'a> {
        self.input
    }

    fn rewind(&mut self, mark: Input<'a>) {
        self.input = mark;
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read(&mut self, mut node: &'a Node) -> Result<Value<'a>, Error> {
        loop {
            return Ok(match node {
                Node::Leaf(leaf, meaning) => Value::Scalar(meaning.apply(self.leaf(*leaf)?)?),
                Node::Union(_) => {
                    node = self.branch(node)?;
                    continue;
                }
                Node::Enum(labels) => Value::Scalar(
                    label(labels, self.input.zigzag()?)
                        .ok_or_else(|| malformed("an enum has no such symbol"))?,
                ),
                Node::Struct(index) => Value::Struct(&self.schema.structs[*index]),
                Node::List(item) => Value::List(item),
                Node::Map(key, value) => Value::Map(key, value),
                Node::Null | Node::Any => Value::Null,
            });
        }
    }

    #[inline(always)]
    fn branch(&mut self, node: &'a Node) -> Result<&'a Node, Error> {
        let Node::Union(branches) = node else { return Ok(node) };
        branches.get(self.input.zigzag()? as usize).ok_or_else(|| malformed("a union has no such branch"))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn leaf(&mut self, leaf: Leaf) -> Result<Scalar<'a>, Error> {
        let input = &mut self.input;
        Ok(match leaf {
            Leaf::Text => text(bytes(input)?)?,
            Leaf::Bytes => Scalar::Bytes(bytes(input)?),
            Leaf::Bool => match input.array()? {
                [byte @ (0 | 1)] => Scalar::Bool(byte == 1),
                _ => return Err(malformed("a boolean is neither 0 nor 1")),
            },
            Leaf::Float32 => Scalar::Float32(f32::from_le_bytes(input.array()?)),
            Leaf::Float64 => Scalar::Float64(f64::from_le_bytes(input.array()?)),
            Leaf::Fixed(size) => Scalar::Bytes(input.take(size as u64)?),
            Leaf::Scaled => {
                let scale = int(input)?;
                Scalar::Decimal(bytes(input)?, scale)
            }
            Leaf::Int64 => Scalar::Int(input.zigzag()?),
            _ => Scalar::Int(int(input)?.into()),
        })
    }

    #[inline(always)]
    fn fields(&mut self, of: &'a Struct, mut each: impl FnMut(&mut Self, usize, &'a Node) -> Done) -> Done {
        self.budget.enter()?;
        self.budget.spend(of.fields.len() as u64)?;
        for (index, field) in of.fields.iter().enumerate() {
            each(self, index, &field.node)?;
        }
        self.budget.leave();
        Ok(())
    }

    fn items(&mut self, _: &'a Node, mut each: impl FnMut(&mut Self) -> Done) -> Done {
        self.budget.enter()?;
        while let count = self.input.zigzag()?
            && count != 0
        {
            // A negative count is followed by the block's size, for readers that skip without checking.
            if count < 0 {
                self.input.zigzag()?;
            }
            self.budget.spend(count.unsigned_abs())?;
            (0..count.unsigned_abs()).try_for_each(|_| each(self))?;
        }
        self.budget.leave();
        Ok(())
    }

    fn entries(&mut self, key: &'a Node, mut each: impl FnMut(&mut Self, Scalar<'a>) -> Done) -> Done {
        self.items(key, |wire| {
            let key = wire.leaf(Leaf::Text)?;
            each(wire, key)
        })
    }

    fn finish(self) -> Result<Option<u32>, Error> {
        if self.input.0.is_empty() { Ok(None) } else { Err(malformed("bytes are left over")) }
    }
}

/// A negative length reads as one that is too long.
#[inline(always)]
fn bytes<'a>(input: &mut Input<'a>) -> Result<&'a [u8], Error> {
    let length = input.zigzag()?;
    input.take(length as u64)
}

#[inline(always)]
fn int(input: &mut Input<'_>) -> Result<i32, Error> {
    input.zigzag()?.try_into().map_err(|_| malformed("an int has more than 32 bits"))
}

/// What the bytes of a `big-decimal` hold.
pub(crate) fn big_decimal(encoded: &[u8]) -> Result<Scalar<'_>, Problem> {
    let mut input = Input(encoded);
    match (bytes(&mut input), int(&mut input), input.0) {
        (Ok(digits), Ok(scale), []) => Ok(Scalar::Decimal(digits, scale)),
        _ => Err(Problem::Malformed),
    }
}
