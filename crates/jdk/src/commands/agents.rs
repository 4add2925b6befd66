//! The commands `JVMTI.*` and `ManagementAgent.*`.

use mutator::{Thread, arguments, strings};

use super::library::{self, become_java_thread, load_module};
use super::syntax::Type::{Boolean, Int, Text};
use super::syntax::{argument, option};
use super::{Call, Command, Outcome};
use crate::agents;
use crate::options::{Agent, AgentLibrary};

metadata::known_classes! {
    agent = "jdk/internal/agent/Agent" {
        method START = "startRemoteManagementAgent" "(Ljava/lang/String;)V";
        method START_LOCAL = "startLocalManagementAgent" "()V";
        method STOP = "stopRemoteManagementAgent" "()V";
        method STATUS = "getManagementAgentStatus" "()Ljava/lang/String;";
    }
}

pub(super) const COMMANDS: &[Command] = &[
    Command::new("JVMTI.agent_load", "Loads a native agent, or a Java agent from a jar.", load).with(&[
        argument("library path", Text, "The path of the agent's library or jar"),
        argument("agent option", Text, "The text that the agent is given").optional(),
    ]),
    Command::new("JVMTI.data_dump", "Asks the agents to dump their data.", dump_data).impact("High"),
    Command::new("ManagementAgent.start", "Starts the JMX agent for remote clients.", start).local_only().with(&[
        option("config.file", Text, "A file with further properties"),
        option("jmxremote.host", Text, "The address to listen on"),
        option("jmxremote.port", Text, "The port of the RMI registry"),
        option("jmxremote.rmi.port", Text, "The port of the RMI server"),
        option("jmxremote.ssl", Text, "Whether connections use TLS"),
        option("jmxremote.registry.ssl", Text, "Whether the registry uses TLS"),
        option("jmxremote.authenticate", Text, "Whether clients must log in"),
        option("jmxremote.password.file", Text, "The file of roles and passwords"),
        option("jmxremote.login.config", Text, "The JAAS configuration for logging in"),
        option("jmxremote.access.file", Text, "The file of each role's rights"),
        option("jmxremote.ssl.enabled.cipher.suites", Text, "The cipher suites of TLS"),
        option("jmxremote.ssl.enabled.protocols", Text, "The versions of TLS"),
        option("jmxremote.ssl.need.client.auth", Text, "Whether clients need a certificate"),
        option("jmxremote.ssl.config.file", Text, "The file that names the key store"),
        option("jmxremote.autodiscovery", Boolean, "Whether the agent announces itself by JDP"),
        option("jdp.port", Int, "The port of the announcements"),
        option("jdp.address", Text, "Their multicast address"),
        option("jdp.source_addr", Text, "The address that they are sent from"),
        option("jdp.ttl", Int, "Their time to live"),
        option("jdp.pause", Int, "The seconds between them"),
        option("jdp.name", Text, "The name that they give the VM"),
    ]),
    Command::new("ManagementAgent.start_local", "Starts the JMX agent for clients on this machine.", |thread, _| {
        manage(thread, &agent::START_LOCAL, None)
    })
    .local_only(),
    Command::new("ManagementAgent.status", "Prints the state of the JMX agent.", |thread, _| {
        manage(thread, &agent::STATUS, None)
    })
    .local_only(),
    Command::new("ManagementAgent.stop", "Stops the JMX agent for remote clients.", |thread, _| {
        manage(thread, &agent::STOP, None)
    })
    .local_only(),
];

/// The text is what the attach API expects: the agent's return code, or why it did not get to run.
pub fn load_agent(thread: &mut Thread, library: AgentLibrary, options: Option<&str>) -> Outcome {
    become_java_thread(thread)?;
    if library == AgentLibrary::instrument() {
        load_module(thread, "java.instrument")?;
    }
    // The JDK's own agent does not expect null for no options here.
    let loaded = agents::attach(thread, &Agent { library, options: Some(options.unwrap_or_default().into()) });
    Ok(loaded.map_or_else(|reason| reason + "\n", |code| format!("return code: {code}\n")))
}

fn load(thread: &mut Thread, call: &Call) -> Outcome {
    let (path, options) = (call.values.text("library path").unwrap_or_default(), call.values.text("agent option"));
    if !path.ends_with(".jar") {
        return load_agent(thread, AgentLibrary::At(path.into()), options);
    }
    let options = options.map_or_else(|| path.into(), |options| format!("{path}={options}"));
    load_agent(thread, AgentLibrary::instrument(), Some(&options))
}

fn dump_data(thread: &mut Thread, _: &Call) -> Outcome {
    become_java_thread(thread)?;
    agents::request_data_dump(thread);
    Ok(String::new())
}

fn start(thread: &mut Thread, call: &Call) -> Outcome {
    let properties: Vec<_> =
        call.values.given().map(|(name, value)| format!("com.sun.management.{name}={value}")).collect();
    manage(thread, &agent::START, Some(&properties.join(",")))
}

fn manage(thread: &mut Thread, method: &metadata::known::KnownMethod, text: Option<&str>) -> Outcome {
    load_module(thread, "jdk.management.agent")?;
    let answer = match text.map(|text| strings::new(thread, text)).transpose()? {
        Some(text) => library::call(thread, method, arguments![&text])?,
        None => library::call(thread, method, &[])?,
    };
    Ok(answer.map(|text| strings::to_rust(&text) + "\n").unwrap_or_default())
}
