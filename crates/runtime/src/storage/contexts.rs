//! Keeping the profiles of generic code apart, by running it in [copies](Method::copy) for each value class.
//!
//! A call site has a context, and calls the callee's copy for it. The sites of a copy start out with the copy's context, so it
//! is handed down through the library. It begins at a call in the application, which is *tagged* when generic code beneath it
//! meets a flat array. The frames in between switch to their copies at once, as all copies have the same bytecode.
//!
//! A tagged site that meets another class is *polymorphic* from then on. Its own method is switched instead, and its caller tagged.
//! Each step is taken once, so deoptimizing for one cannot repeat itself.

use std::sync::atomic::Ordering::Relaxed;

use abi::code_metadata::DeoptReason;
use code::frames::{Frame, FrameKind};
use code::speculation::Profile;
use code::{EntryWords, installed};
use metadata::Method;
use mutator::Thread;
use smallvec::SmallVec;
use vmdata::site::CallSite;

use super::origins::is_of_application;

const MOST_METHODS: usize = 24;
const MOST_APPLICATION_METHODS: usize = 4;
/// In a method's speculation log, a failure here says that one call of it meets several classes. It is not switched then.
const WHOLE_METHOD: u32 = u32::MAX;

/// [`SelectCopy`](vmdata::RuntimeCall::SelectCopy).
pub(crate) fn select(method: &Method, context: u8) -> &Method {
    let target = method.unbridged();
    let make = || (target.is_generic() && target.may_have_copies()).then(|| make_copy(target, context))?;
    target.copy_if_made(context).or_else(make).unwrap_or(method)
}

fn make_copy(method: &Method, context: u8) -> Option<&Method> {
    method.declared().prepare();
    method.copy(context)
}

/// A method on the stack, with the frame that runs it.
#[derive(Clone, Copy)]
struct Running<'a> {
    method: &'a Method,
    bci: u32,
    frame: FrameKind<'a>,
}

impl Running<'_> {
    fn site(&self) -> Option<&CallSite> {
        self.method.site(self.bci)
    }

    fn has_failed(&self, bci: u32) -> bool {
        Profile::of(self.method.declared()).has_failed(bci, DeoptReason::Layout)
    }

    fn fail(&self, bci: u32) {
        Profile::of(self.method.declared()).add_failure(bci, DeoptReason::Layout);
    }

    /// Its call site has changed, so code that has it inlined is out of date.
    fn recompile(&self, thread: &Thread) {
        if let FrameKind::Compiled(frame) = self.frame {
            installed::retire(thread, frame.code, format_args!("a call in {} has a new context", self.method));
            frame.patch();
        }
    }

    /// A compiled frame is only deoptimized, and switches when the interpreter comes here again.
    fn switch(&self, context: u8) -> bool {
        let Some(copy) = make_copy(self.method, context) else { return false };
        match self.frame {
            FrameKind::Interpreted(frame) => frame.switch_to(copy.prepare()),
            FrameKind::Compiled(frame) if copy != self.method => frame.patch(),
            _ => {}
        }
        true
    }
}

fn running(thread: &Thread) -> SmallVec<[Running<'_>; 8]> {
    let mut all = SmallVec::new();
    for (_, frame) in Frame::walk(thread) {
        match frame {
            FrameKind::Interpreted(it) => all.push(Running { method: it.method(), bci: it.bci(), frame }),
            FrameKind::Compiled(it) => {
                all.extend(it.scopes().map(|scope| Running { method: scope.method, bci: scope.bci.into(), frame }));
            }
            FrameKind::Glue => {}
            FrameKind::CallStub => break,
        }
        if all.len() >= MOST_METHODS {
            break;
        }
    }
    all
}

#[derive(Default)]
pub(crate) struct Entered {
    /// How many methods have been switched, from the innermost on.
    pub methods: usize,
    /// Whether a later call will find its way to the context that this one has not.
    pub has_learned: bool,
}

/// Moves the innermost methods of the thread to a context, and has their caller start there next time.
pub(crate) fn enter(thread: &Thread, context: u8) -> Entered {
    let (stack, mut entered, mut application_methods) = (running(thread), Entered::default(), 0);
    for (depth, at) in stack.iter().enumerate() {
        let inherited = at.method.context();
        if let Some(site) = at.site().filter(|_| depth > 0 && is_of_application(at.method)) {
            let tag = site.context().load(Relaxed);
            if tag == context {
                break;
            }
            if !at.has_failed(at.bci) {
                entered.has_learned = true;
                at.recompile(thread);
                if tag == inherited {
                    site.context().store(context, Relaxed);
                    break;
                }
                at.fail(at.bci);
                for copy in at.method.with_copies() {
                    copy.site::<CallSite>(at.bci).inspect(|site| site.context().store(copy.context(), Relaxed));
                }
            }
            application_methods += 1;
            if at.has_failed(WHOLE_METHOD) || application_methods > MOST_APPLICATION_METHODS {
                break;
            }
            let given = stack.get(depth + 1).and_then(Running::site).map_or(0, |site| site.context().load(Relaxed));
            if ![0, given, context].contains(&inherited) {
                // It has switched before in this very call, and would hand that context on to the next class.
                at.fail(WHOLE_METHOD);
                entered.has_learned |= at.switch(0);
                break;
            }
        }
        let is_new = at.method.copy_if_made(context).is_none();
        if !at.switch(context) {
            break;
        }
        entered.methods += 1;
        entered.has_learned |= is_new;
    }
    entered
}
