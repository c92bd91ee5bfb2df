use std::io::Write;
use std::process::{Child, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use duly::{Consumer, Counts, Error, Failure, Message, NewTopic, Output, Producer, Retry, Sink};
use duly_postgres::{Postgres, Table};
use parking_lot::Mutex;
use testbed::{Database, brokers, unique, wait_until};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().enable_all().build().unwrap());

/// Runs it to its end, or fails after a minute.
#[track_caller]
pub(crate) fn run<T>(future: impl Future<Output = T>) -> T {
    RUNTIME
        .block_on(async { tokio::time::timeout(Duration::from_secs(60), future).await })
        .expect("timed out")
}

/// A database, and a topic that is also the name of its group.
pub(crate) struct Case {
    pub(crate) database: Database,
    pub(crate) topic: String,
    letters: Letters,
    producer: Producer,
}

impl Case {
    pub(crate) fn new(schema: &str) -> Self {
        Self::on(Database::create(), 1, schema)
    }

    pub(crate) fn on(database: Database, partitions: u32, schema: &str) -> Self {
        database.sql(schema);
        Self::named(unique("rows"), database, partitions)
    }

    pub(crate) fn named(topic: String, database: Database, partitions: u32) -> Self {
        let producer = run(Producer::connect(brokers())).unwrap();
        run(producer.create_topic(&topic, NewTopic { partitions: Some(partitions), ..NewTopic::default() }))
            .unwrap();
        Self { database, topic, letters: Letters::default(), producer }
    }

    /// Produces `VALUE`, `KEY=>VALUE`, or the tombstone `KEY=>`.
    pub(crate) fn produce(&self, lines: impl IntoIterator<Item = impl AsRef<str>>) {
        run(async {
            let mut sender = self.producer.sender(&self.topic).await.unwrap();
            for line in lines {
                let line = line.as_ref();
                let (key, value) =
                    line.split_once("=>").map_or((None, line), |(key, value)| (Some(key), value));
                sender.push(&Message::new(key, Some(value).filter(|value| !value.is_empty())).unwrap()).await;
            }
            assert!(sender.flush().await.first_error().is_none());
        });
    }

    /// Produces `{"id": n}` under the key `n`.
    pub(crate) fn produce_ids(&self, ids: impl IntoIterator<Item = u32>) {
        self.produce(ids.into_iter().map(|id| format!(r#"{id}=>{{"id":{id}}}"#)));
    }

    pub(crate) fn consumer(&self) -> Consumer {
        Consumer::new(brokers(), &self.topic)
            .topic(&self.topic)
            .property("fetch.wait.max.ms", "20")
            .retry(Retry::attempts(3).backoff(Duration::from_millis(5)))
            .dead_letter_sink(self.letters.clone())
    }

    pub(crate) fn postgres(&self) -> Postgres {
        Postgres::new(self.database.url())
    }

    /// The sink for the table `t`.
    pub(crate) fn table(&self) -> Table {
        self.postgres().table("t")
    }

    /// Forwards all that has been produced.
    #[track_caller]
    pub(crate) fn load(&self, table: Table) -> Result<Counts, Error> {
        run(self.consumer().stop_at_end().sink(table).forward())
    }

    /// Forwards in the background.
    pub(crate) fn start(&self, table: Table) -> Running {
        Running::start(self.consumer(), |consumer| consumer.sink(table).forward())
    }

    #[track_caller]
    pub(crate) fn sql(&self, statements: &str) -> String {
        self.database.sql(statements)
    }

    #[track_caller]
    pub(crate) fn wait_for(&self, query: &str, rows: &str) {
        wait_until(&format!("`{query}` gives {rows}"), || {
            self.database.try_sql(query).is_ok_and(|r| r == rows)
        });
    }

    /// The offset and the error of each dead letter.
    pub(crate) fn letters(&self) -> Vec<(i64, String)> {
        let mut letters = self.letters.0.lock().clone();
        letters.sort();
        letters
    }

    #[track_caller]
    pub(crate) fn assert_letters(&self, expected: &[(i64, &str)]) {
        let letters = self.letters();
        let alike = |((at, error), (offset, part)): (&(i64, String), &(i64, &str))| {
            at == offset && error.contains(part)
        };
        assert!(letters.len() == expected.len() && letters.iter().zip(expected).all(alike), "{letters:#?}");
    }

    /// Another client's session, once it has run these statements. It ends when it is dropped.
    pub(crate) fn session(&self, statements: &str) -> Session {
        let (child, name) =
            (self.database.psql().stdin(Stdio::piped()).stdout(Stdio::null()).spawn(), unique("psql"));
        let mut session = Session(child.unwrap());
        session.send(&format!("{statements}; SET application_name = '{name}';"));
        self.wait_for(
            &format!("SELECT count(*) FROM pg_stat_activity WHERE application_name = '{name}'"),
            "1",
        );
        session
    }

    #[track_caller]
    pub(crate) fn wait_until_blocked(&self) {
        let waiting = "datname = current_database() AND wait_event_type = 'Lock'";
        self.wait_for(&format!("SELECT count(*) > 0 FROM pg_stat_activity WHERE {waiting}"), "t");
    }
}

pub(crate) struct Session(Child);

impl Session {
    pub(crate) fn send(&mut self, statements: &str) {
        writeln!(self.0.stdin.as_ref().unwrap(), "{statements}").unwrap();
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) struct Running(oneshot::Sender<()>, JoinHandle<Result<Counts, Error>>);

impl Running {
    pub(crate) fn start<F>(consumer: Consumer, run: impl FnOnce(Consumer) -> F) -> Self
    where
        F: Future<Output = Result<Counts, Error>> + Send + 'static,
    {
        let (stop, stopped) = oneshot::channel();
        Self(stop, RUNTIME.spawn(run(consumer.shutdown(stopped))))
    }

    #[track_caller]
    pub(crate) fn stop(self) -> Counts {
        drop(self.0);
        run(self.1).unwrap().unwrap()
    }

    /// Waits until it fails by itself.
    #[track_caller]
    pub(crate) fn error(self) -> String {
        run(self.1).unwrap().unwrap_err().to_string()
    }
}

#[derive(Clone, Default)]
struct Letters(Arc<Mutex<Vec<(i64, String)>>>);

impl Sink for Letters {
    async fn write(&self, outputs: &[Output]) -> Result<(), Failure> {
        for output in outputs {
            let error = output.headers().find(|(name, _)| *name == b"duly.error").unwrap().1.unwrap();
            self.0.lock().push((output.source().offset(), String::from_utf8_lossy(error).into()));
        }
        Ok(())
    }
}

#[track_caller]
pub(crate) fn assert_has(text: impl ToString, part: &str) {
    assert!(text.to_string().contains(part), "no {part:?} in {:?}", text.to_string());
}
