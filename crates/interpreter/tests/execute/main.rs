//! Runs the generated code against a mock runtime, on hand-made classes, methods and sites.

mod adapters;
mod arithmetic;
mod calls;
mod control;
mod heap;
mod mock;
mod runtime;
