//! Mutations of what holds the progress. `DULY_FUZZ_CASES` says how many each test tries.

use std::collections::BTreeMap;

use duly::Failure;
use duly::sink::{Claim, Stored};
use serde_json::Value;
use testbed::fuzz::{fuzz, fuzz_text};

use super::{Ledger, Summary};

fn read(group: &str, commit: &[u8]) -> Result<BTreeMap<Claim, Stored>, Failure> {
    let (mut summary, mut ledger) = (Summary::default(), Ledger::new(group));
    summary.add(commit)?;
    summary.txns.iter().try_for_each(|txn| ledger.apply(&txn.app_id, txn.version))?;
    Ok(ledger
        .entries()
        .iter()
        .filter_map(|(claim, entry)| Some((claim.clone(), entry.progress()?)))
        .collect())
}

/// A commit that stores `stored` for one partition.
fn write(group: &str, claim: &Claim, stored: &Stored) -> Vec<u8> {
    let (ledger, mut commit) = (Ledger::new(group), Vec::new());
    ledger.write(&[(claim.clone(), ledger.entry(claim).with_progress(stored))], &mut commit);
    commit
}

#[test]
fn fuzz_a_commit_gives_the_progress_that_it_names_or_an_error() {
    let (claim, stored) = (Claim { topic: "t".into(), partition: 12 }, Stored::of_offsets(50, Some(2), 9));
    let other = br#"{"commitInfo":{"operation":"RESTORE"}}{"txn":{"appId":"duly:1:g:t:0:next","version":1}}"#;
    fuzz(&[write("g", &claim, &stored), write("g:h", &claim, &stored), other.into()], |commit| {
        let actions =
            serde_json::Deserializer::from_slice(commit).into_iter().collect::<Result<Vec<Value>, _>>();
        let next = |action: &Value| {
            let id: Vec<_> = action["txn"]["appId"].as_str()?.split(':').collect();
            let ["duly", "1", "g", topic, partition, "next"] = id[..] else { return None };
            let claim = Claim { topic: topic.into(), partition: partition.parse().ok()? };
            Some((claim, action["txn"]["version"].as_i64()?))
        };
        match (read("g", commit), actions) {
            (Ok(progress), Ok(actions)) => {
                let named: BTreeMap<_, _> = actions.iter().filter_map(next).collect();
                let found = progress.into_iter().map(|(claim, stored)| (claim, stored.next));
                assert!(found.eq(named.into_iter().filter(|(_, next)| *next >= 0)));
            }
            // Fields that say nothing of progress are passed over with less checking.
            (Ok(_), Err(_)) => {}
            (Err(failure), _) => {
                let message = failure.to_string();
                assert!(message.len() < 500 && !message.contains(char::is_control), "{message:?}");
            }
        }
    });
}

#[test]
fn fuzz_a_group_of_any_name_reads_its_own_progress_and_no_other() {
    fuzz_text(&["billing", "a:t:0", "duly:1:a"], |group| {
        let next = group.bytes().fold(0, |sum, byte| sum << 8 | i64::from(byte)) & i64::MAX;
        let claim = Claim { topic: "t".into(), partition: next as i32 & i32::MAX };
        let stored = Stored::of_offsets(next, (next % 2 == 0).then_some(next / 2), next as u128);
        let commit = write(group, &claim, &stored);
        assert_eq!(read(group, &commit).ok(), Some([(claim, stored)].into()));
        let shorter = group.rsplit_once(':').map(|(start, _)| start.to_owned());
        for other in shorter.into_iter().chain([format!("{group}:t")]) {
            assert_eq!(read(&other, &commit).ok(), Some(BTreeMap::new()));
        }
    });
}
