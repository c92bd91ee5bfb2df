//! What becomes of records that fail. Most of it runs on `duly::testing`, with the clock paused.

mod batches;
mod crashes;
mod dead_letters;
mod kafka;
mod kinds;
mod nesting;
mod outages;
mod pacing;
mod script;
