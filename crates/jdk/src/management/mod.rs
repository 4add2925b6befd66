//! The VM's side of `java.lang.management`, apart from its native methods, which are builtins: the beans that the VM
//! makes, their notifications, and the start of the JMX agent.

mod agent;
pub mod beans;
pub mod notifications;

pub use agent::start;
