//! Gives a table the columns that records call for, in a commit of its own.
//!
//! A record adds a column only if it then fits, so a bad one leaves no trace in the schema.

use delta_kernel::schema::DataType;
use duly::{Failure, Kind, Output};
use duly_rows::{Column, Sample, Settings};

use super::gate::refuse;
use super::proposal::{Addition, Plan, leaves};
use super::types;
use crate::delta::Options;
use crate::log::{Log, clock_upgrade};

/// `columns`, and those that the outputs add to them. A later record that cannot be read adds none.
pub(crate) fn extended<'a>(
    columns: &[Column],
    outputs: impl IntoIterator<Item = &'a Output>,
    settings: &Settings,
) -> Result<Vec<Column>, Failure> {
    let mut sample = Sample::new(settings);
    for (index, output) in outputs.into_iter().enumerate() {
        match output.read(|record| sample.add(record)) {
            Err(failure) if index == 0 || failure.kind() != Kind::Permanent => return Err(failure),
            _ => {}
        }
    }
    Ok(sample.extend(columns))
}

/// Adds the columns that the first record needs, and those of later ones where it can, since more
/// records tell more about a type. A permanent failure is the first record's.
pub(crate) fn grow(log: &mut Log, options: &Options, outputs: &[Output]) -> Result<(), Failure> {
    let added = log.commit(|storage, head| {
        head.check_reset(storage)?;
        let columns =
            types::columns(&head.definition.logical_schema()).map_err(|reason| refuse(storage, reason))?;
        let plan =
            Plan { storage, head, options, columns, first: &outputs[..Output::first_record_len(outputs)] };
        let (least, _) = plan.propose(plan.first)?;
        let sound = plan.sound(outputs);
        let most = plan.propose(sound.iter().copied()).and_then(|(_, mut decoder)| {
            plan.propose(sound.iter().copied().filter(|output| {
                decoder.truncate(0);
                output.read(|record| decoder.push(record)).is_ok()
            }))
        });
        let additions = most.map_or(least, |(most, _)| most);
        let has_clock =
            additions.iter().any(|(_, field)| leaves(&field.data_type).contains(&&DataType::TIMESTAMP_NTZ));
        Ok(match additions.is_empty() {
            true => (None, Some(additions)),
            false if has_clock && !plan.supports_clocks() => (Some(clock_upgrade()), None),
            false => (Some(plan.draft(&additions)?), Some(additions)),
        })
    })?;
    if options.rows.unwrap.is_some() && outputs[0].read(|record| record.columns(&options.rows))?.is_none() {
        tracing::warn!(
            "these change events have no schema, so new columns take the types of their JSON: dates stay \
             numbers and decimals base64; create the table first, or set `epoch` or `scale` in `columns`"
        );
    }
    let Some(added) = added else { return grow(log, options, outputs) };
    let spell = |(parent, field): &Addition| {
        let parent: String = parent.iter().map(|name| format!("{name}.")).collect();
        format!("{parent}{} {}", field.name, types::spell(&field.data_type))
    };
    if !added.is_empty() {
        tracing::info!(
            "table {} has new columns: {}",
            log.storage,
            added.iter().map(spell).collect::<Vec<_>>().join(", ")
        );
    }
    Ok(())
}
