//! Finding a pipeline's progress without running it.

use duly::{Error, Group};

use super::{Pipeline, Target};

impl Pipeline {
    /// Points `group` at the sink, if that is where the progress is kept. It changes nothing there.
    pub(crate) async fn with_progress(&self, group: Group) -> Result<Group, Error> {
        Ok(match self.sink.target() {
            #[cfg(feature = "postgres")]
            Target::Postgres(url) => {
                let progress = self.sink.postgres(url)?.progress(group.name()).await?;
                group.stored_in(progress)
            }
            #[cfg(feature = "delta")]
            Target::Delta(location) => {
                let progress = self.sink.delta(location)?.progress(group.name()).await?;
                group.stored_in(progress)
            }
            Target::Stdout | Target::Http(_) | Target::Kafka(_) => group,
            other => return Err(other.missing()),
        })
    }
}
