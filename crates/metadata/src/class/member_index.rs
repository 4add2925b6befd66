//! Finds one of a class's declared methods or fields by its name and descriptor.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use classfile::Utf8;
use rustc_hash::FxBuildHasher;

/// Up to this many members are searched sooner than a name is hashed.
const FEW: usize = 24;
/// A class has at most this many members of a kind, so no position is this.
const FREE: u16 = u16::MAX;

/// An open-addressed table of positions, which is built at the first search.
#[derive(Default)]
pub struct MemberIndex(OnceLock<Box<[u16]>>);

type Key<'a> = (Utf8<'a>, Utf8<'a>);

fn probes(key: Key, length: usize) -> impl Iterator<Item = usize> + use<> {
    (FxBuildHasher.hash_one(key) as usize % length..length).chain(0..length)
}

impl MemberIndex {
    /// `members` is the same in each call.
    #[inline]
    pub fn find<'a, T>(&self, members: &'a [T], wanted: Key, key_of: impl Fn(&'a T) -> Key<'a>) -> Option<&'a T> {
        if members.len() <= FEW {
            return members.iter().find(|member| key_of(member) == wanted);
        }
        let table = self.0.get_or_init(|| {
            let mut table = vec![FREE; (2 * members.len()).next_power_of_two()];
            for (member, position) in members.iter().zip(0..) {
                let free = probes(key_of(member), table.len()).find(|&slot| table[slot] == FREE);
                table[free.expect("half of the table is free")] = position;
            }
            table.into()
        });
        let positions = probes(wanted, table.len()).map(|slot| table[slot]).take_while(|&position| position != FREE);
        positions.map(|position| &members[usize::from(position)]).find(|member| key_of(member) == wanted)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn each_of_many_members_is_found_with_few_comparisons() {
        let names: Vec<_> = (0..10_000).map(|number| format!("method{number}")).collect();
        let (index, looks, descriptor) = (MemberIndex::default(), Cell::new(0), Utf8::new("()V"));
        let find = |wanted| {
            index.find(&names, wanted, |name| {
                looks.set(looks.get() + 1);
                (Utf8::new(name), descriptor)
            })
        };
        names.iter().for_each(|name| assert_eq!(find((Utf8::new(name), descriptor)), Some(name)));
        assert_eq!(find((Utf8::new("method7"), Utf8::new("()I"))), None);
        assert!(looks.get() < 4 * names.len(), "{}", looks.get());
    }
}
