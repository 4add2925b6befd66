//! A convention as text: its registers, then its stack from the caller's end down, by offset from the frame pointer.

use std::cmp::Reverse;

use vmdata::EntryKind;
use vmdata::frame::{CALLER_FP, RETURN_ADDRESS};

use crate::frame::{INCOMING_ARGUMENTS, SP_INC};
use crate::{Argument, Location, Plan, Target};

fn row(place: &str, content: &str) -> String {
    format!("{place:>10}: {content}\n")
}

fn register_rows(parts: &[Argument], names: &[String], target: &Target) -> String {
    let in_registers = parts.iter().zip(names).filter(|(part, _)| !matches!(part.location, Location::Stack(_)));
    in_registers.map(|(part, name)| row(&target.name_of(part.location), name)).collect()
}

impl Plan {
    /// `names` are those of the parts that `entry` takes. The frame is drawn as if the entry built it on arrival.
    pub fn table(&self, entry: EntryKind, names: &[String], target: &Target) -> String {
        let convention = self.convention(entry);
        let incoming = |offset: u32| INCOMING_ARGUMENTS + offset as i32;
        let mut stack = vec![
            (incoming(convention.stack_bytes), "the caller's frame".to_owned()),
            (RETURN_ADDRESS, "return address".to_owned()),
            (CALLER_FP, "saved frame pointer".to_owned()),
        ];
        for (part, name) in convention.arguments.iter().zip(names) {
            if let Location::Stack(offset) = part.location {
                stack.push((incoming(offset), name.clone()));
            }
        }
        if entry == EntryKind::Normal && self.extends_stack() {
            let extension = |entry| self.convention(entry).extension;
            for &offset in &self.reserved {
                let owner = self
                    .distinct_entries()
                    .find(|&other| extension(other) == offset + target.pushed_return_address_bytes);
                stack.extend(
                    owner.map(|owner| (incoming(offset), format!("reserved for the return address of {owner:?}"))),
                );
            }
            let choices: Vec<_> =
                self.distinct_entries().map(|it| format!("{:#x} through {it:?}", extension(it))).collect();
            stack.push((SP_INC, format!("sp_inc = {}", choices.join(", "))));
        }
        stack.sort_by_key(|&(offset, _)| Reverse(offset));
        let stack_rows = stack.iter().map(|(offset, content)| {
            row(&format!("fp{}{:#04x}", if *offset < 0 { '-' } else { '+' }, offset.unsigned_abs()), content)
        });
        register_rows(&convention.arguments, names, target) + &stack_rows.collect::<String>()
    }

    /// The same for the parts of the result.
    pub fn result_table(&self, names: &[String], target: &Target) -> String {
        register_rows(&self.result, names, target)
    }
}

#[cfg(test)]
mod tests {
    use classfile::BasicType;
    use vmdata::Part;

    use super::*;
    use crate::x86_64::TARGET;

    /// The example with which Valhalla introduced the receiver-only entry: a receiver `v1` and a parameter `v2` of four
    /// `int` fields each, then five `int`s. It has no value words, and aligns the stack to 8 bytes.
    ///
    /// Valhalla draws offsets from the stack pointer, which is 8 below the frame pointer in the first two tables and 16 in
    /// the third. Its `sp_inc` also counts the 0x18 bytes of that frame.
    #[test]
    fn the_three_conventions_are_those_of_valhalla() {
        let names = [
            "v1.f1 v1.f2 v1.f3 v1.f4 v2.f1 v2.f2 v2.f3 v2.f4 i1 i2 i3 i4 i5",
            "v1 v2.f1 v2.f2 v2.f3 v2.f4 i1 i2 i3 i4 i5",
            "v1 v2 i1 i2 i3 i4 i5",
        ];
        let names = names.map(|list| list.split(' ').map(str::to_owned).collect::<Vec<_>>());
        let part = |name: &String| {
            Part::Plain(if name == "v1" || name == "v2" { BasicType::Reference } else { BasicType::Int })
        };
        let target = Target { stack_alignment: 8, ..TARGET };
        let plan = Plan::of_parts(&names.each_ref().map(|names| names.iter().map(part).collect()), Vec::new(), &target);
        let table = |entry| format!("\n{}", plan.table(entry, &names[entry as usize], &target));

        let all_references = "
       rsi: v1
       rdx: v2
       rcx: i1
        r8: i2
        r9: i3
       rdi: i4
   fp+0x18: the caller's frame
   fp+0x10: i5
   fp+0x08: return address
   fp+0x00: saved frame pointer
";
        let receiver_only = "
       rsi: v1
       rdx: v2.f1
       rcx: v2.f2
        r8: v2.f3
        r9: v2.f4
       rdi: i1
   fp+0x30: the caller's frame
   fp+0x28: i5
   fp+0x20: i4
   fp+0x18: i3
   fp+0x10: i2
   fp+0x08: return address
   fp+0x00: saved frame pointer
";
        let normal = "
       rsi: v1.f1
       rdx: v1.f2
       rcx: v1.f3
        r8: v1.f4
        r9: v2.f1
       rdi: v2.f2
   fp+0x58: the caller's frame
   fp+0x50: i5
   fp+0x48: reserved for the return address of AllReferences
   fp+0x40: i4
   fp+0x38: i3
   fp+0x30: reserved for the return address of ReceiverOnly
   fp+0x28: i2
   fp+0x20: i1
   fp+0x18: v2.f4
   fp+0x10: v2.f3
   fp+0x08: return address
   fp+0x00: saved frame pointer
   fp-0x10: sp_inc = 0x28 through ReceiverOnly, 0x40 through AllReferences, 0x0 through Normal
";
        assert_eq!(table(EntryKind::AllReferences), all_references);
        assert_eq!(table(EntryKind::ReceiverOnly), receiver_only);
        assert_eq!(table(EntryKind::Normal), normal);
    }
}
