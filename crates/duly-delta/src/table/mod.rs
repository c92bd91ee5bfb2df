//! A table's definition: what it asks of a writer, its columns, and adding to them.

pub(crate) mod gate;
pub(crate) mod grow;
mod layout;
mod proposal;
mod types;

pub(crate) use self::layout::Layout;

/// The table property that lets a new field add a column.
pub(crate) const ADD_COLUMNS: &str = "duly.addColumns";
