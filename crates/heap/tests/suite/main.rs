//! The heap under a mock VM.

mod behaviour;
mod graphs;
mod mock;
mod references;
mod workers;
