//! A transactional producer, replaced whenever the end of a transaction was slow or unclear.
//!
//! librdkafka resends requests silently and reuses its epoch, so a stray EndTxn could end the *next*
//! transaction (KAFKA-17754), and a stray TxnOffsetCommit could put old offsets into it. A new
//! producer's epoch fences both, and settles what was left open.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use duly_kafka::{ErrorKind, Properties};

use crate::error::unblock;
use crate::producer::ProducerBuilder;
use crate::sink::{Context, Transaction};
use crate::{Classify, Error, Failure, Kind, Producer};

/// How long a transaction may outlast the interval between commits. With the interval, that is how
/// long a dead member delays readers, until the broker next looks.
const GRACE: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const ABORT_TIMEOUT: Duration = Duration::from_secs(1);
/// librdkafka resends offsets after a fixed half second.
const OFFSETS_RESEND_AFTER: Duration = Duration::from_millis(400);

pub(super) struct Session {
    properties: Properties,
    id: String,
    /// No resend can have happened in an ending that took less.
    resend_after: Duration,
    producer: Option<Producer>,
    open: bool,
}

impl Session {
    /// A session whose transactions stay open for about `interval`.
    pub(super) async fn open(
        mut properties: Properties,
        context: &Context,
        interval: Duration,
    ) -> Result<Self, Error> {
        // Only then does the client wait for offsets that an earlier owner is still committing.
        if context
            .properties
            .get("isolation.level")
            .is_some_and(|l| !l.eq_ignore_ascii_case("read_committed"))
        {
            return Err(Error::config(
                "exactly-once into Kafka needs isolation.level=read_committed, or a new owner could repeat \
                 the last transaction; remove the property",
            ));
        }
        let millis = |name| properties.get(name).and_then(|ms| ms.parse().ok()).map(Duration::from_millis);
        let timeout = millis("transaction.timeout.ms").unwrap_or(interval.saturating_add(GRACE));
        if timeout <= interval {
            return Err(Error::config(format!(
                "transactions would time out after {timeout:?}, before their commit every {interval:?}; commit \
                 more often, or remove transaction.timeout.ms"
            )));
        }
        let backoff = millis("retry.backoff.ms").unwrap_or(Duration::from_millis(100));
        let resend_after =
            backoff.min(millis("retry.backoff.max.ms").unwrap_or(Duration::from_secs(1))) * 4 / 5;
        properties.set_default("transaction.timeout.ms", timeout.as_millis().to_string());
        properties.set("delivery.timeout.ms", timeout.as_millis().to_string());
        // After librdkafka has gone back to the bootstrap brokers, it sends offsets to the coordinator that it
        // has just retired, and waits for ever. A new producer starts from those brokers anyway.
        properties.set("metadata.recovery.strategy", "none");
        // The group fences former owners, so the id only has to be this process's own. A static member
        // keeps its id, and so ends its own open transaction as it restarts.
        let random = || format!("{:016x}", RandomState::new().hash_one(()));
        let id = format!(
            "duly-{}-{}",
            context.group(),
            properties.get("group.instance.id").map_or_else(random, String::from)
        );
        let mut session = Self { properties, id, resend_after, producer: None, open: false };
        session.settle().await.map_err(|failure| Error::new(failure.to_string()))?;
        Ok(session)
    }

    /// Makes sure of a producer, and with that of every earlier transaction's end.
    pub(super) async fn settle(&mut self) -> Result<Producer, Failure> {
        if let Some(producer) = &self.producer {
            return Ok(producer.clone());
        }
        let producer = ProducerBuilder(self.properties.clone()).open(Some(&self.id)).await.unavailable()?;
        call(&producer, |client| client.init_transactions(CALL_TIMEOUT)).await.map_err(|failure| {
            let fix = match failure.kind() {
                Kind::Fatal => "allow writing with the transactional ids that start with duly-",
                _ => "check the brokers' transaction.state.log.replication.factor and transaction.max.timeout.ms",
            };
            failure.restated(format!("cannot start transactions as {}: {failure}; {fix}", self.id))
        })?;
        self.open = false;
        Ok(self.producer.insert(producer).clone())
    }

    /// The producer, with a transaction open.
    pub(super) async fn begin(&mut self) -> Result<Producer, Failure> {
        let producer = self.settle().await?;
        if !self.open {
            producer.client().begin().unavailable()?;
            self.open = true;
        }
        Ok(producer)
    }

    pub(super) async fn commit(&mut self, commit: &Transaction) -> Result<(), Failure> {
        let membership = commit.membership.clone().ok_or("this member has been put out of its group")?;
        let (producer, offsets) = (self.begin().await?, commit.offsets.clone());
        let resend_after = self.resend_after;
        let may_have_resent = call(&producer, move |client| {
            let start = Instant::now();
            client.send_offsets(&offsets, &membership, CALL_TIMEOUT)?;
            let sent = Instant::now();
            client.commit(CALL_TIMEOUT)?;
            Ok(sent - start >= OFFSETS_RESEND_AFTER || sent.elapsed() >= resend_after)
        })
        .await?;
        self.open = false;
        self.producer.take_if(|_| may_have_resent);
        Ok(())
    }

    pub(super) async fn abort(&mut self) {
        if let Some(producer) = self.producer.take().filter(|_| self.open)
            && let Err(failure) = call(&producer, |client| client.abort(ABORT_TIMEOUT)).await
        {
            tracing::debug!("the abort failed, so the next producer ends the transaction: {failure}");
        }
    }
}

async fn call<T: Send + 'static>(
    producer: &Producer,
    call: impl FnOnce(&duly_kafka::Producer) -> Result<T, duly_kafka::Error> + Send + 'static,
) -> Result<T, Failure> {
    let producer = producer.clone();
    // librdkafka leaves its timeouts to the thread that has the request, so they can fail to fire.
    let answer = tokio::time::timeout(CALL_TIMEOUT * 4, unblock(move || Ok(call(producer.client())))).await;
    answer.map_err(|_| Failure::unavailable("the Kafka client did not answer"))?.fatal()?.map_err(|error| {
        let kind = if error.kind() == ErrorKind::Denied { Kind::Fatal } else { Kind::Unavailable };
        Failure::from(error).with_kind(kind)
    })
}
