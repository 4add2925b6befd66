//! `-XX:+DeoptimizeALot`: a thread that keeps stopping the others and deoptimizing their frames.
//!
//! A frame is deoptimized as if its code had been invalidated. But the code mostly stays in use, or else compiled code
//! would hardly run.

use std::time::Duration;

use code::frames::CompiledFrame;
use code::installed;
use mutator::SafeThread;

use crate::config;

/// The time between two interruptions. They catch threads at safepoint polls and in prologues, where a thread's own
/// actions never deoptimize it.
const PERIOD: Duration = Duration::from_millis(1);
/// One interruption in this many also invalidates the running code, so that its callers go through adapters again.
const INTERRUPTIONS_PER_RETIREMENT: u32 = 16;

/// To be called before the first compilation.
pub(crate) fn start() {
    if config().deoptimizes_a_lot {
        std::thread::Builder::new().name("Deoptimizer".into()).spawn(interrupt).expect("a thread for DeoptimizeALot");
    }
}

fn interrupt() {
    let thread = SafeThread::attach();
    for round in (0..INTERRUPTIONS_PER_RETIREMENT).cycle() {
        std::thread::sleep(PERIOD);
        thread.run(|thread| {
            let world = thread.stop_the_world();
            for frame in CompiledFrame::all(&world) {
                if round == 0 {
                    installed::retire(world.thread(), frame.code, format_args!("DeoptimizeALot"));
                }
                frame.patch();
            }
        });
    }
}
