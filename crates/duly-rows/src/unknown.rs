//! Fields that no column takes. Memory stays bounded even when producers put data in field names.

use foldhash::HashSet;

use crate::error::{EXCERPT_BYTES, Excerpt};
use crate::{Error, Problem, UnknownFields};

const MAX_NAMES: usize = 1000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Unknown {
    refuse: bool,
    count: u64,
    /// Those of them that were null or empty. It is not rolled back.
    pub(crate) blank: u64,
    seen: HashSet<String>,
    /// Each as it is in `seen`, and as it is shown.
    unreported: Vec<(String, String)>,
    scratch: String,
}

/// A state to go back to, so that a record which fails is neither counted nor uses up names.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    count: u64,
    unreported: usize,
}

impl Unknown {
    pub(crate) fn new(policy: UnknownFields) -> Self {
        Self { refuse: policy == UnknownFields::Refuse, ..Self::default() }
    }

    pub(crate) fn note(&mut self, parent: &str, name: &str) -> Result<(), Error> {
        self.count += 1;
        if self.seen.len() == MAX_NAMES {
            return Ok(());
        }
        self.scratch.clear();
        self.scratch.extend([parent, ".", &name[..name.floor_char_boundary(EXCERPT_BYTES)]]);
        if !self.seen.contains(&self.scratch) {
            let shown = format!("{parent}.{}", Excerpt(name.as_bytes()));
            if self.refuse {
                return Err(Error::in_field(&shown, Problem::UnknownField));
            }
            self.seen.insert(self.scratch.clone());
            self.unreported.push((self.scratch.clone(), shown));
        }
        Ok(())
    }

    /// Follows [`note`](Self::note) with the field's JSON.
    pub(crate) fn note_value(&mut self, json: &[u8]) {
        self.blank += u64::from(matches!(json, b"null" | b"[]" | b"{}"));
    }

    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    pub(crate) fn take_unreported(&mut self) -> Vec<String> {
        self.unreported.drain(..).map(|(_, shown)| shown).collect()
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark { count: self.count, unreported: self.unreported.len() }
    }

    pub(crate) fn roll_back(&mut self, mark: Mark) {
        self.count = mark.count;
        for (name, _) in self.unreported.drain(mark.unreported..) {
            self.seen.remove(&name);
        }
    }
}
