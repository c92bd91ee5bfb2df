//! Finds the files that a Protobuf schema is made of.

use std::collections::HashMap;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use protox::file::{File, FileResolver, GoogleFileResolver};

use crate::MAX_DEPTH;

/// Files that Confluent's serializers import without registering them. Only their field numbers matter.
const UNREGISTERED: [(&str, &str); 7] = [
    (
        "confluent/meta.proto",
        "package confluent; import 'google/protobuf/descriptor.proto';
         message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
         extend google.protobuf.FileOptions { Meta file_meta = 1088; }
         extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
         extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
         extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
         extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }",
    ),
    (
        "confluent/type/decimal.proto",
        "package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    (
        "google/type/date.proto",
        "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }",
    ),
    (
        "google/type/timeofday.proto",
        "package google.type;
         message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
    ("google/type/decimal.proto", "package google.type; message Decimal { string value = 1; }"),
    (
        "google/type/money.proto",
        "package google.type; message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    (
        "google/type/latlng.proto",
        "package google.type; message LatLng { double latitude = 1; double longitude = 2; }",
    ),
];

pub(super) struct Files {
    pub(super) texts: HashMap<String, String>,
    pub(super) directories: Vec<PathBuf>,
}

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let on_disk = || {
            self.directories.iter().find_map(|directory| std::fs::read_to_string(directory.join(name)).ok())
        };
        let unregistered = || {
            let (_, text) = UNREGISTERED.iter().find(|(known, _)| *known == name)?;
            Some(format!("syntax = 'proto3'; {text}"))
        };
        if let Ok(file) = GoogleFileResolver::new().open_file(name) {
            return Ok(file);
        }
        let text = self.texts.get(name).cloned().or_else(on_disk).or_else(unregistered);
        let text = text.ok_or_else(|| protox::Error::file_not_found(name))?;
        // Some clients register a descriptor in base64, and some registries hand it back so.
        if let Ok(bytes @ [_, ..]) = BASE64_STANDARD.decode(text.trim()).as_deref() {
            let mut descriptor = File::decode_file_descriptor_proto(bytes)
                .map_err(protox::Error::new)?
                .file_descriptor_proto()
                .clone();
            descriptor.name = Some(name.into());
            return Ok(File::from_file_descriptor_proto(descriptor));
        }
        if depth(&text) > MAX_DEPTH {
            return Err(protox::Error::new(crate::Problem::TooDeep.to_string()));
        }
        File::from_source(name, text.trim_start_matches('\u{feff}'))
    }
}

/// How deep its braces go, outside comments and strings. The compiler recurses into each.
fn depth(text: &str) -> usize {
    let (mut rest, mut depth, mut deepest) = (text.as_bytes(), 0_usize, 0);
    while let [first, after @ ..] = rest {
        let past = |end: &[u8], from: usize| {
            let mut at = from;
            while at < after.len() && !after[at..].starts_with(end) {
                at += 1 + usize::from(from == 0 && after[at] == b'\\');
            }
            after.get(at + end.len()..).unwrap_or_default()
        };
        rest = match (first, after.first()) {
            (b'/', Some(b'/')) => past(b"\n", 1),
            (b'/', Some(b'*')) => past(b"*/", 1),
            (b'"' | b'\'', _) => past(&[*first], 0),
            _ => after,
        };
        match first {
            b'{' | b'<' | b'[' => depth += 1,
            b'}' | b'>' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}
