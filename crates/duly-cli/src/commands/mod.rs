//! A module per command.

pub(crate) mod completions;
pub(crate) mod demo;
pub(crate) mod dlq;
pub(crate) mod doctor;
pub(crate) mod init;
pub(crate) mod produce;
pub(crate) mod replay;
pub(crate) mod run;
pub(crate) mod seek;
pub(crate) mod status;
pub(crate) mod tail;
pub(crate) mod validate;
