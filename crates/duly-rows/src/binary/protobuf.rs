//! Protobuf's wire format. Fields may come in any order, repeat and be absent, so a message is first
//! scanned into a table, and its fields are then handed out in the schema's order.

use super::input::unzigzag;
use super::{Budget, Done, Input, Value, Wire, label, malformed, text};
use crate::convert::{Clock, Scalar, Span, Time};
use crate::schema::{Known, Leaf, Node, Schema, Struct, Tag};
use crate::{EpochUnit, Error, Problem};

const VARINT: u8 = 0;
const BITS_64: u8 = 1;
const SIZED: u8 = 2;
const BITS_32: u8 = 5;
const ABSENT: u8 = 7;

/// Fields 1 to 4, for map entries and well-known messages.
const FIRST_FOUR: [Tag; 4] = {
    const fn tag(field: usize) -> Tag {
        Tag { number: field as u32 + 1, field, oneof: None }
    }
    [tag(0), tag(1), tag(2), tag(3)]
};

/// One occurrence of a field.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    /// A number, or where some bytes start and end in the record. So an absent field is zero or empty.
    bits: u64,
    /// The places in the table of the next occurrence and, in the first, of the last. Zero if there is none.
    next: u32,
    last: u32,
    kind: u8,
}

impl Entry {
    const NONE: Self = Self::new(ABSENT, 0);

    const fn new(kind: u8, bits: u64) -> Self {
        Self { bits, next: 0, last: 0, kind }
    }

    #[inline(always)]
    fn expect(self, kind: u8) -> Result<u64, Error> {
        if self.kind == kind || self.kind == ABSENT {
            Ok(self.bits)
        } else {
            Err(malformed("a field has another type"))
        }
    }
}

pub(crate) struct Protobuf<'a, 't> {
    schema: &'a Schema,
    bytes: &'a [u8],
    /// The fields of the messages that are being read.
    table: &'t mut Vec<Entry>,
    /// The first occurrence of the value to read next.
    at: Entry,
    stray: Option<u32>,
    budget: Budget,
}

impl<'a, 't> Protobuf<'a, 't> {
    /// Kafka's records are under 2 GiB, so a place in one fits 32 bits.
    pub(crate) fn new(schema: &'a Schema, bytes: &'a [u8], table: &'t mut Vec<Entry>) -> Self {
        table.clear();
        let at = Entry::new(SIZED, (bytes.len() as u32).into());
        Self { schema, bytes, table, at, stray: None, budget: Budget::new(bytes) }
    }

