//! The heap under a mock VM.

mod barrier_model;
mod behaviour;
mod cycles;
mod graphs;
mod large;
mod mock;
mod references;
mod workers;
