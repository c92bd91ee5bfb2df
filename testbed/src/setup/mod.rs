//! Gets the programs and jars that tests need. What is not installed system-wide goes in `target/testbed`.

mod cache;
mod command;
mod debian;
mod java_project;
pub(crate) mod maven;
mod minio;
mod postgres;
mod program;
mod python;
mod toolchain;

pub use cache::{cached, workspace};
pub use command::{output, run};
pub use java_project::JavaProject;
pub(crate) use minio::minio;
pub(crate) use postgres::pgbouncer;
pub use postgres::{postgres_program, prepare_postgres};
pub use program::{find_program, require_program};
pub use python::python_with;

/// Gets Kafka's jars and compiles `testbed/java`, unless that has been done.
pub fn prepare_kafka() -> anyhow::Result<()> {
    crate::jvm::project().map(drop)
}

/// Gets all that any test needs. A test gets it otherwise, while its own servers and other tests wait.
pub fn prepare_all() -> anyhow::Result<()> {
    prepare_kafka()?;
    prepare_postgres()?;
    crate::dead_letters::project()?;
    crate::spark::project()?;
    crate::registry::jar()?;
    crate::registry::python()?;
    crate::delta_rs::python()?;
    minio()?;
    require_program("strace", "strace").map(drop)
}
