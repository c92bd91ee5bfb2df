//! The fields that some records would add to one version of a table, and whether it can take them.

use delta_kernel::expressions::ColumnName;
use delta_kernel::schema::{DataType, StructField};
use delta_kernel::table_features::{ColumnMappingMode, TableFeature};
use delta_kernel::transaction::UpdateTableOperation;
use duly::{Classify, Failure, Kind, Output};
use duly_rows::{Column, Decoder, Type};

use super::gate::refuse;
use super::grow::extended;
use super::types;
use crate::delta::Options;
use crate::log::{Draft, Head};
use crate::storage::Storage;

/// Producers that put data in field names would otherwise add columns without end.
const MAX_COLUMNS: usize = 1000;
/// Delta Kernel cannot read back a schema that is much deeper.
const MAX_DEPTH: usize = 32;
/// A name with one of these needs column mapping.
const RESERVED: [char; 10] = [' ', ',', ';', '{', '}', '(', ')', '\n', '\t', '='];
/// The change data feed adds these to its rows.
const FEED_COLUMNS: [&str; 3] = ["_change_type", "_commit_version", "_commit_timestamp"];

/// A field, and the path of the struct that gets it.
pub(super) type Addition = (Vec<String>, StructField);

pub(super) struct Plan<'a> {
    pub(super) storage: &'a Storage,
    pub(super) head: &'a Head,
    pub(super) options: &'a Options,
    pub(super) columns: Vec<Column>,
    pub(super) first: &'a [Output],
}

