//! The files of one transaction and layout. They are encoded and uploaded while more rows are decoded.
//!
//! Each step has a budget of memory. A file that would overrun its step's is closed early, so many table
//! partitions make for small files and never for more memory.

use std::collections::VecDeque;
use std::sync::Arc;

use delta_kernel::arrow::array::RecordBatch;
use delta_kernel::arrow::compute::concat_batches;
use delta_kernel::object_store::path::Path;
use duly::{Classify, Failure};
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::buffer::{Buffer, Key, Piece};
use super::file::{File, Format};
use crate::runtime::{CORES, RUNTIME, Task, join, spawn, wait};
use crate::storage::Storage;
use crate::table::Layout;

/// The decoded rows that make a row group.
const ROW_GROUP: usize = 8 << 20;
/// The most row groups that are encoded at once. Three keep up with any one Kafka client.
const ENCODERS: usize = 3;
const FILE_SIZE: usize = 128 << 20;
/// The memory of files that are open.
const OPEN: usize = 40 << 20;
/// The memory of closed files that are being uploaded. A small one counts as a 32nd of it.
const UPLOADS: usize = 16 << 20;
/// A file's entry for the log takes many times its size until it is joined with others.
const LOOSE_ADDS: usize = 64;

/// Files that are stored, and not yet in the log.
pub(super) struct Sealed {
    pub(super) layout: Arc<Layout>,
    pub(super) adds: Vec<RecordBatch>,
    pub(super) paths: Vec<Path>,
}

pub(super) struct Files {
    buffer: Buffer,
    /// Each with the size of its buffer.
    encoders: VecDeque<(Task<()>, usize)>,
    shared: Arc<Shared>,
}

struct Shared {
    storage: Arc<Storage>,
    layout: Arc<Layout>,
    format: Format,
    uploads: Arc<Semaphore>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// An encoder takes a file out to add to it. Another that finds none starts one of its own.
    open: HashMap<Key, Vec<File>>,
    held: usize,
    started: usize,
    uploads: Vec<Task<Path>>,
    adds: Vec<RecordBatch>,
    loose_adds: Vec<RecordBatch>,
}

impl Files {
    pub(super) fn new(storage: Arc<Storage>, layout: Arc<Layout>) -> Result<Self, Failure> {
        let (format, uploads) = (Format::new(&layout).fatal()?, Arc::new(Semaphore::new(UPLOADS)));
        let shared = Arc::new(Shared { storage, layout, format, uploads, state: Mutex::default() });
        Ok(Self { buffer: Buffer::default(), encoders: VecDeque::new(), shared })
    }

    /// About how many files it would make if it were sealed now.
    pub(super) fn count(&self) -> usize {
        self.shared.state.lock().started.max(self.buffer.groups.len())
    }

    /// Gives the memory that the rows take. After a failure the files are incomplete.
    pub(super) fn add(&mut self, piece: Piece) -> Result<usize, Failure> {
        let before = self.buffer.size;
        self.buffer.add(piece);
        let added = self.buffer.size - before;
        // Rows that are spread over many partitions wait for more company.
        if self.buffer.size >= ROW_GROUP * (self.buffer.groups.len() / 16).clamp(1, ENCODERS) {
            self.make_room(self.buffer.size)?;
            let (size, buffer, shared) =
                (self.buffer.size, std::mem::take(&mut self.buffer), self.shared.clone());
            self.encoders.push_back((spawn(move || shared.encode(buffer)), size));
        }
        Ok(added)
    }

    /// Waits for encoders until a buffer of this size may join them.
    fn make_room(&mut self, size: usize) -> Result<(), Failure> {
        let room = (ROW_GROUP * ENCODERS.min(*CORES) + ROW_GROUP / 2).saturating_sub(size);
        while self.encoders.iter().map(|(_, size)| size).sum::<usize>() > room {
            self.encoders.pop_front().map(|(task, _)| join(task)).transpose()?;
        }
        Ok(())
    }

    pub(super) fn seal(mut self) -> Result<Sealed, Failure> {
        // The last rows then go into a file that is open, and not into a small one of their own.
        self.make_room(usize::MAX)?;
        self.shared.encode(self.buffer)?;
        let open = std::mem::take(&mut self.shared.state.lock().open);
        open.into_values().flatten().try_for_each(|file| self.shared.close(file))?;
        let mut state = std::mem::take(&mut *self.shared.state.lock());
        state.join_adds()?;
        let paths = state.uploads.into_iter().map(join).collect::<Result<_, _>>()?;
        Ok(Sealed { layout: self.shared.layout.clone(), adds: state.adds, paths })
    }
}

impl Shared {
    fn encode(&self, buffer: Buffer) -> Result<(), Failure> {
        for (key, group) in buffer.groups {
            let batches = group.into_batches().fatal()?;
            let taken = self.state.lock().take(&key);
            let mut file = match taken {
                Some(file) => file,
                None => File::new(&self.storage, &self.layout, &self.format, &batches[0]).fatal()?,
            };
            file.append(&self.layout, &self.format, batches)?;
            let refused = self.state.lock().keep(key, file);
            refused.map(|file| self.close(file)).transpose()?;
        }
        Ok(())
    }

    fn close(&self, file: File) -> Result<(), Failure> {
        let share = file.size().clamp(UPLOADS / 32, UPLOADS / 2) as u32;
        let permit = wait(self.uploads.clone().acquire_many_owned(share))?;
        let (add, upload) = file.close()?;
        let mut state = self.state.lock();
        state.uploads.push(RUNTIME.spawn(async move {
            let _permit = permit;
            upload.finish().await
        }));
        state.loose_adds.push(add);
        if state.loose_adds.len() == LOOSE_ADDS { state.join_adds() } else { Ok(()) }
    }
}

impl State {
    /// Counts a new file if there is none to take.
    fn take(&mut self, key: &Key) -> Option<File> {
        let file = self.open.get_mut(key).and_then(Vec::pop);
        self.held -= file.as_ref().map_or(0, File::held);
        self.started += usize::from(file.is_none());
        file
    }

    /// Gives the file back if it is to be closed.
    fn keep(&mut self, key: Key, file: File) -> Option<File> {
        if file.size() >= FILE_SIZE || self.held + file.held() > OPEN {
            return Some(file);
        }
        self.held += file.held();
        self.open.entry(key).or_insert_with(|| Vec::with_capacity(1)).push(file);
        None
    }

    fn join_adds(&mut self) -> Result<(), Failure> {
        let loose = std::mem::take(&mut self.loose_adds);
        self.adds
            .extend(loose.first().map(|first| concat_batches(&first.schema(), &loose)).transpose().fatal()?);
        Ok(())
    }
}
