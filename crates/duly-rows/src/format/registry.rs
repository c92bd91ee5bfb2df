//! A Schema Registry's schemas, each fetched once and then found with no lock.
//!
//! Whoever first needs a schema waits for it. Once the registry has failed to answer, nobody waits: callers
//! are told that it is down, and each of them starts another try in the background.

use std::collections::HashMap;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::runtime::{Handle, RuntimeFlavor};

use super::client::{Access, Client};
use super::framing::Id;
use crate::schema::Schema;
use crate::{Error, Problem, SetupError};

const MAX_SCHEMAS: usize = 1 << 14;
const MAX_FETCHES: usize = 8;
const MAX_REFUSALS: usize = 10_000;
/// The longest that a caller waits.
const WAIT: Duration = Duration::from_secs(10);
/// How long the registry's word about an id is taken, so that a flood of bad records does not reach it.
const REFUSAL: Duration = Duration::from_secs(10);
/// For the compilers' recursion, whose depth is limited.
const STACK: usize = 16 << 20;

/// A client of a registry that speaks Confluent's API. Clones share their schemas.
#[derive(Clone)]
pub struct Registry(Arc<Inner>);

type Place = OnceLock<Box<(Id, Schema)>>;

struct Inner {
    client: Client,
    /// A hash table that only grows.
    schemas: Box<[Place]>,
    state: Mutex<State>,
    fetched: Condvar,
}

#[derive(Default)]
struct State {
    fetching: Vec<Id>,
    refused: HashMap<Id, (Error, Instant)>,
    /// Set until the registry answers again.
    down: Option<Error>,
}

impl Registry {
    /// The registry at this URL, which may hold a user and password. Several URLs, with commas between
    /// them, are tried in turn. Nothing connects until a record needs a schema.
    pub fn new(urls: &str) -> Result<Self, SetupError> {
        Self::with_access(urls, Access::default())
    }

    /// [`new`](Self::new), with credentials and certificates.
    pub fn with_access(urls: &str, access: Access) -> Result<Self, SetupError> {
        let client =
            Client::new(urls, access).map_err(|reason| SetupError(format!("the registry's {reason}")))?;
        let schemas = (0..MAX_SCHEMAS).map(|_| OnceLock::new()).collect();
        Ok(Self(Arc::new(Inner { client, schemas, state: Mutex::default(), fetched: Condvar::new() })))
    }

    #[inline]
    pub(super) fn get(&self, id: Id) -> Result<&Schema, Error> {
        self.0.find(id).map_or_else(|| self.fetch(id), Ok)
    }

    #[cold]
    fn fetch(&self, id: Id) -> Result<&Schema, Error> {
        match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
            Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(|| self.wait_for(id)),
            _ => self.wait_for(id),
        }
    }

    fn wait_for(&self, id: Id) -> Result<&Schema, Error> {
        let (inner, deadline) = (&self.0, Instant::now() + WAIT);
        let (mut state, mut started) = (inner.state.lock(), false);
        loop {
            if let Some(schema) = inner.find(id) {
                return Ok(schema);
            } else if let Some((error, _)) = state.refused.get(&id).filter(|(_, at)| at.elapsed() < REFUSAL) {
                return Err(error.clone());
            }
            let has_failed = started && state.down.is_some();
            if !has_failed && !state.fetching.contains(&id) && state.fetching.len() < MAX_FETCHES {
                let inner = inner.clone();
                let thread = std::thread::Builder::new().stack_size(STACK).spawn(move || inner.load(id));
                thread.map_err(|error| self.0.client.down(error))?;
                state.fetching.push(id);
                started = true;
            }
            if let Some(error) = &state.down {
                return Err(error.clone());
            } else if inner.fetched.wait_until(&mut state, deadline).timed_out() {
                state.down = Some(inner.client.down(format_args!("no answer in {WAIT:?}")));
            }
        }
    }
}

impl Inner {
    #[inline]
    fn places(&self, id: Id) -> impl Iterator<Item = &Place> {
        let start = match id {
            Id::Number(number) => number as usize,
            Id::Guid([a, b, ..]) => u16::from_be_bytes([a, b]).into(),
        };
        (0..MAX_SCHEMAS).map(move |step| &self.schemas[start.wrapping_add(step) % MAX_SCHEMAS])
    }

    #[inline]
    fn find(&self, id: Id) -> Option<&Schema> {
        self.places(id).map_while(OnceLock::get).find(|known| known.0 == id).map(|known| &known.1)
    }

    fn load(&self, id: Id) {
        let loaded = catch_unwind(AssertUnwindSafe(|| self.client.schema(id)));
        let loaded = loaded.unwrap_or_else(|_| Err(super::client::unusable(id, "its compiler panicked")));
        let mut state = self.state.lock();
        let stored = loaded.and_then(|schema| {
            let free = self.places(id).find(|place| place.get().is_none()).ok_or_else(|| {
                Error::new(Problem::RegistryRefused, format!("records use more than {MAX_SCHEMAS} schemas"))
            })?;
            free.get_or_init(|| (id, schema).into());
            Ok(())
        });
        state.fetching.retain(|other| *other != id);
        state.down = None;
        match stored {
            Ok(()) => {}
            Err(error) if error.problem() == Problem::RegistryDown => state.down = Some(error),
            Err(error) => {
                if state.refused.len() == MAX_REFUSALS {
                    state.refused.clear();
                }
                state.refused.insert(id, (error, Instant::now()));
            }
        }
        self.fetched.notify_all();
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Registry").field(&self.0.client.address()).finish()
    }
}
