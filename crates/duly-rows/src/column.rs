//! A table's columns, as its sink describes them.

use std::fmt;

/// A column of a table, a field of a struct, or the items of a list or map.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// The name that fields are matched against. Unused for items.
    pub name: String,
    /// What it holds.
    pub kind: Type,
    /// Whether a null is accepted.
    pub nullable: bool,
    /// Whether the sink fills in a missing field, which may then be missing even if not nullable.
    pub has_default: bool,
}

impl Column {
    /// A nullable column with no default.
    pub fn new(name: impl Into<String>, kind: Type) -> Self {
        Self { name: name.into(), kind, nullable: true, has_default: false }
    }

    /// Refuses nulls.
    pub fn not_null(self) -> Self {
        Self { nullable: false, ..self }
    }

    /// Declares that the sink fills in a missing field.
    pub fn with_default(self) -> Self {
        Self { has_default: true, ..self }
    }
}

/// What a column holds. [`Values`](crate::Values) says how each type is laid out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// True or false.
    Bool,
    /// A signed integer of 8 bits.
    Int8,
    /// A signed integer of 16 bits.
    Int16,
    /// A signed integer of 32 bits.
    Int32,
    /// A signed integer of 64 bits.
    Int64,
    /// A binary floating-point number of 32 bits.
    Float32,
    /// A binary floating-point number of 64 bits.
    Float64,
    /// A fixed-point number.
    Decimal {
        /// Digits in all, from 1 to 38.
        precision: u8,
        /// Digits after the point.
        scale: i8,
    },
    /// A decimal number of any size, kept as `-?digits[.digits]` with no exponent.
    Numeric {
        /// Precision and scale, for a column that has them but is too wide for [`Type::Decimal`].
        bounds: Option<(u16, i16)>,
    },
    /// UTF-8 text.
    Text {
        /// The most Unicode code points that fit.
        max_chars: Option<u32>,
    },
    /// UTF-8 text whose limit is in bytes.
    ShortText {
        /// The most bytes that fit.
        max_bytes: u8,
    },
    /// Any bytes.
    Bytes,
    /// A UUID.
    Uuid,
    /// Valid JSON, as the record spelled it.
    Json,
    /// A calendar date.
    Date,
    /// A time of day.
    Time {
        /// Digits kept after the second, at most 6.
        digits: u8,
    },
    /// A time of day with an offset from UTC, kept as text.
    ZonedTime {
        /// Digits kept after the second, at most 6.
        digits: u8,
    },
    /// A date and time.
    Timestamp {
        /// True for an instant, false for a reading of a clock in no particular zone.
        zoned: bool,
        /// Digits kept after the second, at most 6.
        digits: u8,
    },
    /// A length of time in months, days and microseconds, kept as ISO 8601 text.
    Interval(Grain),
    /// Any number of items.
    List(Box<Column>),
    /// Named fields, matched like a table's columns.
    Struct(Vec<Column>),
    /// Distinct keys, each with a value.
    Map {
        /// The keys' type, which cannot be JSON or nested.
        key: Box<Type>,
        /// The values.
        value: Box<Column>,
    },
    /// PostgreSQL's text for a range, a row or an array, passed on if no part of it would lose anything.
    /// Its parts have these types in turn, over and over.
    Literal(Vec<Type>),
    /// Text that only the destination can parse, passed on unchecked.
    Other,
}

/// The finest part that an interval keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Grain {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    /// With so many digits after it, at most 6.
    Second(u8),
}

impl Type {
    /// Text of any length.
    pub const TEXT: Self = Self::Text { max_chars: None };
    /// A decimal number with no bounds.
    pub const NUMERIC: Self = Self::Numeric { bounds: None };
    /// A time of day in microseconds.
    pub const TIME: Self = Self::Time { digits: 6 };
    /// A timestamp without zone, in microseconds.
    pub const TIMESTAMP: Self = Self::Timestamp { zoned: false, digits: 6 };
    /// An instant in microseconds.
    pub const TIMESTAMP_TZ: Self = Self::Timestamp { zoned: true, digits: 6 };

    pub(crate) fn is_nested(&self) -> bool {
        matches!(self, Self::List(_) | Self::Struct(_) | Self::Map { .. })
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self, Self::Text { .. } | Self::ShortText { .. } | Self::Literal(_) | Self::Other)
    }

    pub(crate) fn is_time(&self) -> bool {
        use Type::*;
        matches!(self, Date | Time { .. } | ZonedTime { .. } | Timestamp { .. } | Interval(_))
    }

    /// How many digits it keeps after the second, if it has seconds.
    pub(crate) fn second_digits(&self) -> Option<u8> {
        match *self {
            Self::Time { digits }
            | Self::ZonedTime { digits }
            | Self::Timestamp { digits, .. }
            | Self::Interval(Grain::Second(digits)) => Some(digits),
            _ => None,
        }
    }

    pub(crate) fn is_number(&self) -> bool {
        use Type::*;
        matches!(self, Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Decimal { .. } | Numeric { .. })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "bool",
            Self::Int8 => "int8",
            Self::Int16 => "int16",
            Self::Int32 => "int32",
            Self::Int64 => "int64",
            Self::Float32 => "float32",
            Self::Float64 => "float64",
            Self::Decimal { .. } => "decimal",
            Self::Numeric { .. } => "numeric",
            Self::Text { .. } | Self::ShortText { .. } => "text",
            Self::Bytes => "bytes",
            Self::Uuid => "uuid",
            Self::Json => "json",
            Self::Date => "date",
            Self::Time { .. } | Self::ZonedTime { .. } => "time",
            Self::Timestamp { .. } => "timestamp",
            Self::Interval(_) => "interval",
            Self::List(_) => "list",
            Self::Struct(_) => "struct",
            Self::Map { .. } => "map",
            Self::Literal(_) => "range, row or array",
            Self::Other => "other",
        })?;
        match self {
            Self::Decimal { precision, scale } => write!(f, "({precision},{scale})")?,
            Self::Numeric { bounds: Some((precision, scale)) } => write!(f, "({precision},{scale})")?,
            Self::Text { max_chars: Some(max) } => write!(f, "({max})")?,
            Self::ShortText { max_bytes } => write!(f, "({max_bytes} B)")?,
            _ if let Some(digits @ ..6) = self.second_digits() => write!(f, "({digits})")?,
            _ => {}
        }
        match self {
            Self::Timestamp { zoned: true, .. } | Self::ZonedTime { .. } => f.write_str(" with zone"),
            Self::Interval(Grain::Second(_)) => Ok(()),
            Self::Interval(grain) => write!(f, " to the {}", format!("{grain:?}").to_lowercase()),
            _ => Ok(()),
        }
    }
}
