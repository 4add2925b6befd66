//! The JMX agent.

use mutator::{Result, Thread};

pub fn start(_: &mut Thread) -> Result<()> {
    Ok(())
}
