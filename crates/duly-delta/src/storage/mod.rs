//! Where a table is: a directory, or a prefix in an S3 bucket.

mod aws;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Component, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use delta_kernel::object_store::local::LocalFileSystem;
use delta_kernel::object_store::path::Path;
use delta_kernel::object_store::{Error, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutResult};
use delta_kernel_default_engine::DefaultEngine;
use delta_kernel_default_engine::executor::tokio::TokioMultiThreadExecutor;
use duly::Failure;
use futures_util::TryStreamExt;
use url::Url;

use crate::error::misconfigured;
use crate::runtime::{RUNTIME, wait};

/// How many log files Delta Kernel reads at once.
const READAHEAD: std::num::NonZero<usize> = std::num::NonZero::new(16).expect("it is not zero");

/// What the user said about where the table is.
#[derive(Clone, Default)]
pub(crate) struct Place {
    pub(crate) location: String,
    pub(crate) options: BTreeMap<String, String>,
}

pub(crate) struct Storage {
    /// Ends in a slash.
    pub(crate) root: Url,
    pub(crate) store: Arc<dyn ObjectStore>,
    pub(crate) engine: DefaultEngine<TokioMultiThreadExecutor>,
    name: String,
}

impl Storage {
    /// Makes no request and changes nothing.
    pub(crate) fn new(Place { location, options }: &Place) -> Result<Self, Failure> {
        let (root, store): (_, Arc<dyn ObjectStore>) = match location.split_once("://") {
            Some(("s3" | "s3a", rest)) => {
                let (root, store) = aws::connect(rest, options)?;
                (root, Arc::new(store))
            }
            None | Some(("file", _)) if !options.is_empty() => {
                return Err(misconfigured("storage options apply only to a table in S3"));
            }
            None | Some(("file", _)) => {
                (directory(location)?, Arc::new(LocalFileSystem::new().with_fsync(true)))
            }
            Some((scheme, _)) => {
                return Err(misconfigured(format!(
                    "a Delta table is at a path or at s3://…, not at {scheme}://…"
                )));
            }
        };
        if Path::from_url_path(root.path()).is_err() {
            return Err(misconfigured(format!(
                "the path of table {location:?} has an empty part or a control character; choose another"
            )));
        }
        let executor = Arc::new(TokioMultiThreadExecutor::new(RUNTIME.handle().clone()));
        let engine = DefaultEngine::builder(store.clone()).with_task_executor(executor);
        Ok(Self { root, store, engine: engine.with_buffer_size(READAHEAD).build(), name: location.clone() })
    }

    /// The file at this URL, which may be relative to the table.
    pub(crate) fn path(&self, url: &str) -> Result<Path, Failure> {
        Ok(Path::from_url_path(self.root.join(url)?.path())?)
    }

    pub(crate) fn head(&self, path: &Path) -> Result<Option<ObjectMeta>, Failure> {
        found(wait(self.store.head(path)))
    }

    /// Stores the file durably, unless there is one by that name.
    pub(crate) fn create(&self, path: &Path, bytes: Bytes) -> Result<Option<PutResult>, Failure> {
        match wait(self.store.put_opts(path, bytes.into(), PutMode::Create.into())) {
            Err(Error::AlreadyExists { .. }) => Ok(None),
            result => Ok(Some(result?)),
        }
    }

    pub(crate) fn delete(&self, path: &Path) -> Result<(), Failure> {
        found(wait(self.store.delete(path))).map(drop)
    }

    /// Checks that the storage refuses to create a file twice, which every commit relies on.
    pub(crate) fn probe(&self) -> Result<(), Failure> {
        let path = self.path(&format!("_duly_probe_{}", uuid::Uuid::new_v4()))?;
        let create = || self.create(&path, Bytes::from_static(b"duly"));
        let again = create().and_then(|_| create());
        let again = again.map_err(|failure| Failure::fatal(format!("cannot write to {self}: {failure}")))?;
        // Nothing else needs the right to delete.
        let _ = self.delete(&path);
        match again {
            None => Ok(()),
            Some(_) => Err(misconfigured(format!(
                "the server of {self} ignores conditional puts (If-None-Match), so commits could overwrite each \
                 other; use a server or a version that has them"
            ))),
        }
    }

    pub(crate) fn has_log(&self) -> Result<bool, Failure> {
        let mut files = self.store.list(Some(&self.path("_delta_log")?));
        Ok(wait(files.try_next())?.is_some())
    }

    /// The name of something in the table's directory that a `VACUUM` would not pass over.
    pub(crate) fn any_content(&self) -> Result<Option<String>, Failure> {
        let root = self.path("")?;
        let listing = wait(self.store.list_with_delimiter(Some(&root)))?;
        let paths = listing.objects.iter().map(|object| &object.location).chain(&listing.common_prefixes);
        let mut names = paths.filter(|path| **path != root).filter_map(Path::filename);
        Ok(names.find(|name| !name.starts_with(['_', '.']) && *name != "lost+found").map(String::from))
    }
}

impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

pub(crate) fn found<T>(result: Result<T, Error>) -> Result<Option<T>, Failure> {
    match result {
        Err(Error::NotFound { .. }) => Ok(None),
        result => Ok(Some(result?)),
    }
}

fn directory(location: &str) -> Result<Url, Failure> {
    let invalid = || misconfigured(format!("{location:?} is not a table's path; try delta:./orders"));
    let path = match Url::parse(location) {
        Ok(url) if url.scheme() == "file" => url.to_file_path().map_err(|()| invalid())?,
        // A shell leaves the tilde alone after `delta:`.
        _ => match location.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => std::path::absolute(location).map_err(|_| invalid())?,
        },
    };
    let path = resolve(&path);
    // Delta Kernel would take it for an escape when it lists the log.
    if path.to_string_lossy().contains('%') {
        return Err(misconfigured(format!("the path of table {location} has a % in it; choose another")));
    }
    Url::from_directory_path(path).map_err(|()| invalid())
}

/// The path with no links and no `..`, which a URL would resolve without regard to links. It need not exist.
fn resolve(path: &std::path::Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut resolved, part| {
        match part {
            Component::ParentDir => _ = resolved.pop(),
            _ => resolved.push(part),
        }
        resolved.canonicalize().unwrap_or(resolved)
    })
}
