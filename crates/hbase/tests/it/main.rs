//! Definitions alone, then a scripted server for faults, then a real HBase.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod definitions;
mod fake;
mod faults;
mod fixture;
mod regions;
mod values;
