//! The Delta Lake sink that a pipeline describes.

use duly::Error;
use duly_delta::{Delta, Mapping, Settings};

use super::{Destination, With};

impl Destination {
    /// The table at `location`. Nothing is opened yet.
    pub(crate) fn delta(&self, location: &str) -> Result<Delta, Error> {
        let (mut columns, mut partition_by) = (self.columns.clone(), Vec::new());
        for column in &self.partition_by {
            let (name, from) =
                column.split_once('=').map_or((column.as_str(), None), |(name, from)| (name, Some(from)));
            if let Some(from) = from {
                let Mapping { from, .. } =
                    from.parse().map_err(|error| Error::config(format!("partition_by: {error}")))?;
                let mapping = columns.entry(name.trim().into()).or_default();
                if mapping.from.is_some() && mapping.from != from {
                    return Err(Error::config(format!(
                        "partition_by and columns fill `{name}` from different fields"
                    )));
                }
                mapping.from = from;
            }
            partition_by.push(name.trim());
        }
        let delta =
            self.storage.iter().fold(Delta::new(location), |delta, (name, value)| delta.storage(name, value));
        Ok(delta
            .partition_by(partition_by)
            .with(self.add_columns, Delta::add_columns)
            .with(self.commit_size, Delta::commit_size)
            .settings(Settings {
                columns,
                unknown_fields: self.unknown_fields.unwrap_or_default(),
                unwrap: self.unwrap,
            }))
    }
}