impl Plan<'_> {
    /// The outputs less those that call for a column which cannot be added, found by halving.
    pub(super) fn sound<'o>(&self, outputs: &'o [Output]) -> Vec<&'o Output> {
        match self.propose(self.first.iter().chain(outputs)) {
            Err(failure) if failure.kind() == Kind::Permanent && outputs.len() > 1 => {
                let (left, right) = outputs.split_at(outputs.len() / 2);
                [self.sound(left), self.sound(right)].concat()
            }
            Err(failure) if failure.kind() == Kind::Permanent => Vec::new(),
            _ => outputs.iter().collect(),
        }
    }

    /// What `sample` would add, if the first record fits the result, and a decoder for that.
    pub(super) fn propose<'o>(
        &self,
        sample: impl IntoIterator<Item = &'o Output>,
    ) -> Result<(Vec<Addition>, Decoder), Failure> {
        let settings = &self.options.rows;
        let wanted = extended(&self.columns, sample, settings)?;
        if wanted.is_empty() {
            return Err(Failure::permanent(
                "it is not an object with a field that could be the table's first column",
            ));
        }
        let mut additions = Vec::new();
        differ(&self.columns, &wanted, &mut Vec::new(), &mut additions);
        // Raising the protocol of a table in use could shut out its readers.
        let protocol = self.head.definition.protocol();
        let clocks =
            self.supports_clocks() || (self.columns.is_empty() && protocol.min_writer_version() <= 2);
        let typed = |(parent, column)| types::field(column, clocks).map(|field| (parent, field));
        let additions: Vec<Addition> =
            additions.into_iter().map(typed).collect::<Result<_, _>>().permanent()?;
        let mut schema = DataType::from(self.head.definition.logical_schema().as_ref().clone());
        // This comes first, since adding a field copies all before it.
        let added: usize = additions.iter().map(|(_, field)| leaves(&field.data_type).len().max(1)).sum();
        if added > 0 && leaves(&schema).len() + added > MAX_COLUMNS {
            return Err(Failure::permanent(format!(
                "its new fields would give the table more than {MAX_COLUMNS} columns; keep fields whose names are \
                 data in a map column"
            )));
        }
        for (parent, field) in &additions {
            self.check(field.name(), field.data_type(), parent.len()).permanent()?;
            let parent = schema.struct_at_path(parent)?;
            *parent = parent.add([field.clone()]).permanent()?;
        }
        // As the table will have them, which may be as another type.
        let columns = types::columns(schema.struct_at_path(&[])?).permanent()?;
        let mut decoder = Decoder::new(&columns, settings).map_err(|error| refuse(self.storage, error))?;
        let mut values = self.first.iter().filter(|output| output.value().is_some());
        values.try_for_each(|output| output.read(|record| decoder.push(record)).map(drop))?;
        Ok((additions, decoder))
    }

    /// Whether the table may have timestamps with no zone.
    pub(super) fn supports_clocks(&self) -> bool {
        self.head.definition.is_feature_supported(&TableFeature::TimestampWithoutTimezone)
    }

    fn check(&self, name: &str, kind: &DataType, depth: usize) -> Result<(), String> {
        let is_mapped = self.head.definition.column_mapping_mode() != ColumnMappingMode::None;
        let has_feed = self.head.definition.table_properties().enable_change_data_feed == Some(true);
        if name.is_empty()
            || (has_feed && depth == 0 && FEED_COLUMNS.iter().any(|known| known.eq_ignore_ascii_case(name)))
            || name.len() > 255
            || name.contains(char::is_control)
            || (!is_mapped && name.contains(RESERVED))
        {
            let name: String = name.chars().take(80).collect();
            return Err(format!(
                "a column cannot be named {name:?}; give the field another name in `columns`"
            ));
        } else if depth > MAX_DEPTH {
            return Err(format!("a new column cannot be nested more than {MAX_DEPTH} levels deep"));
        }
        match kind {
            DataType::Struct(fields) => {
                fields.fields().try_for_each(|f| self.check(&f.name, &f.data_type, depth + 1))
            }
            DataType::Array(array) => self.check(name, &array.element_type, depth + 1),
            DataType::Map(map) => self.check(name, &map.value_type, depth + 1),
            _ => Ok(()),
        }
    }

    pub(super) fn draft(&self, additions: &[Addition]) -> Result<Vec<u8>, Failure> {
        let draft = Draft::new(self.storage, self.head, UpdateTableOperation::AlterTable, |builder| {
            let all = additions.iter().cloned();
            all.fold(builder, |builder, (parent, field)| {
                builder.add_column_at(ColumnName::new(parent), field)
            })
        });
        let text = draft.map_err(|failure| refuse(self.storage, failure))?.finish()?;
        if !self.columns.is_empty() || self.options.partition_by.is_empty() {
            return Ok(text);
        }
        // A table with no columns has no files, so it can still be partitioned. Delta Kernel cannot say so.
        let (names, mut patched) = (self.partition_columns(additions)?, Vec::new());
        for action in serde_json::Deserializer::from_slice(&text).into_iter::<serde_json::Value>() {
            let mut action = action?;
            if let Some(columns) = action.pointer_mut("/metaData/partitionColumns") {
                *columns = names.clone().into();
            }
            patched.extend(format!("{action}\n").bytes());
        }
        Ok(patched)
    }

    fn partition_columns(&self, additions: &[Addition]) -> Result<Vec<String>, Failure> {
        let mut names = Vec::new();
        for wanted in &self.options.partition_by {
            let field = additions
                .iter()
                .map(|(_, field)| field)
                .find(|f| f.name.to_lowercase() == wanted.to_lowercase());
            let problem = match field {
                None => "is neither in `columns` nor in the first records",
                Some(field) if names.contains(&field.name) => "is named twice",
                Some(field)
                    if field.data_type.as_primitive_opt().is_none()
                        || field.data_type == DataType::BINARY =>
                {
                    "is nested or binary"
                }
                Some(_) if names.len() + 1 == additions.len() => "is the last column, and files need one",
                Some(field) => {
                    names.push(field.name.clone());
                    continue;
                }
            };
            return Err(refuse(self.storage, format!("`{wanted}` in partition_by {problem}")));
        }
        Ok(names)
    }
}

/// What `new` has after the end of `old`, at any depth.
fn differ<'a>(
    old: &[Column],
    new: &'a [Column],
    path: &mut Vec<String>,
    additions: &mut Vec<(Vec<String>, &'a Column)>,
) {
    for (old, new) in old.iter().zip(new).filter(|(old, new)| old != new) {
        let (depth, mut kinds) = (path.len(), (&old.kind, &new.kind));
        path.push(old.name.clone());
        while let (Type::List(old), Type::List(new))
        | (Type::Map { value: old, .. }, Type::Map { value: new, .. }) = kinds
        {
            path.push(if matches!(kinds.0, Type::List(_)) { "element" } else { "value" }.into());
            kinds = (&old.kind, &new.kind);
        }
        if let (Type::Struct(old), Type::Struct(new)) = kinds {
            differ(old, new, path, additions);
        }
        path.truncate(depth);
    }
    additions.extend(new[old.len()..].iter().map(|column| (path.clone(), column)));
}

pub(super) fn leaves(kind: &DataType) -> Vec<&DataType> {
    match kind {
        DataType::Struct(fields) => fields.fields().flat_map(|field| leaves(&field.data_type)).collect(),
        DataType::Array(array) => leaves(&array.element_type),
        DataType::Map(map) => [leaves(&map.key_type), leaves(&map.value_type)].concat(),
        _ => vec![kind],
    }
}
