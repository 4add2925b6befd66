//! Linking (JVMS 5.4): verification, fixing the shapes of a class's methods, and its vtable.

use code::dependencies;
use easy_ext::ext;
use metadata::constraints::Violation;
use metadata::{Class, ClassState, LinkError, dotted};
use mutator::{Result, Thread, Thrown};

use super::loaders::try_loading;
use super::{Loading, keep_spare, verify};
use crate::events::Event;
use crate::exceptions::{INCOMPATIBLE_CLASS_CHANGE_ERROR, LINKAGE_ERROR, Throwing};
use crate::{config, events};

/// Linking a class.
#[ext(Linking)]
pub impl Class {
    #[inline]
    fn link(&self, thread: &mut Thread) -> Result<()> {
        if self.state() == ClassState::Loaded { link_now(thread, self) } else { Ok(()) }
    }
}

fn link_now(thread: &mut Thread, class: &Class) -> Result<()> {
    thread.check_stack()?;
    keep_spare(thread, class)?;
    class.superclass().iter().chain(class.interfaces()).try_for_each(|supertype| supertype.link(thread))?;
    if config().verify && (!class.loader().is_boot() || config().verify_boot_classes) {
        verify(thread, class)?;
    }
    class.fix_signature_values(&mut |user, name| try_loading(thread, user.loader(), name))?;
    if !class.is_interface() {
        class.link_methods().map_err(|error| match error {
            LinkError::OverridesFinal(method) => thread
                .throw(&INCOMPATIBLE_CLASS_CHANGE_ERROR, format_args!("class {class} overrides final method {method}")),
            LinkError::Constraint(violation, method) => constraint_error(thread, violation, method),
        })?;
    }
    dependencies::class_linked(thread, class);
    if class.mark_linked() {
        events::announce(thread, Event::ClassLinked { class });
    }
    Ok(())
}

/// For a loader constraint (JVMS 5.3.4) that the type of `member` violates.
pub(super) fn constraint_error(thread: &mut Thread, violation: Violation, member: &dyn std::fmt::Display) -> Thrown {
    let Violation { classes: [user, holder], name } = violation;
    let message = format!(
        "loader constraint violation: when linking {member}, the class loader {} of {user} and the class loader {} of \
         {holder} have different Class objects for the type {} used in the signature",
        user.loader().describe(thread),
        holder.loader().describe(thread),
        dotted(name),
    );
    thread.throw(&LINKAGE_ERROR, message)
}
