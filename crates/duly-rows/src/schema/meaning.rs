//! Logical types: what a number or some bytes stand for.

use serde_json::Value;

use crate::EpochUnit::{self, Days, Microseconds, Milliseconds, Nanoseconds};
use crate::convert::{Clock, Scalar, Span, Time};
use crate::{Problem, debezium, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    Plain,
    /// A count of this unit, or else ISO 8601 text.
    Time(EpochUnit, Clock),
    /// A length of time.
    Span(EpochUnit),
    /// Avro's months, days and milliseconds.
    Duration,
    Decimal {
        precision: Option<u16>,
        scale: i32,
    },
    /// Avro's decimal that carries its own scale.
    BigDecimal,
    /// A decimal from Debezium, with no schema to say how it is written.
    Unscaled,
    Uuid,
    Json,
}

impl Meaning {
    /// Of a type that Kafka Connect or Debezium has named, with these parameters.
    pub(super) fn of_connect(name: &Value, parameters: &Value) -> Option<Self> {
        let number = |name: &str| parameters[name].as_str()?.parse::<i32>().ok();
        let (package, name) = name.as_str()?.rsplit_once('.')?;
        Some(match (package, name) {
            ("org.apache.kafka.connect.data", "Decimal") => Self::Decimal {
                precision: number("connect.decimal.precision").and_then(|digits| digits.try_into().ok()),
                scale: number("scale")?,
            },
            ("org.apache.kafka.connect.data", "Timestamp") => Self::Time(Milliseconds, Clock::Instant),
            ("org.apache.kafka.connect.data" | "io.debezium.time", _) => match name {
                "Date" | "IsoDate" => Self::Time(Days, Clock::Local),
                "Time" => Self::Time(Milliseconds, Clock::OfDay),
                "MicroTime" => Self::Time(Microseconds, Clock::OfDay),
                "NanoTime" => Self::Time(Nanoseconds, Clock::OfDay),
                "Timestamp" => Self::Time(Milliseconds, Clock::Local),
                "MicroTimestamp" | "IsoTimestamp" => Self::Time(Microseconds, Clock::Local),
                "NanoTimestamp" => Self::Time(Nanoseconds, Clock::Local),
                "ZonedTimestamp" => Self::Time(Microseconds, Clock::Instant),
                "MicroDuration" => Self::Span(Microseconds),
                "NanoDuration" => Self::Span(Nanoseconds),
                _ => return None,
            },
            ("io.debezium.data", "Uuid") => Self::Uuid,
            ("io.debezium.data", "Json") => Self::Json,
            _ => return None,
        })
    }

    /// A scalar of another kind than the logical type builds on stays as it is.
    #[inline(always)]
    pub(crate) fn apply(self, scalar: Scalar<'_>) -> Result<Scalar<'_>, Problem> {
        Ok(match (self, scalar) {
            (Self::Plain, _) => scalar,
            // Its seconds would overflow.
            (Self::Time(Days, _), Scalar::Int(count)) if i32::try_from(count).is_err() => {
                return Err(Problem::OutOfRange);
            }
            (Self::Time(unit, clock), Scalar::Int(count)) => Scalar::Time(Time::new(count, unit, clock)),
            (Self::Decimal { scale, .. }, Scalar::Bytes(bytes)) => Scalar::Decimal(bytes, scale),
            _ => return self.apply_rare(scalar),
        })
    }

    fn apply_rare(self, scalar: Scalar<'_>) -> Result<Scalar<'_>, Problem> {
        Ok(match (self, scalar) {
            (Self::Span(unit), Scalar::Int(count)) => {
                Scalar::Span(Span::of_nanos(i128::from(count) * unit.nanos())?)
            }
            (Self::Duration, Scalar::Bytes(bytes)) => {
                let (&[months, days, millis], []) = bytes.as_chunks() else { return Err(Problem::Malformed) };
                let time = Span::of_nanos(i128::from(u32::from_le_bytes(millis)) * 1_000_000)?;
                Scalar::Span(Span {
                    months: u32::from_le_bytes(months),
                    days: u32::from_le_bytes(days),
                    ..time
                })
            }
            (Self::BigDecimal, Scalar::Bytes(bytes)) => crate::binary::big_decimal(bytes)?,
            (Self::Uuid, Scalar::Bytes(bytes)) => {
                Scalar::Uuid(bytes.try_into().map_err(|_| Problem::NotUuid)?)
            }
            (Self::Json, Scalar::Text(text)) if text != debezium::PLACEHOLDER => {
                json::check(text.as_bytes()).map_err(|error| error.problem())?;
                Scalar::Json(text.as_bytes())
            }
            _ => scalar,
        })
    }
}
