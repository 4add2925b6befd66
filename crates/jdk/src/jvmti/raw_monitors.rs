//! Raw monitors, which any thread can use in any phase, attached or not.
//!
//! A thread that is suspended while it waits for one does not get it, and an interrupt ends `RawMonitorWait`.

use std::collections::VecDeque;
use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use locks::{Condvar, Mutex, MutexGuard, rank};
use mutator::thread::Peer;
use mutator::{SafeThread, Thread};

use super::convert::{FromAgent, Out, plain_functions};
use super::error::{Error, Outcome, require};

/// Tells a monitor from other memory, and from one that has just been destroyed.
const MAGIC: u64 = u64::from_be_bytes(*b"RawMonit");

#[repr(C)]
struct RawMonitor {
    magic: u64,
    state: Mutex<rank::RawMonitor, State>,
    released: Condvar,
    notified: Condvar,
}

#[derive(Default)]
struct State {
    /// Zero, or what [`this_thread`] is for the owner.
    owner: usize,
    holds: usize,
    waiters: VecDeque<Arc<Waiter>>,
}

struct Waiter {
    is_notified: AtomicBool,
    peer: Option<Peer>,
}

fn this_thread() -> usize {
    thread_local!(static MARKER: u8 = const { 0 });
    MARKER.with(|marker| std::ptr::from_ref(marker).addr())
}

/// The calling thread, if it is in native code. In a callback that runs inside the VM it can be neither suspended nor
/// interrupted.
fn in_native() -> Option<SafeThread> {
    SafeThread::current().filter(|safe| !safe.is_running())
}

impl FromAgent for &RawMonitor {
    type Raw = usize;

    unsafe fn from_agent(_: Option<&Thread>, raw: usize) -> Outcome<Self> {
        // SAFETY: the caller's promise.
        let monitor = unsafe { std::ptr::with_exposed_provenance::<RawMonitor>(raw).as_ref() };
        monitor.filter(|monitor| monitor.magic == MAGIC).ok_or(Error::InvalidMonitor)
    }
}

impl RawMonitor {
    fn enter(&self, holds: usize) {
        let (own, mut may_be_suspended) = (this_thread(), true);
        loop {
            let mut state = self.state.lock();
            self.released.wait_while(&mut state, |state| state.owner != 0 && state.owner != own);
            let Some(safe) =
                in_native().filter(|safe| may_be_suspended && state.owner != own && safe.is_suspension_requested())
            else {
                (state.owner, state.holds) = (own, state.holds + holds);
                return;
            };
            // This thread may have been the one that was woken for the monitor.
            self.released.notify_one();
            drop(state);
            may_be_suspended = !safe.run(|thread| thread.is_suspension_requested());
        }
    }

    fn owned(&self) -> Outcome<MutexGuard<'_, State>> {
        Some(self.state.lock()).filter(|state| state.owner == this_thread()).ok_or(Error::NotMonitorOwner)
    }

    fn release(&self, state: &mut State) -> usize {
        state.owner = 0;
        self.released.notify_one();
        std::mem::take(&mut state.holds)
    }

    fn wait(&self, deadline: Option<Instant>) -> Outcome {
        drop(self.owned()?);
        let waiter = Arc::new(Waiter { is_notified: false.into(), peer: in_native().map(|safe| safe.peer()) });
        let mut state = self.state.lock();
        state.waiters.push_back(waiter.clone());
        let (holds, is_waiting) = (self.release(&mut state), || !waiter.is_notified.load(SeqCst));
        let is_interrupted = if let Some(safe) = in_native() {
            drop(state);
            safe.run(|thread| {
                while is_waiting() && !thread.is_interrupted() && deadline.is_none_or(|it| Instant::now() < it) {
                    thread.await_wakeup(deadline);
                }
                is_waiting() && thread.take_interrupt()
            })
        } else {
            self.notified.wait_while_until(&mut state, |_| is_waiting(), deadline);
            drop(state);
            false
        };
        self.state.lock().waiters.retain(|other| !Arc::ptr_eq(other, &waiter));
        self.enter(holds);
        require(!is_interrupted, Error::Interrupt)
    }

    fn notify(&self, most: usize) -> Outcome {
        let mut state = self.owned()?;
        let count = most.min(state.waiters.len());
        for waiter in state.waiters.drain(..count) {
            waiter.is_notified.store(true, SeqCst);
            waiter.peer.inspect(|peer| peer.wake());
        }
        self.notified.notify_all();
        Ok(())
    }
}

plain_functions!(
    #[jvmti(31, ANY)]
    fn create_raw_monitor(_tool: &Tool, _name: &'static CStr, result: Out<usize>) -> Outcome {
        let monitor =
            RawMonitor { magic: MAGIC, state: Mutex::default(), released: Condvar::new(), notified: Condvar::new() };
        result.set(Box::into_raw(Box::new(monitor)).expose_provenance())
    }

    #[jvmti(32, LOAD_OR_LIVE)]
    fn destroy_raw_monitor(_tool: &Tool, address: usize) -> Outcome {
        // SAFETY: the agent keeps to the function's contract.
        let state = unsafe { <&RawMonitor>::from_agent(None, address) }?.state.lock();
        require([0, this_thread()].contains(&state.owner) && state.waiters.is_empty(), Error::NotMonitorOwner)?;
        drop(state);
        let monitor = std::ptr::with_exposed_provenance_mut::<RawMonitor>(address);
        // SAFETY: it was made as a box, and nobody uses it any more.
        unsafe {
            (&raw mut (*monitor).magic).write_volatile(0);
            drop(Box::from_raw(monitor));
        }
        Ok(())
    }

    #[jvmti(33, ANY)]
    fn raw_monitor_enter(_tool: &Tool, monitor: &'static RawMonitor) -> Outcome {
        monitor.enter(1);
        Ok(())
    }

    #[jvmti(34, ANY)]
    fn raw_monitor_exit(_tool: &Tool, monitor: &'static RawMonitor) -> Outcome {
        let mut state = monitor.owned()?;
        state.holds -= 1;
        if state.holds == 0 {
            monitor.release(&mut state);
        }
        Ok(())
    }

    #[jvmti(35, ANY)]
    fn raw_monitor_wait(_tool: &Tool, monitor: &'static RawMonitor, millis: i64) -> Outcome {
        monitor.wait((millis > 0).then(|| Instant::now().checked_add(Duration::from_millis(millis as u64))).flatten())
    }

    #[jvmti(36, ANY)]
    fn raw_monitor_notify(_tool: &Tool, monitor: &'static RawMonitor) -> Outcome {
        monitor.notify(1)
    }

    #[jvmti(37, ANY)]
    fn raw_monitor_notify_all(_tool: &Tool, monitor: &'static RawMonitor) -> Outcome {
        monitor.notify(usize::MAX)
    }
);
