//! A transactional sink as a user would write it, over a store that fails in every way it may.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use duly::sink::{Claim, Plan, Stored, Transaction};
use duly::{Commit, Failure, Order, Output, Sink, Transactional};
use parking_lot::Mutex;
use testbed::brokers;

use super::scene::{Scene, sorted};

#[derive(Default)]
struct Store {
    rows: Vec<String>,
    /// Each partition's latest claim, and its progress.
    partitions: HashMap<Claim, (u64, Option<Stored>)>,
    commits: u32,
}

#[derive(Default)]
struct Ledger {
    store: Arc<Mutex<Store>>,
    claims: Mutex<HashMap<Claim, u64>>,
    open: Mutex<Vec<String>>,
}

impl Sink for Ledger {
    fn plan(&self) -> Plan {
        Plan::batches(8).table::<Self>()
    }

    async fn write(&self, outputs: &[Output]) -> Result<(), Failure> {
        for (index, output) in outputs.iter().enumerate() {
            let row = str::from_utf8(output.value().unwrap_or_default())?;
            if row == "13" {
                return Err(Failure::permanent("refused cleanly").at(index));
            }
            self.open.lock().push(row.into());
            if row == "77" {
                return Err(Failure::permanent("refused half way").at(index).voids_transaction());
            }
        }
        Ok(())
    }
}

impl Transactional for Ledger {
    async fn claim(&self, partitions: &[Claim]) -> Result<Vec<Option<Stored>>, Failure> {
        let mut store = self.store.lock();
        let claim = |partition: &Claim| {
            let (latest, stored) = store.partitions.entry(partition.clone()).or_default();
            *latest += 1;
            self.claims.lock().insert(partition.clone(), *latest);
            stored.clone()
        };
        Ok(partitions.iter().map(claim).collect())
    }

    async fn commit(&self, commit: &Transaction) -> Result<(), Failure> {
        let (mut store, claims) = (self.store.lock(), self.claims.lock());
        store.commits += 1;
        if commit.progress().iter().any(|(partition, _)| store.partitions[partition].0 != claims[partition]) {
            return Err(Failure::transient("a partition has another owner"));
        } else if store.commits == 3 {
            return Err(Failure::unavailable("the request was lost"));
        }
        store.rows.append(&mut self.open.lock());
        for (partition, stored) in commit.progress() {
            store.partitions.get_mut(partition).unwrap().1 = Some(stored.clone());
        }
        if store.commits == 5 { Err(Failure::unavailable("the reply was lost")) } else { Ok(()) }
    }

    async fn abort(&self) {
        self.open.lock().clear();
    }

    fn is_full(&self) -> bool {
        self.open.lock().len() >= 10
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_users_sink_gets_each_row_once_through_failed_and_unknown_commits() {
    let (scene, store) = (Scene::new(&[]).await, Arc::<Mutex<Store>>::default());
    let run = |store| {
        let consumer = scene.bare(brokers()).order(Order::Key).dead_letter(&scene.output).stop_at_end();
        consumer
            .commit(Commit::Every(Duration::from_secs(600)))
            .sink(Ledger { store, ..Ledger::default() })
            .forward()
    };
    scene.feed(0..150).await;
    run(store.clone()).await.unwrap();
    scene.feed(150..200).await;
    assert_eq!(run(store.clone()).await.unwrap().finished, 50);

    assert!(store.lock().commits > 5, "a full sink is committed before its interval is over");
    assert_eq!(
        sorted(&store.lock().rows),
        Vec::from_iter((0..200).filter(|order| ![13, 77].contains(order)))
    );
    // Outside the transaction, a dead letter is at least once.
    let mut dead = sorted(&scene.committed()[0]);
    dead.dedup();
    assert_eq!(dead, [13, 77]);

    let error = run(Arc::default()).await.unwrap_err().to_string();
    assert!(error.contains("replaced or restored without its progress"), "{error}");
}
