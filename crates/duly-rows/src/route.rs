//! The tree of fields in a key or value that lead to columns, so that one pass fills them all.

use crate::json::Key;
use crate::names::Names;
use crate::schema::{Node, Schema};
use crate::slot::Slot;
use crate::source::Function;

/// A column that a field fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    pub(crate) column: usize,
    pub(crate) function: Option<Function>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Route {
    pub(crate) path: String,
    pub(crate) key: Key,
    /// The sibling that last came after this field. Producers keep to one order, so it is tried first.
    pub(crate) follower: usize,
    /// The number of the JSON object that last had this field, by which a repeat is found.
    pub(crate) last_object: u64,
    pub(crate) targets: Vec<Target>,
    pub(crate) names: Names,
    pub(crate) children: Vec<Route>,
    /// Whether the field is named after a column rather than spelled by the user.
    by_name: bool,
    /// The id of the schema that its columns last learned from, or zero.
    learned: u64,
}

impl Route {
    pub(crate) fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    pub(crate) fn is_unused(&self) -> bool {
        self.targets.is_empty() && self.children.is_empty()
    }

    /// Tells its columns what the schema of the JSON at hand says about them.
    #[inline]
    pub(crate) fn learn(&mut self, slots: &mut [Slot], field: Option<(&Schema, &Node)>) {
        let id = field.map_or(0, |(schema, _)| schema.id);
        if std::mem::replace(&mut self.learned, id) != id {
            self.teach(slots, field);
        }
    }

    fn teach(&self, slots: &mut [Slot], field: Option<(&Schema, &Node)>) {
        self.targets.iter().for_each(|target| slots[target.column].learn(field));
        self.children.iter().for_each(|child| child.teach(slots, None));
        let Some((schema, node)) = field else { return };
        for field in schema.fields(node) {
            if let Some(index) = self.names.find(&field.name, 0, &mut String::new()) {
                self.children[index].teach(slots, Some((schema, &field.node)));
            }
        }
    }

    /// Routes the field with a column's name to it. Call this before any [`Self::add_path`].
    pub(crate) fn add_name(&mut self, name: &str, column: usize) {
        let child = self.child(name);
        child.by_name = true;
        child.targets.push(Target { column, function: None });
    }

    pub(crate) fn add_path(&mut self, path: &[String], target: Target) {
        let Some((name, rest)) = path.split_first() else {
            // A key column is routed both by name and by path, and the two may be one field.
            self.targets.retain(|other| other.column != target.column);
            self.targets.push(target);
            return;
        };
        // `value.createdAt` must share its field with a column `createdat`, not take it away.
        match self.names.find(name, 0, &mut String::new()) {
            Some(index) if self.children[index].by_name => self.children[index].add_path(rest, target),
            _ => self.child(name).add_path(rest, target),
        }
    }

    fn child(&mut self, name: &str) -> &mut Self {
        let index = self.names.exact(name).unwrap_or_else(|| {
            self.names.add(name);
            self.children.push(Self { key: Key::new(name), ..Self::new(format!("{}.{name}", self.path)) });
            self.children.len() - 1
        });
        &mut self.children[index]
    }
}
