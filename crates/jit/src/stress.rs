//! `-XX:+DeoptimizeALot`: a thread that keeps stopping the others and deoptimizing their frames.
//!
//! A frame is deoptimized as one of invalid code is, but its code stays in use, or else compiled code would hardly run.

use std::time::Duration;

use code::frames::CompiledFrame;
use code::installed;
use mutator::SafeThread;

use crate::config;

/// Between two interruptions, which find threads at polls and prologues as nothing that they do themselves can.
const PERIOD: Duration = Duration::from_millis(1);
/// One in so many also takes the code away from the running methods, so that their callers go through adapters again.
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
