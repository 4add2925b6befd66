//! Which of the numbers that the compiler reads from constant objects may be saved as part of the code.
//!
//! A `static final` field can hold anything that the program has come by: a key, a seed, a setting. So of a program's
//! objects only booleans are saved, which say no more than a branch's profile, and the sizes of its tables. The library adds
//! the offsets, counts and masks of its own structures.

use classfile::BasicType;
use classfile::bytecode::Instruction;
use metadata::{Class, Field, Method, Provenance, model};
use mutator::Object;

use crate::constants::mirrored_class;

const LARGEST_SMALL_NUMBER: u64 = 1024;

/// Whose objects describe code: classes, enums, method handles, field updaters and the like.
const STRUCTURAL_PACKAGES: [&str; 4] = ["java/lang", "java/util/concurrent/atomic", "jdk/internal", "sun/invoke"];

pub(super) enum Privacy {
    Public,
    Private,
    /// Private, and so common that only the hottest code has it built in.
    Dispensable,
}

/// The private numbers that the compiler does without. Code that has any other is not saved.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Withheld {
    Nothing,
    Dispensable,
    All,
}

/// Whether a number is small or round.
pub(super) fn is_plain(ty: BasicType, bits: i64) -> bool {
    let whole = |number: f64| Some(number as i64).filter(|_| number.fract() == 0.0);
    let number = match ty {
        BasicType::Float => whole(f32::from_bits(bits as u32).into()),
        BasicType::Double => whole(f64::from_bits(bits as u64)),
        _ => Some(bits),
    };
    number
        .map(i64::unsigned_abs)
        .is_some_and(|size| size <= LARGEST_SMALL_NUMBER || size.is_power_of_two() || (size + 1).is_power_of_two())
}

/// Any other method may have the program's input for its constants.
pub(super) fn is_from_file(method: &Method) -> bool {
    method.holder().source().is_some_and(|file| file.provenance == Provenance::File)
}

/// Whether the numbers that stand in the bytecode itself are all plain.
pub(super) fn has_plain_operands(method: &Method) -> bool {
    let is_plain = |number: i32| is_plain(BasicType::Int, number.into());
    method.code().iter().flat_map(|code| code.instructions()).all(|(_, instruction)| match instruction {
        Instruction::IntConstant(number) => is_plain(number),
        Instruction::Increment { delta, .. } => is_plain(delta.into()),
        Instruction::Switch(switch) => switch.cases().all(|(key, _)| is_plain(key)),
        _ => true,
    })
}

pub(super) fn of(object: &Object, offset: u32, ty: BasicType, number: i64) -> Privacy {
    let is_plain = is_plain(ty, number);
    let statics = mirrored_class(object).into_iter().flat_map(Class::fields).filter(|field| field.flags.is_static());
    let field = statics.chain(object.class().instance_fields()).find(|field| field.offset == offset);
    let is_length = object.element_type().is_some() && offset == model().array_length_offset();
    match field.filter(|field| field.holder().loader().is_boot()) {
        _ if ty == BasicType::Boolean || is_length && is_plain => Privacy::Public,
        Some(field) if field.name() == "hash" || field.name() == "threadLocalHashCode" => Privacy::Dispensable,
        Some(field) if is_plain && is_structural(field) => Privacy::Public,
        _ => Privacy::Private,
    }
}

fn is_structural(field: &Field) -> bool {
    // Those of boxes and of bound method handles.
    let is_payload = field.name() == "value" || field.name().starts_with("arg");
    let describes_code = STRUCTURAL_PACKAGES.iter().any(|package| field.holder().name().starts_with(package));
    field.flags.is_static() || describes_code && !is_payload
}
