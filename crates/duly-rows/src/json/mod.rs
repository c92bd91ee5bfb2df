//! The JSON front end. It follows a plan's routes through a record in one pass and builds no tree.

mod cursor;
mod describe;
mod document;
mod encoded;
mod key;
mod typed;

use jiter::Peek;

use self::cursor::Cursor;
pub(crate) use self::describe::Shape;
pub(crate) use self::document::{Quotes, check, is_object, refused, split};
pub(crate) use self::key::Key;
use crate::reader::Reader;
use crate::route::{Route, Target};
use crate::{Error, Problem, debezium};

impl Reader<'_> {
    /// Follows the fields of the object at the cursor. With `report`, those that lead nowhere are noted.
    fn object(&mut self, cursor: &mut Cursor<'_>, route: &mut Route, report: bool) -> Result<(), Error> {
        self.typed.scratch.objects += 1;
        let object = self.typed.scratch.objects;
        let mut previous: Option<usize> = None;
        let mut next = cursor.first_key()?;
        while let Some(name) = next {
            let guess = previous.map_or(0, |previous| route.children[previous].follower);
            if let Some(mut index) = route.names.find(name, guess, &mut self.typed.scratch.folded) {
                if let Some(previous) = previous {
                    route.children[previous].follower = index;
                }
                loop {
                    self.field(cursor, &mut route.children[index], object, report)?;
                    previous = Some(index);
                    index = route.children[index].follower;
                    if !route.children.get(index).is_some_and(|child| cursor.take_key(&child.key)) {
                        break;
                    }
                }
            } else if report {
                self.typed.unknown.note(&route.path, name)?;
                self.typed.unknown.note_value(cursor.skip()?);
            } else {
                cursor.skip()?;
            }
            next = cursor.next_key()?;
        }
        Ok(())
    }

    /// Reads the value of a route's child. `object` is the number of the object that it is in.
    #[inline(always)]
    fn field(
        &mut self,
        cursor: &mut Cursor<'_>,
        child: &mut Route,
        object: u64,
        report: bool,
    ) -> Result<(), Error> {
        if let ([target], []) = (child.targets.as_slice(), child.children.as_slice()) {
            return self.target(cursor, *target);
        }
        if std::mem::replace(&mut child.last_object, object) == object {
            return Err(Error::in_field(&child.path, Problem::Repeated));
        }
        self.branch(cursor, child, report)
    }

    /// Reads a field that leads to several columns, or to fields inside it.
    fn branch(&mut self, cursor: &mut Cursor<'_>, route: &mut Route, report: bool) -> Result<(), Error> {
        let start = cursor.position();
        for target in &route.targets {
            self.target(cursor, *target)?;
            cursor.seek(start);
        }
        let stored_whole = !route.targets.is_empty();
        match cursor.peek()? {
            Peek::Object => return self.object(cursor, route, report && !stored_whole),
            Peek::Null => route.children.iter().try_for_each(|child| self.null(child))?,
            _ if stored_whole => {}
            _ => return Err(document::refused(route, cursor.skip()?, Problem::NotObject)),
        }
        cursor.skip().map(drop)
    }

    #[inline(always)]
    fn target(&mut self, cursor: &mut Cursor<'_>, target: Target) -> Result<(), Error> {
        let (slot, vector) = (&self.slots[target.column], &mut self.rows.columns[target.column]);
        slot.check_vacant(vector, self.rows.len)?;
        self.matched = true;
        if self.placeholders && cursor.peek().is_ok() && debezium::is_placeholder(cursor.rest()) {
            return cursor.skip().and_then(|_| slot.push_unchanged(vector, self.upserts));
        }
        self.typed.read(cursor, slot, target.function, vector)
    }
}
