//! Follows a plan's routes through a binary value. Names are matched once for each struct of a schema.

use std::mem::take;

use foldhash::HashMap;

use super::{Done, Value, Wire, json, skip, skip_rest};
use crate::convert::{self, Scalar};
use crate::names::Names;
use crate::reader::{Reader, Typed};
use crate::route::{Route, Target};
use crate::schema::{Leaf, Meaning, Node, Struct};
use crate::slot::{Slot, finish_row};
use crate::source::Function;
use crate::vector::push_offset;
use crate::{Error, Problem, Type, Values, Vector, debezium};

/// For each struct that has met a set of names, which name each of its fields has.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bindings {
    starts: HashMap<(u64, u64), usize>,
    indexes: Vec<Option<u32>>,
}

impl Bindings {
    /// Where the struct's fields start in `indexes`.
    #[inline]
    fn bind(&mut self, of: &Struct, names: &Names) -> usize {
        *self.starts.entry((of.id, names.id())).or_insert_with(|| {
            let find = |name: &String| names.find(name, 0, &mut String::new());
            let (start, own): (_, Vec<_>) =
                (self.indexes.len(), of.fields.iter().map(|f| find(&f.name)).collect());
            // An alias never takes a column from the field that has its name.
            let taken: foldhash::HashSet<_> = own.iter().flatten().collect();
            self.indexes.extend(of.fields.iter().zip(&own).map(|(field, own)| {
                let alias = || field.aliases.iter().filter_map(find).find(|index| !taken.contains(index));
                own.or_else(alias).map(|index| index as u32)
            }));
            start
        })
    }

    #[inline(always)]
    fn get(&self, place: usize) -> Option<usize> {
        self.indexes[place].map(|index| index as usize)
    }
}

impl Reader<'_> {
    /// Fills the columns that a whole value or key leads to. A bytes column takes a struct as `raw`.
    pub(crate) fn binary<'a>(
        &mut self,
        wire: &mut impl Wire<'a>,
        node: &'a Node,
        route: &Route,
        report: bool,
        raw: Option<&[u8]>,
    ) -> Done {
        let mark = wire.mark();
        for &target in &route.targets {
            match raw {
                Some(raw)
                    if self.slots[target.column].kind == Type::Bytes && matches!(node, Node::Struct(_)) =>
                {
                    let (slot, vector) = self.column(target);
                    convert::push(slot, None, Scalar::Bytes(raw), vector)?;
                    self.matched = true;
                }
                _ => self.fill(wire, node, target)?,
            }
            wire.rewind(mark);
        }
        let stored_whole = !route.targets.is_empty();
        match wire.read(node)? {
            Value::Struct(of) if !route.children.is_empty() => {
                self.follow(wire, of, route, report && !stored_whole)
            }
            Value::Map(key, value) if !route.children.is_empty() => wire.entries(key, |wire, key| {
                let name = if let Scalar::Text(name) = key { name } else { &key.to_string() };
                let child = route.names.find(name, 0, &mut self.typed.scratch.folded);
                self.child(wire, value, route, child, name, report && !stored_whole)
            }),
            Value::Null => route.children.iter().try_for_each(|child| self.null(child)),
            value if stored_whole || route.children.is_empty() => skip_rest(wire, value),
            _ => Err(Error::in_field(&route.path, Problem::NoFields)),
        }
    }

    fn follow<'a>(&mut self, wire: &mut impl Wire<'a>, of: &'a Struct, route: &Route, report: bool) -> Done {
        let start = self.typed.scratch.bindings.bind(of, &route.names);
        wire.fields(
            of,
            #[inline(always)]
            |wire, index, node| {
                let child = self.typed.scratch.bindings.get(start + index);
                self.child(wire, node, route, child, &of.fields[index].name, report)
            },
        )
    }

    #[inline(always)]
    fn child<'a>(
        &mut self,
        wire: &mut impl Wire<'a>,
        node: &'a Node,
        route: &Route,
        child: Option<usize>,
        name: &str,
        report: bool,
    ) -> Done {
        let Some(child) = child.map(|index| &route.children[index]) else {
            if report {
                self.typed.unknown.note(&route.path, name)?;
            }
            return skip(wire, node);
        };
        match (child.targets.as_slice(), child.children.as_slice()) {
            ([target], []) => self.fill(wire, node, *target),
            _ => self.binary(wire, node, child, report, None),
        }
    }

    #[inline(always)]
    pub(crate) fn fill<'a>(&mut self, wire: &mut impl Wire<'a>, node: &'a Node, target: Target) -> Done {
        let (slot, vector) = (&self.slots[target.column], &mut self.rows.columns[target.column]);
        slot.check_vacant(vector, self.rows.len)?;
        self.matched = true;
        if self.placeholders && self.typed.is_placeholder(wire, node)? {
            return slot.push_unchanged(vector, self.upserts);
        }
        self.typed.decode(wire, node, slot, target.function, vector)
    }
}

#[inline(always)]
fn plain<'a>(wire: &mut impl Wire<'a>, leaf: Leaf, slot: &Slot, vector: &mut Vector) -> Done {
    convert::push(slot, None, wire.leaf(leaf).map_err(|error| error.within(slot))?, vector)
}

