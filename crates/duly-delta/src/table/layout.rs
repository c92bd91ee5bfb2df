//! All that is needed to write files for one definition of a table.

use std::sync::Arc;

use delta_kernel::arrow::datatypes::{Schema, SchemaRef};
use delta_kernel::arrow::row::{RowConverter, SortField};
use delta_kernel::engine::arrow_conversion::TryIntoArrow;
use delta_kernel::table_configuration::TableConfiguration;
use delta_kernel::table_features::TableFeature;
use delta_kernel::transaction::WriteState;
use duly::Failure;
use duly_rows::{Column, Decoder, Sample, Type, UnknownFields};

use super::gate::refuse;
use super::{ADD_COLUMNS, types};
use crate::delta::Options;
use crate::log::{Draft, Head};
use crate::storage::Storage;

pub(crate) struct Layout {
    pub(crate) definition: Arc<TableConfiguration>,
    pub(crate) columns: Vec<Column>,
    /// The same columns, as files name them.
    pub(crate) schema: SchemaRef,
    /// The indexes of those that files hold.
    pub(crate) stored: Vec<usize>,
    /// The indexes of the partition columns, and what makes one key of their values.
    pub(crate) partitions: Vec<usize>,
    pub(crate) keys: RowConverter,
    pub(crate) adds_columns: bool,
    pub(crate) decoder: Decoder,
    pub(crate) state: Arc<WriteState>,
}

impl Layout {
    /// Gives nothing if the table has yet to get columns, which records will describe.
    pub(crate) fn new(storage: &Storage, head: &Head, options: &Options) -> Result<Option<Self>, Failure> {
        let draft = Draft::of_progress(storage, head, "DULY CHECK")?;
        let definition = head.definition.clone();
        let columns =
            types::columns(&definition.logical_schema()).map_err(|reason| refuse(storage, reason))?;
        if columns.is_empty() {
            return Ok(None);
        }
        let (metadata, wanted) = (definition.metadata(), &options.partition_by);
        let names = metadata.partition_columns();
        if !wanted.is_empty()
            && !wanted.iter().map(|n| n.to_lowercase()).eq(names.iter().map(|n| n.to_lowercase()))
        {
            return Err(refuse(
                storage,
                format!("it is partitioned by {names:?}, not {wanted:?}; leave out partition_by"),
            ));
        }
        let allowed =
            metadata.configuration().get(ADD_COLUMNS).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let adds_columns =
            options.add_columns.unwrap_or(allowed && options.rows.unknown_fields != UnknownFields::Refuse);
        if adds_columns && Sample::new(&options.rows).extend(&columns) != columns {
            return Ok(None);
        }
        let decoder = Decoder::new(&columns, &options.rows).map_err(|error| refuse(storage, error))?;

        let partitions: Vec<_> =
            names.iter().filter_map(|name| columns.iter().position(|c| c.name == *name)).collect();
        if let Some(index) = partitions.iter().find(|index| columns[**index].kind == Type::Bytes) {
            return Err(refuse(
                storage,
                format!("its partition column `{}` is binary", columns[*index].name),
            ));
        }
        let stores_all = definition.is_feature_enabled(&TableFeature::MaterializePartitionColumns);
        let stored = (0..columns.len()).filter(|index| stores_all || !partitions.contains(index)).collect();
        let schema: Schema = definition.physical_schema().as_ref().try_into_arrow()?;
        let keys = partitions.iter().map(|index| SortField::new(schema.field(*index).data_type().clone()));
        let (keys, state) = (RowConverter::new(keys.collect())?, draft.transaction.write_state());
        let (schema, state) = (Arc::new(schema), state.map_err(|error| refuse(storage, error))?);
        Ok(Some(Self { definition, columns, schema, stored, partitions, keys, adds_columns, decoder, state }))
    }

    /// Whether the table is still as this layout describes it.
    pub(crate) fn is_of(&self, head: &Head) -> bool {
        let (old, new) = (&self.definition, &head.definition);
        Arc::ptr_eq(old, new) || (old.metadata() == new.metadata() && old.protocol() == new.protocol())
    }

    /// Whether its files can still be added, as they can after a new column or property.
    pub(crate) fn fits(&self, head: &Head) -> bool {
        let (old, new) = (&self.definition, &head.definition);
        let stores_all =
            |table: &TableConfiguration| table.is_feature_enabled(&TableFeature::MaterializePartitionColumns);
        old.metadata().id() == new.metadata().id()
            && old.metadata().partition_columns() == new.metadata().partition_columns()
            && (old.column_mapping_mode(), stores_all(old)) == (new.column_mapping_mode(), stores_all(new))
            && types::covers(&new.logical_schema(), &old.logical_schema())
    }
}
