//! Whether two versions of a method are *equivalent*, as JVMTI defines it: their bytecode is the same but for indexes into
//! the constant pool, and those name equal constants.

use classfile::bytecode::Instruction;
use classfile::{ClassFile, Code, Constant};

use super::Method;

/// Dynamic constants may name each other, even in a cycle. Those that nest deeper than this count as different.
const MOST_NESTING: u32 = 12;

impl Method {
    pub fn is_equivalent_to(&self, other: &Method) -> bool {
        match (self.code(), other.code(), self.holder.file().zip(other.holder.file())) {
            _ if self == other => true,
            (Some(first), Some(second), Some((own, others))) => Files(own, others).have_same_code(first, second),
            (first, second, _) => first.is_none() && second.is_none(),
        }
    }
}

#[derive(Clone, Copy)]
struct Files<'a>(&'a ClassFile<'a>, &'a ClassFile<'a>);

impl Files<'_> {
    fn have_same_code(self, first: &Code, second: &Code) -> bool {
        let sizes = |code: &Code| (code.bytecode.len(), code.max_locals, code.max_stack, code.handlers.len());
        sizes(first) == sizes(second)
            && first.handlers.zip(second.handlers).all(|(first, second)| {
                (first.start, first.end, first.handler) == (second.start, second.end, second.handler)
                    && self.have_same_constant(first.catch_type, second.catch_type, 0)
            })
            && first.instructions().zip(second.instructions()).all(|((at, first), (other_at, second))| {
                let ((first, index), (second, other_index)) = (without_index(first), without_index(second));
                (at, first) == (other_at, second) && self.have_same_constant(index, other_index, 0)
            })
    }

    fn have_same_constant(self, first: u16, second: u16, depth: u32) -> bool {
        use Constant::*;
        let same = |first, second| self.have_same_constant(first, second, depth);
        match (self.0.pool.get(first), self.1.pool.get(second)) {
            (Float(first), Float(second)) => first.to_bits() == second.to_bits(),
            (Double(first), Double(second)) => first.to_bits() == second.to_bits(),
            (Class { name: first }, Class { name: second })
            | (String { text: first }, String { text: second })
            | (MethodType { descriptor: first }, MethodType { descriptor: second }) => same(first, second),
            (NameAndType { name, descriptor }, NameAndType { name: other_name, descriptor: other_descriptor }) => {
                same(name, other_name) && same(descriptor, other_descriptor)
            }
            (
                Member { kind, class, name_and_type },
                Member { kind: other_kind, class: holder, name_and_type: other },
            ) => kind == other_kind && same(class, holder) && same(name_and_type, other),
            (MethodHandle { kind, member }, MethodHandle { kind: other_kind, member: other }) => {
                kind == other_kind && same(member, other)
            }
            (Dynamic { bootstrap, name_and_type }, Dynamic { bootstrap: other_bootstrap, name_and_type: other })
            | (
                InvokeDynamic { bootstrap, name_and_type },
                InvokeDynamic { bootstrap: other_bootstrap, name_and_type: other },
            ) => same(name_and_type, other) && self.have_same_bootstrap(bootstrap, other_bootstrap, depth + 1),
            (first, second) => first == second,
        }
    }

    fn have_same_bootstrap(self, first: u16, second: u16, depth: u32) -> bool {
        let (first, second) =
            (self.0.bootstrap_methods[usize::from(first)], self.1.bootstrap_methods[usize::from(second)]);
        let same = |(first, second)| self.have_same_constant(first, second, depth);
        depth <= MOST_NESTING
            && first.arguments.len() == second.arguments.len()
            && same((first.handle, second.handle))
            && first.arguments.zip(second.arguments).all(same)
    }
}

/// The instruction with zero for its index into the pool, and that index. It is zero if there is none.
fn without_index(mut instruction: Instruction<'_>) -> (Instruction<'_>, u16) {
    use Instruction::*;
    let index = match &mut instruction {
        LoadConstant { index, .. }
        | GetStatic(index)
        | PutStatic(index)
        | GetField(index)
        | PutField(index)
        | Invoke(_, index)
        | New(index)
        | NewReferenceArray(index)
        | NewMultiArray { class: index, .. }
        | CheckCast(index)
        | InstanceOf(index) => std::mem::take(index),
        _ => 0,
    };
    (instruction, index)
}
