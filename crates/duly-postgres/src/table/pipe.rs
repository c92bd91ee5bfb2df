//! Sends a step's statements in order without waiting for each, so the server works while we encode.

use std::pin::Pin;

use bytes::{Bytes, BytesMut};
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, SinkExt, TryStreamExt};
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{CopyInSink, Error};

use crate::connect::Connection;
use crate::session::KEEP;

const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const COPY_TRAILER: &[u8] = b"\xff\xff";

/// A `COPY` and other statements are never in flight together.
pub(super) struct Pipe<'a> {
    connection: &'a mut Connection,
    copy: Option<(String, Pin<Box<CopyInSink<Bytes>>>)>,
    sent: FuturesOrdered<BoxFuture<'static, Result<(), Error>>>,
}

impl<'a> Pipe<'a> {
    pub(super) fn new(connection: &'a mut Connection) -> Self {
        Self { connection, copy: None, sent: FuturesOrdered::new() }
    }

    pub(super) fn is_copying(&self, sql: &str) -> bool {
        self.copy.as_ref().is_some_and(|(open, _)| open == sql)
    }

    /// Adds rows to the `COPY` that is open, or to a new one.
    pub(super) async fn copy(&mut self, sql: String, tuples: Vec<u8>) -> Result<(), Error> {
        if !self.is_copying(&sql) {
            self.end_copy().await?;
            self.drain().await?;
            let statement = self.connection.prepare(&sql).await?;
            let mut sink = Box::pin(self.connection.client.copy_in(&statement).await?);
            sink.feed(Bytes::from_static(COPY_HEADER)).await?;
            self.copy = Some((sql, sink));
        }
        match &mut self.copy {
            Some((_, sink)) => sink.feed(tuples.into()).await,
            None => Ok(()),
        }
    }

    pub(super) async fn execute(&mut self, sql: &str, arrays: Vec<Vec<u8>>) -> Result<(), Error> {
        self.end_copy().await?;
        // An answer that nobody reads may hold up the one that we wait for.
        if self.connection.prepared(sql).is_none() {
            self.drain().await?;
        }
        let (statement, client) = (self.connection.prepare(sql).await?, self.connection.client.clone());
        self.send(
            async move { client.execute_raw(&statement, arrays.into_iter().map(Encoded)).await.map(drop) },
        );
        Ok(())
    }

    /// Keeps the step, unless a statement failed. The first failure is the one returned.
    pub(super) async fn finish(mut self) -> Result<(), Error> {
        self.end_copy().await?;
        let client = self.connection.client.clone();
        self.send(async move { client.batch_execute(KEEP).await });
        self.drain().await
    }

    /// The client queues a request when it is first polled.
    fn send(&mut self, request: impl Future<Output = Result<(), Error>> + Send + 'static) {
        let mut request = request.boxed();
        match (&mut request).now_or_never() {
            Some(result) => self.sent.push_back(std::future::ready(result).boxed()),
            None => self.sent.push_back(request),
        }
    }

    async fn drain(&mut self) -> Result<(), Error> {
        while self.sent.try_next().await?.is_some() {}
        Ok(())
    }

    async fn end_copy(&mut self) -> Result<(), Error> {
        let Some((_, mut sink)) = self.copy.take() else { return Ok(()) };
        sink.feed(Bytes::from_static(COPY_TRAILER)).await?;
        sink.as_mut().finish().await.map(drop)
    }
}

/// A parameter that is in its binary form already.
#[derive(Debug)]
struct Encoded(Vec<u8>);

impl ToSql for Encoded {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, duly::BoxError> {
        out.extend_from_slice(&self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
