//! The functions about an environment itself: its phase, version, storage and memory, and disposing of it.

use std::sync::atomic::Ordering::Relaxed;

use runtime::debugging;

use super::convert::{self, Out, in_vm, plain_functions, text_to_agent};
use super::error::{self, Error, Outcome};
use super::event_modes;
use super::tool::{Can, Phase, Tool};
use crate::library::jdk;

plain_functions!(
    #[jvmti(46, ANY)]
    fn allocate(_tool: &Tool, size: i64, result: Out<*mut u8>) -> Outcome {
        result.set(convert::allocate(size.try_into().map_err(|_| Error::IllegalArgument)?)?)
    }

    #[jvmti(47, ANY)]
    fn deallocate(_tool: &Tool, memory: usize) -> Outcome {
        // SAFETY: the memory came from this interface.
        unsafe { os::c_heap::free(std::ptr::with_exposed_provenance_mut(memory)) };
        Ok(())
    }

    #[jvmti(88, ANY)]
    fn get_version_number(_tool: &Tool, result: Out<i32>) -> Outcome {
        result.set(0x3000_0000 | i32::from(jdk().home.release) << 16)
    }

    #[jvmti(133, ANY)]
    fn get_phase(tool: &Tool, result: Out<i32>) -> Outcome {
        result.set(match tool.phase() {
            Phase::OnLoad => 1,
            Phase::Primordial | Phase::EarlyStart => 2,
            Phase::Start => 6,
            Phase::Live => 4,
            Phase::Dead => 8,
        })
    }

    #[jvmti(128, ANY)]
    fn get_error_name(_tool: &Tool, code: i32, result: Out<*mut u8>) -> Outcome {
        result.set(text_to_agent(error::name(code).ok_or(Error::IllegalArgument)?.as_bytes())?)
    }

    /// A location is a bytecode index.
    #[jvmti(129, ANY)]
    fn get_location_format(_tool: &Tool, result: Out<i32>) -> Outcome {
        result.set(1)
    }

    #[jvmti(147, ANY)]
    fn get_environment_storage(tool: &Tool, result: Out<usize>) -> Outcome {
        result.set(tool.storage.load(Relaxed))
    }

    #[jvmti(148, ANY)]
    fn set_environment_storage(tool: &Tool, data: usize) -> Outcome {
        tool.storage.store(data, Relaxed);
        Ok(())
    }

    /// There are no extensions.
    #[jvmti(124, LOAD_OR_LIVE)]
    fn get_extension_functions(_tool: &Tool, count: Out<i32>, result: Out<*mut u8>) -> Outcome {
        result.set_list(&count, [])
    }

    #[jvmti(125, LOAD_OR_LIVE)]
    fn get_extension_events(_tool: &Tool, count: Out<i32>, result: Out<*mut u8>) -> Outcome {
        result.set_list(&count, [])
    }

    #[jvmti(126, LOAD_OR_LIVE)]
    fn set_extension_event_callback(_tool: &Tool) -> Outcome {
        Err(Error::IllegalArgument)
    }

    #[jvmti(127, ANY)]
    fn dispose_environment(tool: &Tool) -> Outcome {
        tool.is_disposed.store(true, Relaxed);
        tool.enabled.store(0, Relaxed);
        Tool::with_all(|all| {
            all.retain(|other| other.address() != tool.address());
            Tool::publish_native_prefixes(all);
        });
        if tool.phase() == Phase::Live {
            // Without a thread the runtime goes on making events, which find no agent.
            _ = in_vm(|thread| {
                tool.tags.lock().clear();
                if tool.can(Can::BREAKPOINT_EVENTS) {
                    debugging::clear_breakpoints(thread);
                }
                for (capability, of_writes) in
                    [(Can::FIELD_ACCESS_EVENTS, false), (Can::FIELD_MODIFICATION_EVENTS, true)]
                {
                    tool.can(capability).then(|| debugging::clear_watches(thread, of_writes));
                }
                event_modes::reconsider_all(thread);
                Ok(())
            });
        }
        Ok(())
    }
);
