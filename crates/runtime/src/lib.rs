//! Classes, linking, threads, monitors, frames and exceptions.
