//! The PostgreSQL sink that a pipeline describes.

use duly::Error;
use duly_postgres::{Postgres, Settings, Table};

use super::{Destination, With};

impl Destination {
    /// The table at `url`. Nothing connects yet.
    pub(crate) fn postgres(&self, url: &str) -> Result<Table, Error> {
        let no_table = || Error::config("a PostgreSQL sink needs a table; name one with --table NAME");
        let (columns, unknown_fields) = (self.columns.clone(), self.unknown_fields.unwrap_or_default());
        Ok(Postgres::new(url)
            .with(self.progress_table.as_ref(), Postgres::progress_table)
            .with(self.idle_timeout, Postgres::idle_timeout)
            .table(self.table.as_ref().ok_or_else(no_table)?)
            .with(self.mode, Table::mode)
            .key(&self.key)
            .with(self.version.as_ref(), Table::version)
            .settings(Settings { columns, unknown_fields, unwrap: self.unwrap }))
    }
}