    #[inline(always)]
    fn sized(&self, entry: Entry) -> Result<&'a [u8], Error> {
        let bits = entry.expect(SIZED)?;
        Ok(&self.bytes[(bits >> 32) as usize..bits as u32 as usize])
    }

    /// Reads a value of this wire type from `input`, whose end is at `end` in the record.
    #[inline(always)]
    fn entry(input: &mut Input<'_>, end: u32, kind: u8) -> Result<Entry, Error> {
        let bits = match kind {
            VARINT => input.varint()?,
            BITS_64 => u64::from_le_bytes(input.array()?),
            BITS_32 => u32::from_le_bytes(input.array()?).into(),
            SIZED => {
                let length = input.varint()?;
                input.take(length)?;
                let end = u64::from(end) - input.0.len() as u64;
                (end - length) << 32 | end
            }
            _ => return Err(malformed("a field is a group, or of no known wire type")),
        };
        Ok(Entry::new(kind, bits))
    }

    #[inline(always)]
    fn after(&self, entry: Entry) -> Option<Entry> {
        (entry.next != 0).then(|| self.table[entry.next as usize])
    }

    /// The occurrence that counts for a scalar.
    #[inline(always)]
    fn last(&self, first: Entry) -> Entry {
        if first.last == 0 { first } else { self.table[first.last as usize] }
    }

    /// Adds the fields of the message at hand to the table, merging its occurrences, and says where they start.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scan(&mut self, tags: &[Tag], oneofs: usize) -> Result<usize, Error> {
        let (base, mut part) = (self.table.len(), Some(self.at));
        self.budget.spend(tags.len() as u64)?;
        self.table.resize(base + tags.len() + oneofs, Entry::NONE);
        while let Some(message) = part {
            let mut input = Input(self.sized(message)?);
            while !input.0.is_empty() {
                let head = input.varint()?;
                let Ok(number @ 1..) = u32::try_from(head >> 3) else {
                    return Err(malformed("a field has no number"));
                };
                let entry = Self::entry(&mut input, message.bits as u32, head as u8 & 7)?;
                let tag = tags.get(number as usize - 1).filter(|tag| tag.number == number);
                match tag.or_else(|| Some(&tags[tags.binary_search_by_key(&number, |tag| tag.number).ok()?]))
                {
                    Some(tag) => {
                        self.add(base + tag.field, tag.oneof.map(|oneof| base + tags.len() + oneof), entry)
                    }
                    None => self.stray = Some(number),
                }
            }
            part = self.after(message);
        }
        Ok(base)
    }

    /// The entry at `oneof` remembers which of its fields is set.
    #[inline(always)]
    fn add(&mut self, place: usize, oneof: Option<usize>, entry: Entry) {
        if let Some(oneof) = oneof {
            let before = std::mem::replace(&mut self.table[oneof], Entry::new(VARINT, place as u64));
            if before.kind != ABSENT && before.bits != place as u64 {
                self.table[before.bits as usize] = Entry::NONE;
            }
        }
        let first = self.table[place];
        if first.kind == ABSENT {
            self.table[place] = entry;
        } else {
            let new = self.table.len() as u32;
            self.table[if first.last == 0 { place } else { first.last as usize }].next = new;
            self.table[place].last = new;
            self.table.push(entry);
        }
    }

    /// The first four fields of the message at hand.
    fn parts(&mut self) -> Result<[Entry; 4], Error> {
        let base = self.scan(&FIRST_FOUR, 0)?;
        let parts = std::array::from_fn(|field| self.last(self.table[base + field]));
        self.table.truncate(base);
        Ok(parts)
    }

    fn decimal(&self, bytes: Entry, scale: Entry) -> Result<Scalar<'a>, Error> {
        Ok(Scalar::Decimal(self.sized(bytes)?, scale.expect(VARINT)? as i32))
    }

    #[inline(never)]
    fn known(&mut self, of: &'a Struct, known: Known) -> Result<Value<'a>, Error> {
        if let Known::Wrapper = known {
            let base = self.scan(&of.tags, of.oneofs)?;
            let is_set = |(index, field): &(usize, &crate::schema::Field)| {
                !field.optional || self.table[base + index].kind != ABSENT
            };
            let Some((index, field)) = of.fields.iter().enumerate().find(is_set) else {
                return Ok(Value::Null);
            };
            self.at = self.table[base + index];
            self.budget.enter()?;
            let value = self.read(&field.node);
            self.budget.leave();
            return value;
        }
        let parts = self.parts()?;
        let number = |field: usize| parts[field].expect(VARINT).map(|bits| bits as i64);
        let within = |field: usize, end: i64| match number(field)? {
            value if (0..end).contains(&value) => Ok(value),
            _ => Err(Error::from(Problem::NotTime)),
        };
        let time = |seconds, nanos, clock| Time {
            seconds,
            nanos: nanos as u32,
            unit: EpochUnit::Nanoseconds,
            clock,
        };
        Ok(Value::Scalar(match known {
            Known::Timestamp => Scalar::Time(time(number(0)?, within(1, 1_000_000_000)?, Clock::Instant)),
            Known::Duration => {
                Scalar::Span(Span::of_nanos(i128::from(number(0)?) * 1_000_000_000 + i128::from(number(1)?))?)
            }
            Known::Date => {
                let date = jiff::civil::Date::new(
                    within(0, 10_000)? as i16,
                    within(1, 13)? as i8,
                    within(2, 32)? as i8,
                );
                Scalar::Date(date.map_err(|_| Problem::NotTime)?)
            }
            Known::TimeOfDay => {
                let seconds = within(0, 24)? * 3600 + within(1, 60)? * 60 + within(2, 60)?;
                Scalar::Time(time(seconds, within(3, 1_000_000_000)?, Clock::OfDay))
            }
            Known::Decimal | Known::Wrapper => self.decimal(parts[1], parts[0])?,
        }))
    }
}

impl<'a> Wire<'a> for Protobuf<'a, '_> {
    type Mark = Entry;

    fn mark(&self) -> Entry {
        self.at
    }

