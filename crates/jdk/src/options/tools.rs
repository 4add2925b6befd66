//! The settings for agents, attaching, management and the flight recorder.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::Options;

pub struct ToolSettings {
    pub agents: Vec<Agent>,
    pub loads_agents_late: bool,
    pub allows_attaching: bool,
    pub listens_from_start: bool,
    pub keeps_counters: bool,
    pub shares_counters: bool,
    pub starts_management_agent: bool,
    /// The parameters of each `-XX:StartFlightRecording`.
    pub recordings: Vec<Vec<u8>>,
    /// Those of each `-XX:FlightRecorderOptions`.
    pub recorder_options: Vec<Vec<u8>>,
}

impl Default for ToolSettings {
    fn default() -> Self {
        Self {
            agents: Vec::new(),
            loads_agents_late: true,
            allows_attaching: true,
            listens_from_start: false,
            keeps_counters: true,
            shares_counters: true,
            starts_management_agent: false,
            recordings: Vec::new(),
            recorder_options: Vec::new(),
        }
    }
}

pub struct Agent {
    pub library: AgentLibrary,
    pub options: Option<Vec<u8>>,
}

#[derive(PartialEq)]
pub enum AgentLibrary {
    /// Without `lib` and `.so`.
    Named(OsString),
    At(PathBuf),
}

impl AgentLibrary {
    /// The JDK's library that runs Java agents.
    pub fn instrument() -> Self {
        Self::Named("instrument".into())
    }
}

fn split(text: &[u8], separator: u8) -> (&OsStr, Option<Vec<u8>>) {
    let mut parts = text.splitn(2, |&byte| byte == separator);
    (OsStr::from_bytes(parts.next().unwrap_or_default()), parts.next().map(<[u8]>::to_vec))
}

impl Agent {
    pub(super) fn java(text: &[u8]) -> Self {
        Self { library: AgentLibrary::instrument(), options: Some(text.to_vec()) }
    }

    pub(super) fn named(text: &[u8], separator: u8) -> Self {
        let (name, options) = split(text, separator);
        Self { library: AgentLibrary::Named(name.into()), options }
    }

    pub(super) fn at(text: &[u8]) -> Self {
        let (path, options) = split(text, b'=');
        Self { library: AgentLibrary::At(path.into()), options }
    }
}

impl Options {
    pub(super) fn add_agent(&mut self, agent: Agent) -> Result<(), String> {
        if agent.library == AgentLibrary::Named(OsString::new()) || agent.library == AgentLibrary::At(PathBuf::new()) {
            return Err("Missing the name of an agent".into());
        }
        self.tools.agents.push(agent);
        Ok(())
    }

    /// Adds the modules that the tools need to the root modules.
    pub(super) fn settle_tools(&mut self) {
        self.tools.starts_management_agent |=
            self.properties.iter().any(|(name, _)| name.starts_with(b"com.sun.management"));
        let tools = &self.tools;
        let modules = [
            ("java.instrument", tools.agents.iter().any(|agent| agent.library == AgentLibrary::instrument())),
            ("jdk.management.agent", tools.starts_management_agent),
            ("jdk.jfr", !tools.recordings.is_empty()),
        ];
        for (module, _) in modules.into_iter().filter(|&(_, is_needed)| is_needed) {
            self.add_numbered_property("jdk.module.addmods", module.as_bytes());
        }
    }
}
