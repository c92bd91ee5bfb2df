//! Refuses, by name, whatever a table asks of its writers that duly does not do.
//!
//! A protocol only says what a table may use, so the gate looks at what it does use.

use delta_kernel::Version;
use delta_kernel::actions::Protocol;
use delta_kernel::schema::{DataType, StructField};
use delta_kernel::table_configuration::TableConfiguration;
use delta_kernel::table_features::{Operation, TableFeature};
use duly::Failure;

use crate::error::misconfigured;
use crate::storage::Storage;

/// Keys of a column's metadata, by their start.
const RULES: [(&str, &str); 4] = [
    ("delta.invariants", "an invariant"),
    ("delta.generationExpression", "a generation expression"),
    ("delta.identity.", "an identity"),
    ("CURRENT_DEFAULT", "a default"),
];

/// Delta Kernel refuses these wherever the protocol allows them.
const CHECKED: [TableFeature; 3] =
    [TableFeature::CheckConstraints, TableFeature::GeneratedColumns, TableFeature::IdentityColumns];

pub(crate) fn refuse(storage: &Storage, reason: impl std::fmt::Display) -> Failure {
    misconfigured(format!("cannot write to table {storage}: {reason}"))
}

/// The definition at `version`, less the features that the table does not use. It is never stored.
pub(crate) fn admit(
    storage: &Storage,
    definition: &TableConfiguration,
    version: Version,
) -> Result<TableConfiguration, Failure> {
    if let Some(demand) = demand(definition) {
        return Err(refuse(
            storage,
            format!("it has {demand}, which duly cannot honour; drop that, or use another table"),
        ));
    }
    let protocol = definition.protocol();
    let supported = |features: &[TableFeature]| -> Vec<_> {
        features.iter().filter(|feature| definition.is_feature_supported(feature)).cloned().collect()
    };
    let reader =
        protocol.reader_features().map_or_else(|| supported(&[TableFeature::ColumnMapping]), Vec::from);
    let mut writer = protocol.writer_features().map_or_else(
        || supported(&[TableFeature::AppendOnly, TableFeature::ChangeDataFeed, TableFeature::ColumnMapping]),
        Vec::from,
    );
    writer.retain(|feature| !CHECKED.contains(feature));
    let admitted = Protocol::try_new(3, 7, Some(reader), Some(writer))
        .and_then(|protocol| {
            TableConfiguration::try_new(
                definition.metadata().clone(),
                protocol,
                storage.root.clone(),
                version,
            )
        })
        .and_then(|admitted| admitted.ensure_operation_supported(Operation::Write).map(|()| admitted));
    admitted.map_err(|error| refuse(storage, error))
}

fn demand(definition: &TableConfiguration) -> Option<String> {
    if let version @ 8.. = definition.protocol().min_writer_version() {
        return Some(format!("writer version {version}"));
    }
    let property = |(name, value): (&String, &String)| {
        let lower = name.to_ascii_lowercase();
        if let Some(constraint) = lower.strip_prefix("delta.constraints.") {
            return Some(format!("the CHECK constraint {constraint} ({value})"));
        }
        // Readers of the other format would never see our commits.
        (lower == "delta.universalformat.enabledformats" && !value.is_empty())
            .then(|| format!("UniForm ({value})"))
    };
    let features =
        [TableFeature::IcebergCompatV2, TableFeature::IcebergCompatV3, TableFeature::CatalogManaged];
    let feature = features.iter().find(|feature| definition.is_feature_enabled(feature));
    (definition.metadata().configuration().iter().find_map(property))
        .or_else(|| feature.map(|feature| format!("the feature {feature}")))
        .or_else(|| definition.logical_schema().fields().find_map(field_demand))
}

fn field_demand(field: &StructField) -> Option<String> {
    let rule = RULES.iter().find(|(start, _)| field.metadata.keys().any(|key| key.starts_with(start)));
    rule.map(|(_, rule)| format!("{rule} on column `{}`", field.name))
        .or_else(|| nested_demand(&field.data_type))
}

fn nested_demand(kind: &DataType) -> Option<String> {
    match kind {
        DataType::Struct(fields) => fields.fields().find_map(field_demand),
        DataType::Array(array) => nested_demand(&array.element_type),
        DataType::Map(map) => nested_demand(&map.key_type).or_else(|| nested_demand(&map.value_type)),
        _ => None,
    }
}
