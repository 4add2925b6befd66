//! Typed access from Rust to a method's [sites](vmdata::site). The opcode of an instruction decides the type of its
//! site.

use std::sync::atomic::Ordering::Relaxed;

use classfile::bytecode::opcode;
use vmdata::LowAddress;
use vmdata::site::{
    self, BranchSite, CallKind, CallSite, ConstantSite, ElementSite, FieldSite, NewSite, TypeCheckSite, TypeProfile,
};

use super::{Dead, Method};

/// A kind of site.
///
/// # Safety
/// The type is made of atomics only, for which any bits are valid, and is no larger than [`site::LARGEST_SITE`].
pub unsafe trait Site {
    /// Whether an instruction with this opcode has such a site.
    fn suits(opcode: u8) -> bool;
}

macro_rules! sites {
    ($($site:ty: $opcodes:pat,)*) => {$(
        // SAFETY: `vmdata::site` defines and sizes them so.
        unsafe impl Site for $site {
            #[inline]
            fn suits(opcode: u8) -> bool {
                matches!(opcode, $opcodes)
            }
        }
    )*};
}

sites! {
    // A switch has its counts at the bytes of its operands.
    BranchSite: 0..,
    CallSite: opcode::INVOKEVIRTUAL..=opcode::INVOKEDYNAMIC,
    ConstantSite: opcode::LDC..=opcode::LDC2_W,
    ElementSite: opcode::AALOAD | opcode::AASTORE,
    FieldSite: opcode::GETSTATIC..=opcode::PUTFIELD,
    NewSite: opcode::NEW..=opcode::ANEWARRAY | opcode::MULTIANEWARRAY,
    TypeCheckSite: opcode::CHECKCAST | opcode::INSTANCEOF,
}

impl Method {
    /// The site at `bci`, if the method has been called and has an instruction there with such a site.
    #[inline]
    pub fn site<T: Site>(&self, bci: u32) -> Option<&T> {
        let (body, rest) = (self.body()?, self.code()?.bytecode.get(bci as usize..)?);
        let fits = size_of::<T>() <= rest.len() * site::BYTES_PER_BYTECODE && T::suits(rest[0]);
        let address = body.site_bias.wrapping_add(site::BYTES_PER_BYTECODE.wrapping_mul(body.bytecode + bci as usize));
        // SAFETY: that is inside the method's site table, and aligned, and any bits are a valid site.
        fits.then(|| unsafe { &*std::ptr::with_exposed_provenance(address) })
    }

    /// Removes some classes of arrays from the method's profiles. `is_stale` is also told if the site has seen references.
    pub fn forget_layouts(&self, is_stale: impl Fn(LowAddress, bool) -> bool) {
        let instructions = self.body().and_then(|_| self.code()).into_iter().flat_map(|code| code.instructions());
        for ElementSite { classes } in instructions.filter_map(|(bci, _)| self.site(bci)) {
            let has_references = classes[0].load(Relaxed) & ElementSite::FLAGS != 0;
            for row in classes {
                if is_stale(LowAddress(row.load(Relaxed) & !ElementSite::FLAGS), has_references) {
                    row.fetch_and(ElementSite::FLAGS, Relaxed);
                }
            }
        }
    }

    /// Removes unloaded classes from the method's profiles, which hold classes weakly.
    pub(super) fn forget_unloaded_in_profiles(&self, dead: &Dead) {
        let Some(code) = self.body().and_then(|_| self.code()) else { return };
        self.forget_layouts(|class, _| dead.has_class_at(class));
        for (bci, _) in code.instructions() {
            let Some(profile) = self.type_profile(bci) else { continue };
            for (seen, count) in profile.classes.iter().zip(&profile.counts) {
                // The count moves to `others`. If it were dropped, code would speculate that no other class occurs, and
                // fail on the next loader's.
                if dead.has_class_at(LowAddress(seen.load(Relaxed))) {
                    seen.store(0, Relaxed);
                    profile.others.store(profile.others.load(Relaxed).saturating_add(count.swap(0, Relaxed)), Relaxed);
                }
            }
        }
    }

    fn type_profile(&self, bci: u32) -> Option<&TypeProfile> {
        let is_profiled =
            |site: &&CallSite| [CallKind::Virtual as u8, CallKind::Interface as u8].contains(&site.kind.load(Relaxed));
        let of_call = self.site(bci).filter(is_profiled).map(|site| &site.profile);
        of_call.or_else(|| Some(&self.site::<TypeCheckSite>(bci)?.profile))
    }
}
