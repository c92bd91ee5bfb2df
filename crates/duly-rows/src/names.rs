//! Matching by name: exactly, or else in any letter case if that leaves one candidate.

use foldhash::HashMap;

#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    /// The same only for the same names.
    id: u64,
    names: Vec<String>,
    exact: HashMap<String, usize>,
    /// `None` where several names differ only in case.
    folded: HashMap<String, Option<usize>>,
}

impl Names {
    /// Gives a name the next index, unless it has one already.
    pub(crate) fn add(&mut self, name: &str) -> Option<usize> {
        if self.exact.contains_key(name) {
            return None;
        }
        let index = self.names.len();
        self.id = crate::schema::unique_id();
        self.names.push(name.into());
        self.exact.insert(name.into(), index);
        let mut folded = String::new();
        fold(name, &mut folded);
        self.folded.entry(folded).and_modify(|only| *only = None).or_insert(Some(index));
        Some(index)
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn exact(&self, name: &str) -> Option<usize> {
        self.exact.get(name).copied()
    }

    /// Tries `guess` first, since comparing beats hashing.
    #[inline]
    pub(crate) fn find(&self, name: &str, guess: usize, scratch: &mut String) -> Option<usize> {
        if self.names.get(guess).is_some_and(|expected| expected == name) {
            return Some(guess);
        }
        self.exact(name).or_else(|| {
            fold(name, scratch);
            *self.folded.get(scratch.as_str())?
        })
    }
}

fn fold(name: &str, folded: &mut String) {
    folded.clear();
    if name.is_ascii() {
        folded.push_str(name);
        folded.make_ascii_lowercase();
    } else {
        folded.extend(name.chars().flat_map(char::to_lowercase));
    }
}
