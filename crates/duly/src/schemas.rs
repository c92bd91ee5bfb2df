//! Avro, Protobuf and framed JSON, with schemas from a registry or from files.
//!
//! ```no_run
//! use duly::schemas::{Decoded, Formats, Registry};
//! use duly::{Consumer, Record};
//!
//! #[derive(serde::Deserialize)]
//! struct Order {
//!     id: i64,
//! }
//!
//! # async fn example() -> Result<(), duly::BoxError> {
//! let formats = Formats { registry: Some(Registry::new("http://localhost:8081")?), ..Formats::default() };
//! Consumer::new("localhost:9092", "billing")
//!     .topic("orders")
//!     .formats(formats)
//!     .run(|order: Record<Decoded<Order>>| async move { Ok(println!("{}", order.value().id)) })
//!     .await?;
//! # Ok(()) }
//! ```

use std::borrow::Cow;
use std::ops::{Deref, DerefMut};

use duly_rows::Problem;
pub use duly_rows::{Access, Formats, Registry, Schema, SetupError};
use serde::de::DeserializeOwned;

use crate::codec::{from_json, present};
use crate::{Consumer, Decode, Failure, Kind, Output, Readable, Reader, Record};

/// A value in any format, read through its writer's schema as if it were JSON. It derefs to `T`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Decoded<T>(pub T);

/// A message of a type that prost has generated, with or without framing. It needs no schema, and derefs to `T`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Protobuf<T>(pub T);

impl<T: DeserializeOwned + Send + 'static> Decode for Decoded<T> {
    fn decode(record: &Record) -> Result<Self, Failure> {
        let json = present(record.read(|record| Ok(record.value_json()?.map(Cow::into_owned)))?)?;
        from_json(&json, "of the expected type").map(Self)
    }
}

impl<T: prost::Message + Default + 'static> Decode for Protobuf<T> {
    fn decode(record: &Record) -> Result<Self, Failure> {
        Ok(Self(T::decode(duly_rows::protobuf_payload(present(record.bytes())?))?))
    }
}

macro_rules! derefs {
    ($($wrapper:ident),*) => {$(
        impl<T> Deref for $wrapper<T> {
            type Target = T;

            fn deref(&self) -> &T {
                &self.0
            }
        }

        impl<T> DerefMut for $wrapper<T> {
            fn deref_mut(&mut self) -> &mut T {
                &mut self.0
            }
        }
    )*};
}

derefs!(Decoded, Protobuf);

impl<S, M> Consumer<S, M> {
    /// Where the schemas of keys and values are. [`Decoded`], table sinks, standard output, HTTP and
    /// deduplication by a field then read Avro and Protobuf.
    pub fn formats(mut self, formats: Formats) -> Self {
        self.setup.settings.formats = formats;
        self
    }
}

impl Reader {
    /// Where the schemas of keys and values are.
    pub fn formats(mut self, formats: Formats) -> Self {
        self.formats = formats;
        self
    }
}

/// What an error of `duly-rows` means. A registry that is down is never held against a record.
pub fn failure(error: duly_rows::Error) -> Failure {
    match error.problem() {
        Problem::RegistryDown => Failure::unavailable(error).blameless(),
        Problem::RegistryRefused => Failure::fatal(error),
        _ => Failure::permanent(error),
    }
}

type Read<T> = Result<T, duly_rows::Error>;

impl<V> Record<V> {
    fn read<T>(&self, read: impl FnOnce(&duly_rows::Record<'_>) -> Read<T>) -> Result<T, Failure> {
        Output::forwarded(self.raw()).read(read)
    }
}

impl Output {
    /// Lends it to `duly-rows`, as a table sink does: `output.read(|record| decoder.push(record))`.
    /// Errors are classified by [`failure`].
    #[inline]
    pub fn read<T>(&self, read: impl FnOnce(&duly_rows::Record<'_>) -> Read<T>) -> Result<T, Failure> {
        let source = self.source();
        let header =
            |name: &str| self.headers().filter(|(n, _)| *n == name.as_bytes()).last().map(|(_, v)| v);
        let formats = source.formats();
        // A schema file describes the topic, and not what a handler has made of it.
        let own =
            (self.message().is_some() && (formats.key.is_some() || formats.value.is_some())).then(|| {
                Formats {
                    registry: formats.registry.clone(),
                    key: formats.key.clone().filter(|_| self.key() == source.key()),
                    value: formats.value.clone().filter(|_| self.value() == source.bytes()),
                }
            });
        let record = duly_rows::Record {
            value: self.value(),
            key: self.key(),
            header: &header,
            topic: source.topic(),
            partition: source.partition(),
            offset: source.offset(),
            timestamp: self.timestamp().or_else(|| source.timestamp()),
            formats: own.as_ref().unwrap_or(formats),
        };
        read(&record).map_err(failure)
    }
}

impl Readable<'_> {
    /// Replaces the key and the value, which are those of `output`, with their JSON.
    pub(crate) fn decode(mut self, output: &Output) -> Result<Self, Failure> {
        let replace = |part: &mut Option<Cow<'_, [u8]>>, json: Option<Cow<'_, [u8]>>| {
            if *part != json {
                *part = json.map(|json| json.into_owned().into());
            }
        };
        output.read(|record| record.value_json().map(|json| replace(&mut self.value, json)))?;
        self.decoded[1] = true;
        match output.read(|record| record.key_json().map(|json| replace(&mut self.key, json))) {
            Ok(()) => self.decoded[0] = true,
            // A binary number can look like framing.
            Err(failure) if failure.kind() == Kind::Permanent => {}
            Err(failure) => return Err(failure),
        }
        Ok(self)
    }
}
