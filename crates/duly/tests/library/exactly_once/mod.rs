//! Exactly once, together with every other feature.

mod compiler;
mod custom;
mod features;
mod refused;
mod scene;
mod timeouts;
