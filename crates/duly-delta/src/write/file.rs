//! One Parquet file, which goes to storage as it grows.

use std::sync::Arc;

use delta_kernel::FileMeta;
use delta_kernel::arrow::array::RecordBatch;
use delta_kernel::engine::arrow_conversion::scalar::extract_primitive_scalar;
use delta_kernel::engine::arrow_data::EngineDataArrowExt;
use delta_kernel::object_store::buffered::BufWriter;
use delta_kernel::object_store::path::Path;
use delta_kernel::parquet::arrow::arrow_writer::ArrowWriterOptions;
use delta_kernel::parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use delta_kernel::parquet::basic::{Compression, Type};
use delta_kernel::parquet::file::properties::{EnabledStatistics, WriterProperties};
use delta_kernel::transaction::BoundWriteContext;
use delta_kernel_default_engine::build_add_file_metadata;
use delta_kernel_default_engine::parquet::DataFileMetadata;
use delta_kernel_default_engine::stats::FileStatsAccumulator;
use duly::{Classify, Failure};
use tokio::io::AsyncWriteExt;
use url::Url;

use crate::runtime::{RUNTIME, wait};
use crate::storage::Storage;
use crate::table::Layout;

/// S3 takes no part under 5 MiB.
const PART: usize = 6 << 20;
/// A column with more distinct values than this holds gains less from a dictionary than it costs.
const DICTIONARY: usize = 64 << 10;
/// File systems and S3 limit the length of names.
const DIRECTORY: usize = 200;
/// About what is kept of each column for each row group, and for each batch that has statistics.
const NOTE: usize = 1 << 10;

/// How the files of a layout are encoded.
pub(super) struct Format {
    options: ArrowWriterOptions,
    leaves: usize,
}

impl Format {
    pub(super) fn new(layout: &Layout) -> Result<Self, Failure> {
        let schema = ArrowSchemaConverter::new().convert(&layout.schema.project(&layout.stored)?)?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_page_size_limit(DICTIONARY)
            .set_statistics_enabled(EnabledStatistics::Chunk);
        // The log has the bounds of strings, and finding them twice is costly.
        let strings = schema.columns().iter().filter(|column| column.physical_type() == Type::BYTE_ARRAY);
        let properties = strings.fold(properties, |properties, column| {
            properties.set_column_statistics_enabled(column.path().clone(), EnabledStatistics::None)
        });
        let options =
            ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        Ok(Self { options, leaves: schema.num_columns() })
    }
}

pub(super) struct File {
    writer: ArrowWriter<Vec<u8>>,
    statistics: FileStatsAccumulator,
    context: BoundWriteContext,
    url: Url,
    upload: Upload,
    notes: usize,
    /// About the size of the least and greatest values that `statistics` keeps, whole, of each batch.
    bounds: usize,
}

impl File {
    /// A file in the table partition of the batch's first row.
    pub(super) fn new(
        storage: &Storage,
        layout: &Layout,
        format: &Format,
        batch: &RecordBatch,
    ) -> Result<Self, Failure> {
        let mut context = layout.state.write_context_builder();
        if !layout.partitions.is_empty() {
            let value = |index: &usize| {
                extract_primitive_scalar(batch.column(*index), 0)
                    .map(|value| (layout.columns[*index].name.clone(), value))
            };
            context =
                context.with_partition_values(layout.partitions.iter().map(value).collect::<Result<_, _>>()?);
        }
        let context = context.build()?;
        // The log has the partition's values, so its directory is only a habit.
        let name = format!("part-{}.snappy.parquet", uuid::Uuid::new_v4());
        let mut url = context.write_dir().join(&name)?;
        if url.as_str().len() > storage.root.as_str().len() + DIRECTORY + name.len()
            || storage.path(url.as_str()).is_err()
        {
            url = storage.root.join(&name)?;
        }
        let path = storage.path(url.as_str())?;
        let parts =
            BufWriter::with_capacity(storage.store.clone(), path.clone(), PART).with_max_concurrency(2);
        let schema = Arc::new(layout.schema.project(&layout.stored)?);
        Ok(Self {
            writer: ArrowWriter::try_new_with_options(Vec::new(), schema, format.options.clone())?,
            statistics: FileStatsAccumulator::new(context.stats_columns(), context.physical_data_schema()),
            context,
            url,
            upload: Upload { path, parts: Some(parts) },
            notes: 16 + format.leaves,
            bounds: 0,
        })
    }

    /// Adds a row group.
    pub(super) fn append(
        &mut self,
        layout: &Layout,
        format: &Format,
        batches: Vec<RecordBatch>,
    ) -> Result<(), Failure> {
        self.notes += format.leaves + batches.len() * self.context.stats_columns().len();
        for batch in batches {
            let batch = batch.project(&layout.stored).fatal()?;
            self.statistics.merge(&batch).fatal()?;
            self.bounds += 2 * batch.get_array_memory_size() / batch.num_rows().max(1);
            self.writer.write(&batch).fatal()?;
        }
        self.writer.flush().fatal()?;
        self.send()
    }

    fn send(&mut self) -> Result<(), Failure> {
        self.writer.sync()?;
        let bytes = std::mem::take(self.writer.inner_mut()).into_boxed_slice();
        Ok(wait(self.upload.parts.as_mut().ok_or("the file is closed")?.put(bytes.into()))?)
    }

    pub(super) fn size(&self) -> usize {
        self.writer.bytes_written()
    }

    /// About how much memory it holds.
    pub(super) fn held(&self) -> usize {
        self.size().min(2 * PART) + self.notes * NOTE + self.bounds
    }

    /// Gives what the log is to say of the file, which exists once the upload has finished.
    pub(super) fn close(mut self) -> Result<(RecordBatch, Upload), Failure> {
        self.writer.finish().fatal()?;
        self.send()?;
        let file =
            FileMeta::new(self.url.clone(), jiff::Timestamp::now().as_millisecond(), self.size() as u64);
        let statistics = self.statistics.finish().fatal()?.ok_or("a file has no rows").fatal()?;
        let add = build_add_file_metadata(DataFileMetadata::new(file, statistics), &self.context);
        Ok((add.try_into_record_batch().fatal()?, self.upload))
    }
}

/// Dropping it discards the parts that were sent.
pub(super) struct Upload {
    path: Path,
    parts: Option<BufWriter>,
}

impl Upload {
    /// Once it returns, the file is stored durably.
    pub(super) async fn finish(mut self) -> Result<Path, Failure> {
        self.parts.take().ok_or("the file is closed")?.shutdown().await?;
        Ok(self.path.clone())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(mut parts) = self.parts.take() {
            RUNTIME.spawn(async move { parts.abort().await });
        }
    }
}
