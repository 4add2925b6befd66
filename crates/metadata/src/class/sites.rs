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
        self.positions().filter_map(|(bci, _)| self.site(bci)).for_each(|site| forget_layouts(site, &is_stale));
    }

    /// Removes unloaded classes from the method's profiles, which hold classes weakly. A pause does this for every
    /// method that has run.
    pub(super) fn forget_unloaded_in_profiles(&self, dead: &Dead) {
        let is_dead = |class: LowAddress| class.0 != 0 && dead.has_class_at(class);
        for (bci, opcode) in self.positions() {
            if ElementSite::suits(opcode) {
                self.site(bci).inspect(|site| forget_layouts(site, |class, _| is_dead(class)));
            } else if (CallSite::suits(opcode) || TypeCheckSite::suits(opcode))
                && let Some(profile) = self.type_profile(bci)
            {
                forget_types(profile, is_dead);
            }
        }
    }

    /// The bci and opcode of each instruction, if the method has been called.
    fn positions(&self) -> impl Iterator<Item = (u32, u8)> {
        self.body().and_then(|_| self.code()).into_iter().flat_map(|code| code.opcodes())
    }

    /// That of a virtual or interface call, or of a type check.
    pub fn type_profile(&self, bci: u32) -> Option<&TypeProfile> {
        let is_profiled =
            |site: &&CallSite| [CallKind::Virtual as u8, CallKind::Interface as u8].contains(&site.kind.load(Relaxed));
        let of_call = self.site(bci).filter(is_profiled).map(|site| &site.profile);
        of_call.or_else(|| Some(&self.site::<TypeCheckSite>(bci)?.profile))
    }
}

fn forget_layouts(ElementSite { classes }: &ElementSite, is_stale: impl Fn(LowAddress, bool) -> bool) {
    let has_references = classes[0].load(Relaxed) & ElementSite::FLAGS != 0;
    for row in classes {
        if is_stale(LowAddress(row.load(Relaxed) & !ElementSite::FLAGS), has_references) {
            row.fetch_and(ElementSite::FLAGS, Relaxed);
        }
    }
}

fn forget_types(profile: &TypeProfile, is_dead: impl Fn(LowAddress) -> bool) {
    for (seen, count) in profile.classes.iter().zip(&profile.counts) {
        // The count moves to `others`. If it were dropped, code would speculate that no other class occurs, and fail on
        // the next loader's.
        if is_dead(LowAddress(seen.load(Relaxed))) {
            seen.store(0, Relaxed);
            profile.others.store(profile.others.load(Relaxed).saturating_add(count.swap(0, Relaxed)), Relaxed);
        }
    }
}
