//! `-XX:+PrintCompilation` and `-XX:+PrintValueEntries`, which listen to the events of compiled code.

use metadata::Method;
use mutator::Thread;
use os::outln;
use runtime::events;
use runtime::events::{Event, EventKind, Listener};

use crate::{config, entry_tables};

struct Listing;

pub(crate) fn listen() {
    if config().print_compilation || config().print_value_entries {
        events::listen(&Listing);
    }
}

impl Listener for Listing {
    fn kinds(&self) -> &[EventKind] {
        &[EventKind::MethodCompiled, EventKind::CodeRetired]
    }

    fn hear(&self, _: &Thread, event: Event) {
        match event {
            Event::MethodCompiled { code, number, tier, is_saved, time } => {
                let origin = if is_saved { ", saved" } else { "" };
                log(
                    code.method(),
                    code.osr_entry,
                    format_args!("#{number}: tier {tier}, {} bytes in {time:.2?}{origin}", code.size),
                );
                if config().print_value_entries {
                    entry_tables::print(code);
                }
            }
            Event::CodeRetired { code, cause } => {
                log(code.method(), code.osr_entry, format_args!("made not entrant: {cause}"))
            }
            _ => {}
        }
    }
}

pub(crate) fn describe(method: &Method, osr_entry: Option<u32>) -> String {
    let at = osr_entry.map(|bci| format!(" @ {bci}")).unwrap_or_default();
    format!("{}::{}{at}", method.holder(), method.name())
}

pub(crate) fn log(method: &Method, osr_entry: Option<u32>, event: std::fmt::Arguments) {
    if config().print_compilation {
        outln!("{:7} {} {event}", runtime::started().elapsed().as_millis(), describe(method, osr_entry));
    }
}
