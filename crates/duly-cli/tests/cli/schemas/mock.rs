//! A registry on loopback, for what the real one cannot do: references, GUIDs, credentials and outages.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::endpoint::{Endpoint, Reply, Request, reply};

/// Schemas as they were posted, each with its subject. An id is a place in the list, from 1.
#[derive(Clone, Default)]
pub(super) struct Mock(Arc<Mutex<Vec<(String, Value)>>>);

impl Mock {
    /// Has these Avro schemas.
    pub(super) fn with(schemas: &[&str]) -> Self {
        Self(
            Mutex::new(schemas.iter().map(|schema| (String::new(), json!({ "schema": schema }))).collect())
                .into(),
        )
    }

    pub(super) fn serve(self) -> Endpoint {
        Endpoint::start(move |request| self.answer(request))
    }

    pub(super) fn answer(&self, request: &Request) -> Reply {
        let mut schemas = self.0.lock();
        let [method, path, _] = request.line.split(' ').collect::<Vec<_>>()[..] else { return Reply::Close };
        let parts: Vec<_> = path.split('?').next().unwrap().split('/').skip(1).collect();
        let place = |id: Option<usize>| id?.checked_sub(1);
        let found = match (method, &parts[..]) {
            ("POST", ["subjects", subject, ..]) => {
                let posted = (subject.to_string(), request.body.parse().unwrap());
                schemas.iter().position(|known| *known == posted).or_else(|| {
                    schemas.push(posted);
                    Some(schemas.len() - 1)
                })
            }
            (_, ["subjects", subject, "versions", "1"]) => {
                schemas.iter().position(|(known, _)| known == subject)
            }
            (_, ["schemas", "ids", id]) => place(id.parse().ok()),
            (_, ["schemas", "guids", guid]) => place(guid.strip_prefix(GUID).and_then(|id| id.parse().ok())),
            _ => return reply("404 Not Found", "no such page"),
        };
        let Some((index, (subject, mut entry))) =
            found.and_then(|index| Some((index, schemas.get(index)?.clone())))
        else {
            return reply("404 Not Found", r#"{"error_code":40403,"message":"Schema not found"}"#);
        };
        (entry["id"], entry["guid"]) = (json!(index + 1), json!(format!("{GUID}{:012}", index + 1)));
        (entry["subject"], entry["version"]) = (json!(subject), json!(1));
        reply("200 OK", &entry.to_string())
    }
}

const GUID: &str = "abcdef01-0000-4000-8000-";