impl Typed<'_> {
    /// Passes over the value if it is Debezium's placeholder.
    #[inline(never)]
    fn is_placeholder<'a>(&mut self, wire: &mut impl Wire<'a>, node: &'a Node) -> Result<bool, Error> {
        let mark = wire.mark();
        let found = match wire.read(node)? {
            Value::Scalar(Scalar::Bytes(bytes)) => bytes == debezium::PLACEHOLDER.as_bytes(),
            Value::Scalar(Scalar::Text(text)) => text == debezium::PLACEHOLDER,
            Value::Scalar(Scalar::Json(json)) => debezium::is_placeholder(json),
            value @ (Value::List(_) | Value::Map(..)) => {
                self.scratch.text.clear();
                json::write_rest(wire, value, &mut self.scratch.text)?;
                debezium::is_placeholder(&self.scratch.text)
            }
            _ => false,
        };
        if !found {
            wire.rewind(mark);
        }
        Ok(found)
    }

    #[inline(always)]
    fn decode<'a>(
        &mut self,
        wire: &mut impl Wire<'a>,
        node: &'a Node,
        slot: &Slot,
        function: Option<Function>,
        vector: &mut Vector,
    ) -> Done {
        let node = wire.branch(node).map_err(|error| error.within(slot))?;
        if let (Node::Leaf(leaf, Meaning::Plain), Meaning::Plain, None) = (node, &slot.stated, function)
            && !matches!(slot.kind, Type::Json)
        {
            // With the leaf a constant, each arm compiles to only its own conversion.
            match leaf {
                Leaf::Text => return plain(wire, Leaf::Text, slot, vector),
                Leaf::Int32 => return plain(wire, Leaf::Int32, slot, vector),
                Leaf::Int64 => return plain(wire, Leaf::Int64, slot, vector),
                Leaf::Float64 => return plain(wire, Leaf::Float64, slot, vector),
                Leaf::Bool => return plain(wire, Leaf::Bool, slot, vector),
                _ => {}
            }
        }
        self.decode_any(wire, node, slot, function, vector)
    }

    #[inline(never)]
    fn decode_any<'a>(
        &mut self,
        wire: &mut impl Wire<'a>,
        node: &'a Node,
        slot: &Slot,
        function: Option<Function>,
        vector: &mut Vector,
    ) -> Done {
        match wire.read(node).map_err(|error| error.within(slot))? {
            Value::Null => slot.push_null(vector),
            Value::Scalar(scalar)
                if matches!(slot.stated, Meaning::Plain | Meaning::Unscaled)
                    && !matches!(slot.kind, Type::Json) =>
            {
                convert::push(slot, function, scalar, vector)
            }
            value => {
                self.decode_rest(wire, value, slot, function, vector).map_err(|error| error.within(slot))
            }
        }
    }

    #[inline(never)]
    fn decode_rest<'a>(
        &mut self,
        wire: &mut impl Wire<'a>,
        value: Value<'a>,
        slot: &Slot,
        function: Option<Function>,
        vector: &mut Vector,
    ) -> Done {
        let (row, mut value) = (vector.len, value);
        if let Value::Scalar(scalar) = &mut value {
            *scalar = slot.stated.apply(*scalar)?;
            if slot.kind != Type::Json {
                return convert::push(slot, function, *scalar, vector);
            }
        }
        match (value, &mut vector.values) {
            (Value::List(item), Values::List { offsets, items }) => {
                wire.items(item, |wire| {
                    self.make_room(&slot.children[0])?;
                    self.decode(wire, item, &slot.children[0], None, items)
                })?;
                push_offset(offsets, items.len)?;
            }
            (Value::Map(key, value), Values::Map { offsets, keys, values }) => {
                let first = keys.len;
                wire.entries(key, |wire, key| {
                    convert::push(&slot.children[0], None, key, keys)?;
                    self.make_room(&slot.children[1])?;
                    self.decode(wire, value, &slot.children[1], None, values)
                })?;
                if keys.repeats_from(first, &mut self.scratch.key_order) {
                    return Err(Problem::RepeatedKey.into());
                }
                push_offset(offsets, keys.len)?;
            }
            (Value::Struct(of), Values::Struct(fields)) => {
                let start = self.scratch.bindings.bind(of, &slot.names);
                wire.fields(of, |wire, index, node| match self.scratch.bindings.get(start + index) {
                    Some(child) => {
                        slot.children[child].check_vacant(&fields[child], row)?;
                        self.decode(wire, node, &slot.children[child], None, &mut fields[child])
                    }
                    None => {
                        self.unknown.note(&slot.path, &of.fields[index].name).and_then(|()| skip(wire, node))
                    }
                })?;
                finish_row(&slot.children, fields, row)?;
            }
            _ => {
                let mut text = take(&mut self.scratch.text);
                text.clear();
                let result = json::write_rest(wire, value, &mut text)
                    .and_then(|()| convert::push(slot, function, Scalar::Json(&text), vector));
                self.scratch.text = text;
                return result;
            }
        }
        vector.len += 1;
        Ok(())
    }
}
