//! A group's status as text.

use duly::{Failing, GroupStatus, Kind, Standing, Verdict};

use super::trend::Rates;
use crate::print::{self, span};

const KEY_CHARACTERS: usize = 80;

pub(super) fn lines(status: &GroupStatus, rates: Option<&Rates>) -> Vec<String> {
    let GroupStatus { group, members, lag, partitions, .. } = status;
    let mut lines = vec![format!("group {group}: {}, lag {lag}", print::some(*members as u64, "member"))];
    if let Some(Rates { produced_per_second: input, consumed_per_second: output, sparkline, .. }) = rates {
        let outlook = match rates.and_then(|rates| rates.catch_up_seconds) {
            _ if *lag == 0 => "caught up".into(),
            Some(seconds) => format!("catches up in {}", span(seconds)),
            None => "not catching up".into(),
        };
        lines.push(format!("in {input:.0}/s, out {output:.0}/s, lag {sparkline} {outlook}"));
    }
    lines.push(String::new());
    let head = ["TOPIC", "PARTITION", "OWNER", "COMMITTED", "END", "LAG", "AGE", "VERDICT"];
    lines.extend(print::table(head, partitions.iter().map(row)));
    lines.extend(partitions.iter().flat_map(explain));
    lines
}

fn row(standing: &Standing) -> [String; 8] {
    let known = |cell: Option<String>| cell.unwrap_or("-".into());
    [
        standing.topic.clone(),
        standing.partition.to_string(),
        known(standing.owner.as_ref().map(|owner| format!("{}@{}", owner.name, owner.host))),
        known(standing.committed.map(|offset| offset.to_string())),
        standing.end.to_string(),
        standing.lag.to_string(),
        known(standing.lag_seconds.map(span)),
        print::word(&standing.verdict),
    ]
}

/// A paragraph for a partition that needs somebody.
fn explain(standing: &Standing) -> Vec<String> {
    let Standing { topic, partition, start, end, .. } = standing;
    let record = |offset: i64| {
        let oldest = standing.oldest.as_ref().filter(|oldest| oldest.offset == offset);
        let key = oldest.and_then(|oldest| oldest.key.as_deref()).map(String::from_utf8_lossy);
        let key = key.map(|key| format!(", key \"{key:.KEY_CHARACTERS$}\"")).unwrap_or_default();
        format!("offset {offset}{key}")
    };
    let see = |offset: i64| {
        format!(
            "  see it:  duly tail {topic} -p {partition} --from {offset} -n 1 --json, with your -b and -F"
        )
    };
    let text = match (standing.verdict, &standing.failing, &standing.oldest) {
        (Verdict::Stuck, Some(failing @ Failing { offset, .. }), _) => {
            let error =
                failing.error.as_deref().unwrap_or("in the owner's log, or on its /status with --listen");
            let cure = match failing.kind {
                Kind::Unavailable => "  it goes on by itself when the destination is back".into(),
                _ => format!(
                    "  pass it: fix the cause, set a dead-letter topic, or run with --skip {topic}:{partition}:{offset}"
                ),
            };
            vec![
                format!("is stuck at {}: {}", record(*offset), failure(failing)),
                format!("  error:   {error}"),
                see(*offset),
                cure,
            ]
        }
        (Verdict::Stalled, _, Some(oldest)) => vec![
            format!("has stalled at {}; its handler may hang", record(oldest.offset)),
            see(oldest.offset),
        ],
        (Verdict::OpenTransaction, ..) => vec![
            format!(
                "waits for a producer's open transaction, which began at offset {}",
                standing.open_transaction.unwrap_or(*end)
            ),
            format!(
                "  if it stays: kafka-transactions describe-producers --topic {topic} --partition {partition}"
            ),
        ],
        (Verdict::OutOfRange, ..) => vec![
            match standing.committed {
                Some(offset) => format!("has offsets {start} to {end}, and the group is at {offset}"),
                None => "has lost its progress in the sink, or that is of another topic by this name".into(),
            },
            "  say where to go on with duly seek".into(),
        ],
        _ => return Vec::new(),
    };
    let lead = [String::new(), format!("{topic}:{partition} {}", text[0])];
    lead.into_iter().chain(text.into_iter().skip(1)).collect()
}

fn failure(Failing { attempts, kind, in_sink, .. }: &Failing) -> String {
    let (place, attempts) =
        (if *in_sink { " in the sink" } else { "" }, print::some((*attempts).into(), "attempt"));
    match kind {
        Kind::Unavailable => "the destination is unavailable".into(),
        kind => format!("{attempts}, {} failure{place}", format!("{kind:?}").to_lowercase()),
    }
}