    fn rewind(&mut self, mark: Entry) {
        self.at = mark;
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read(&mut self, node: &'a Node) -> Result<Value<'a>, Error> {
        Ok(match node {
            Node::Leaf(leaf, _) => Value::Scalar(self.leaf(*leaf)?),
            // An enum is open: a newer writer may use a number that has no label here.
            Node::Enum(labels) => {
                let number = (self.last(self.at).expect(VARINT)? as i32).into();
                Value::Scalar(label(labels, number).unwrap_or(Scalar::Int(number)))
            }
            Node::Struct(index) => match &self.schema.structs[*index] {
                of @ Struct { known: Some(known), .. } => self.known(of, *known)?,
                of => Value::Struct(of),
            },
            Node::List(item) => Value::List(item),
            Node::Map(key, value) => Value::Map(key, value),
            Node::Null | Node::Union(_) | Node::Any => Value::Null,
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn leaf(&mut self, leaf: Leaf) -> Result<Scalar<'a>, Error> {
        let entry = self.last(self.at);
        Ok(match leaf {
            Leaf::Text => text(self.sized(entry)?)?,
            Leaf::Bytes | Leaf::Fixed(_) => Scalar::Bytes(self.sized(entry)?),
            Leaf::Bool => Scalar::Bool(entry.expect(VARINT)? != 0),
            Leaf::Int16 | Leaf::Int32 => Scalar::Int((entry.expect(VARINT)? as i32).into()),
            Leaf::Int64 => Scalar::Int(entry.expect(VARINT)? as i64),
            Leaf::UInt32 => Scalar::Int((entry.expect(VARINT)? as u32).into()),
            Leaf::UInt64 => Scalar::UInt(entry.expect(VARINT)?),
            Leaf::SInt32 => Scalar::Int(unzigzag((entry.expect(VARINT)? as u32).into())),
            Leaf::SInt64 => Scalar::Int(unzigzag(entry.expect(VARINT)?)),
            Leaf::Fixed32 => Scalar::Int(entry.expect(BITS_32)? as i64),
            Leaf::SFixed32 => Scalar::Int((entry.expect(BITS_32)? as i32).into()),
            Leaf::Float32 => Scalar::Float32(f32::from_bits(entry.expect(BITS_32)? as u32)),
            Leaf::Fixed64 => Scalar::UInt(entry.expect(BITS_64)?),
            Leaf::SFixed64 => Scalar::Int(entry.expect(BITS_64)? as i64),
            Leaf::Float64 => Scalar::Float64(f64::from_bits(entry.expect(BITS_64)?)),
            Leaf::Scaled => {
                let [bytes, _precision, scale, _] = self.parts()?;
                self.decimal(bytes, scale)?
            }
        })
    }

    #[inline(always)]
    fn fields(&mut self, of: &'a Struct, mut each: impl FnMut(&mut Self, usize, &'a Node) -> Done) -> Done {
        self.budget.enter()?;
        let base = self.scan(&of.tags, of.oneofs)?;
        for (index, field) in of.fields.iter().enumerate() {
            self.at = self.table[base + index];
            each(
                self,
                index,
                if field.optional && self.at.kind == ABSENT { &Node::Null } else { &field.node },
            )?;
        }
        self.table.truncate(base);
        self.budget.leave();
        Ok(())
    }

    fn items(&mut self, item: &'a Node, mut each: impl FnMut(&mut Self) -> Done) -> Done {
        let packed = match item {
            Node::Leaf(Leaf::Text | Leaf::Bytes | Leaf::Scaled, _) | Node::Struct(_) | Node::Any => None,
            Node::Leaf(Leaf::Fixed32 | Leaf::SFixed32 | Leaf::Float32, _) => Some(BITS_32),
            Node::Leaf(Leaf::Fixed64 | Leaf::SFixed64 | Leaf::Float64, _) => Some(BITS_64),
            _ => Some(VARINT),
        };
        self.budget.enter()?;
        let (base, mut next) = (self.table.len(), Some(self.at).filter(|first| first.kind != ABSENT));
        while let Some(entry) = next {
            if let (Some(kind), SIZED) = (packed, entry.kind) {
                let mut input = Input(self.sized(entry)?);
                while !input.0.is_empty() {
                    self.at = Self::entry(&mut input, entry.bits as u32, kind)?;
                    each(self)?;
                }
            } else {
                self.at = Entry::new(entry.kind, entry.bits);
                each(self)?;
            }
            self.table.truncate(base);
            next = self.after(entry);
        }
        self.budget.leave();
        Ok(())
    }

    fn entries(&mut self, key: &'a Node, mut each: impl FnMut(&mut Self, Scalar<'a>) -> Done) -> Done {
        self.items(&Node::Any, |wire| {
            let base = wire.scan(&FIRST_FOUR[..2], 0)?;
            wire.at = wire.table[base];
            let Value::Scalar(key) = wire.read(key)? else {
                return Err(malformed("a map's key is no scalar"));
            };
            wire.at = wire.table[base + 1];
            each(wire, key)
        })
    }

    fn finish(self) -> Result<Option<u32>, Error> {
        Ok(self.stray)
    }
}
