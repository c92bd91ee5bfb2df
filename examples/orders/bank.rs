//! Stands in for a payment provider that takes an idempotency key.

use std::collections::HashMap;
use std::io;
use std::str::FromStr;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) struct Card;

impl FromStr for Card {
    type Err = &'static str;

    fn from_str(number: &str) -> Result<Self, Self::Err> {
        let valid = number.len() == 16 && number.bytes().all(|byte| byte.is_ascii_digit());
        valid.then_some(Self).ok_or("a card's number has 16 digits")
    }
}

#[derive(Clone, Default)]
pub(crate) struct Bank(Arc<Mutex<Ledger>>);

#[derive(Default)]
struct Ledger {
    charges: HashMap<String, u64>,
    calls: u64,
}

impl Bank {
    /// Every third call charges the card and then loses the reply, as a network can.
    pub(crate) async fn charge(&self, key: &str, _: Card, cents: u64) -> io::Result<()> {
        let mut ledger = self.0.lock();
        ledger.charges.entry(key.into()).or_insert(cents);
        ledger.calls += 1;
        if ledger.calls.is_multiple_of(3) { Err(io::ErrorKind::TimedOut.into()) } else { Ok(()) }
    }

    pub(crate) fn total(&self) -> u64 {
        self.0.lock().charges.values().sum()
    }
}
