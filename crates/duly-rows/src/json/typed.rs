//! Reads one JSON value into one column, led by the column's type.

use jiter::Peek;

use super::cursor::Cursor;
use super::encoded;
use crate::convert::{self, Scalar};
use crate::error::Excerpt;
use crate::reader::Typed;
use crate::schema::Meaning;
use crate::slot::{Slot, finish_row};
use crate::source::Function;
use crate::vector::push_offset;
use crate::{Error, Problem, Type, Values, Vector};

impl Typed<'_> {
    #[inline(always)]
    pub(super) fn read(
        &mut self,
        cursor: &mut Cursor<'_>,
        slot: &Slot,
        function: Option<Function>,
        vector: &mut Vector,
    ) -> Result<(), Error> {
        let within = |error: Error| error.within(slot);
        let peek = cursor.peek().map_err(within)?;
        let scalar = match peek {
            Peek::Null => return cursor.skip().map_err(within).and_then(|_| slot.push_null(vector)),
            Peek::Object | Peek::Array if slot.kind.is_nested() => {
                return self.nested(cursor, peek, slot, vector).map_err(within);
            }
            _ if !matches!(slot.meaning, Meaning::Plain) => {
                return encoded::push(slot, function, cursor.scalar(peek).map_err(within)?, vector);
            }
            _ if matches!(slot.kind, Type::Json) => cursor.skip().map(Scalar::Json),
            _ => cursor.scalar(peek),
        };
        convert::push(slot, function, scalar.map_err(within)?, vector)
    }

    fn nested(
        &mut self,
        cursor: &mut Cursor<'_>,
        peek: Peek,
        slot: &Slot,
        vector: &mut Vector,
    ) -> Result<(), Error> {
        let start = cursor.position();
        let ended = match (peek, &mut vector.values) {
            (Peek::Array, Values::List { offsets, items }) => {
                let mut more = cursor.first_item()?;
                while more {
                    self.make_room(&slot.children[0])?;
                    self.read(cursor, &slot.children[0], None, items)?;
                    more = cursor.next_item()?;
                }
                push_offset(offsets, items.len)
            }
            (Peek::Object, Values::Map { offsets, keys, values }) => {
                let first = keys.len;
                let mut next = cursor.first_key()?;
                while let Some(key) = next {
                    convert::push(&slot.children[0], None, Scalar::Text(key), keys)?;
                    self.make_room(&slot.children[1])?;
                    self.read(cursor, &slot.children[1], None, values)?;
                    next = cursor.next_key()?;
                }
                if keys.repeats_from(first, &mut self.scratch.key_order) {
                    Err(Problem::RepeatedKey)
                } else {
                    push_offset(offsets, keys.len)
                }
            }
            (Peek::Object, Values::Struct(fields)) => Ok(self.fields(cursor, slot, fields, vector.len)?),
            _ => cursor.skip().map(|_| Err(Problem::WrongType))?,
        };
        ended.map_err(|problem| Error::refused(slot, Excerpt(cursor.since(start)), problem))?;
        vector.len += 1;
        Ok(())
    }

    fn fields(
        &mut self,
        cursor: &mut Cursor<'_>,
        slot: &Slot,
        fields: &mut [Vector],
        row: usize,
    ) -> Result<(), Error> {
        let mut guess = 0;
        let mut next = cursor.first_key()?;
        while let Some(name) = next {
            if let Some(index) = slot.names.find(name, guess, &mut self.scratch.folded) {
                guess = index + 1;
                slot.children[index].check_vacant(&fields[index], row)?;
                self.read(cursor, &slot.children[index], None, &mut fields[index])?;
            } else {
                self.unknown.note(&slot.path, name)?;
                self.unknown.note_value(cursor.skip()?);
            }
            next = cursor.next_key()?;
        }
        finish_row(&slot.children, fields, row)
    }
}
