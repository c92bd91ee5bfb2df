//! Delta's types and duly-rows' types.

use delta_kernel::schema::{
    ArrayType, DataType, MapType, MetadataValue, PrimitiveType, StructField, StructType,
};
use duly::Failure;
use duly_rows::{Column, Type};

/// Where Spark keeps the type of a column that has `CHAR` or `VARCHAR` in it.
const DECLARED: &str = "__CHAR_VARCHAR_TYPE_STRING";

const SAME: [(DataType, Type); 12] = [
    (DataType::BOOLEAN, Type::Bool),
    (DataType::BYTE, Type::Int8),
    (DataType::SHORT, Type::Int16),
    (DataType::INTEGER, Type::Int32),
    (DataType::LONG, Type::Int64),
    (DataType::FLOAT, Type::Float32),
    (DataType::DOUBLE, Type::Float64),
    (DataType::STRING, Type::TEXT),
    (DataType::BINARY, Type::Bytes),
    (DataType::DATE, Type::Date),
    (DataType::TIMESTAMP, Type::TIMESTAMP_TZ),
    (DataType::TIMESTAMP_NTZ, Type::TIMESTAMP),
];

/// The columns that fill a schema, or why there are none.
pub(super) fn columns(schema: &StructType) -> Result<Vec<Column>, String> {
    schema.fields().map(column).collect()
}

fn column(field: &StructField) -> Result<Column, String> {
    let unfit = |kind: &str| format!("column `{}` has the type {kind}, which duly cannot write", field.name);
    let kind = match field.metadata.get(DECLARED) {
        Some(MetadataValue::String(declared)) => {
            let length =
                declared.strip_prefix("varchar(").and_then(|rest| rest.strip_suffix(')')?.parse().ok());
            Type::Text { max_chars: Some(length.ok_or_else(|| unfit(declared))?) }
        }
        _ => kind(&field.data_type, &unfit)?,
    };
    Ok(Column { nullable: field.nullable, ..Column::new(&field.name, kind) })
}

fn kind(delta: &DataType, unfit: &dyn Fn(&str) -> String) -> Result<Type, String> {
    let item = |delta, nullable| {
        kind(delta, unfit).map(|kind| Box::new(Column { nullable, ..Column::new("", kind) }))
    };
    Ok(match delta {
        DataType::Primitive(PrimitiveType::Decimal(decimal)) => {
            Type::Decimal { precision: decimal.precision(), scale: decimal.scale() as i8 }
        }
        DataType::Struct(fields) if fields.num_fields() > 0 => Type::Struct(columns(fields)?),
        DataType::Array(array) => Type::List(item(&array.element_type, array.contains_null)?),
        DataType::Map(map) => Type::Map {
            key: Box::new(kind(&map.key_type, unfit)?),
            value: item(&map.value_type, map.value_contains_null)?,
        },
        _ => SAME.into_iter().find(|(known, _)| known == delta).ok_or_else(|| unfit(&delta.to_string()))?.1,
    })
}

/// The field that holds a new column. It is nullable throughout, since old files lack it. Text holds what
/// Delta has no type for, which without `clocks` includes timestamps with no zone.
pub(super) fn field(column: &Column, clocks: bool) -> Result<StructField, Failure> {
    Ok(StructField::nullable(&column.name, data_type(&column.kind, clocks)?))
}

fn data_type(kind: &Type, clocks: bool) -> Result<DataType, Failure> {
    let (field, data_type) = (|column| field(column, clocks), |kind| data_type(kind, clocks));
    Ok(match kind {
        Type::Decimal { precision, scale: scale @ 0.. } if *scale as u8 <= *precision => {
            DataType::decimal(*precision, *scale as u8)?
        }
        Type::Timestamp { zoned: true, .. } => DataType::TIMESTAMP,
        Type::Timestamp { zoned: false, .. } if clocks => DataType::TIMESTAMP_NTZ,
        Type::Timestamp { zoned: false, .. } => DataType::STRING,
        Type::Struct(fields) => {
            StructType::try_new(fields.iter().map(field).collect::<Result<Vec<_>, _>>()?)?.into()
        }
        Type::List(item) => ArrayType::new(data_type(&item.kind)?, true).into(),
        Type::Map { key, value } => MapType::new(data_type(key)?, data_type(&value.kind)?, true).into(),
        _ => SAME.into_iter().find(|(_, known)| known == kind).map_or(DataType::STRING, |(delta, _)| delta),
    })
}

/// Whether files that were written for `old` are right in a table that has `new`.
pub(super) fn covers(new: &StructType, old: &StructType) -> bool {
    let kept = |old: &StructField| {
        new.field(&old.name).is_some_and(|new| {
            new.nullable >= old.nullable
                && new.metadata == old.metadata
                && covers_type(&new.data_type, &old.data_type)
        })
    };
    old.fields().all(kept) && new.fields().all(|field| field.nullable || old.contains(&field.name))
}

fn covers_type(new: &DataType, old: &DataType) -> bool {
    match (new, old) {
        (DataType::Struct(new), DataType::Struct(old)) => covers(new, old),
        (DataType::Array(new), DataType::Array(old)) => {
            new.contains_null >= old.contains_null && covers_type(&new.element_type, &old.element_type)
        }
        (DataType::Map(new), DataType::Map(old)) => {
            new.key_type == old.key_type
                && new.value_contains_null >= old.value_contains_null
                && covers_type(&new.value_type, &old.value_type)
        }
        _ => new == old,
    }
}

/// A type as Spark's SQL spells it.
pub(super) fn spell(kind: &DataType) -> String {
    match kind {
        DataType::Struct(fields) => {
            let fields: Vec<_> =
                fields.fields().map(|field| format!("{}: {}", field.name, spell(&field.data_type))).collect();
            format!("struct<{}>", fields.join(", "))
        }
        DataType::Array(array) => format!("array<{}>", spell(&array.element_type)),
        DataType::Map(map) => format!("map<{}, {}>", spell(&map.key_type), spell(&map.value_type)),
        _ => kind.to_string(),
    }
}
