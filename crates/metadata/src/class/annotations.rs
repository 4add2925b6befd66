//! The annotations that the VM acts on. They have an effect only in the JDK's own classes, with three exceptions:
//! `@NullRestricted` has one everywhere under preview, and options decide on `@Contended` and `@ReservedStackAccess`.

use classfile::ConstantPool;

use crate::config;
use crate::config::Honoured;

pub(super) const CONTENDED: &[u8] = b"Ljdk/internal/vm/annotation/Contended;";

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Annotations: u16 {
        const CALLER_SENSITIVE = 1 << 0;
        const HIDDEN = 1 << 1;
        const COMPILED_LAMBDA_FORM = 1 << 2;
        const FORCE_INLINE = 1 << 3;
        const DONT_INLINE = 1 << 4;
        const CHANGES_CURRENT_THREAD = 1 << 5;
        const SCOPED = 1 << 6;
        const STABLE = 1 << 7;
        const TRUST_FINAL_FIELDS = 1 << 8;
        const INTRINSIC_CANDIDATE = 1 << 9;
        const NULL_RESTRICTED = 1 << 10;
        const RESERVED_STACK_ACCESS = 1 << 11;
        const CONTENDED = 1 << 12;
    }
}

impl Annotations {
    pub fn read<'a>(annotations: &classfile::Annotations<'a>, pool: &ConstantPool<'a>, trusted: bool) -> Self {
        if annotations.visible.is_none() {
            return Self::empty();
        }
        let config = config();
        let counts = |honoured| honoured == Honoured::Everywhere || trusted && honoured == Honoured::InJdk;
        let mut honoured = if trusted { Self::all() } else { Self::empty() };
        honoured.set(Self::NULL_RESTRICTED, trusted || config.preview);
        honoured.set(Self::RESERVED_STACK_ACCESS, counts(config.reserved_stack_access));
        honoured.set(Self::CONTENDED, counts(config.contended));
        if honoured.is_empty() {
            return honoured;
        }
        let recognise = |descriptor: classfile::Utf8| match descriptor.as_bytes() {
            b"Ljdk/internal/reflect/CallerSensitive;" => Self::CALLER_SENSITIVE,
            b"Ljdk/internal/vm/annotation/Hidden;" => Self::HIDDEN,
            b"Ljava/lang/invoke/LambdaForm$Compiled;" => Self::COMPILED_LAMBDA_FORM,
            b"Ljdk/internal/vm/annotation/ForceInline;" => Self::FORCE_INLINE,
            b"Ljdk/internal/vm/annotation/DontInline;" => Self::DONT_INLINE,
            b"Ljdk/internal/vm/annotation/ChangesCurrentThread;" => Self::CHANGES_CURRENT_THREAD,
            b"Ljdk/internal/misc/ScopedMemoryAccess$Scoped;" => Self::SCOPED,
            b"Ljdk/internal/vm/annotation/Stable;" => Self::STABLE,
            b"Ljdk/internal/vm/annotation/TrustFinalFields;" => Self::TRUST_FINAL_FIELDS,
            b"Ljdk/internal/vm/annotation/IntrinsicCandidate;" => Self::INTRINSIC_CANDIDATE,
            b"Ljdk/internal/vm/annotation/NullRestricted;" => Self::NULL_RESTRICTED,
            b"Ljdk/internal/vm/annotation/ReservedStackAccess;" => Self::RESERVED_STACK_ACCESS,
            CONTENDED => Self::CONTENDED,
            _ => Self::empty(),
        };
        annotations.types(pool).map(recognise).collect::<Self>() & honoured
    }
}
