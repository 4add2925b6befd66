//! Traces the object graph with mark bits of its own.
//!
//! Memory is bounded whatever the graph's form: objects that overflow the mark stack wait in a second bitmap. Each bitmap
//! takes at most a 64th of the heap that is in use.

use heap::RawObject;
use layout::OBJECT_ALIGNMENT;
use mutator::{SlotAccess, heap};

use super::{HeapObject, HeapWalk};

const MOST_PENDING: usize = 1 << 16;
const PAGE_WORDS: usize = 512;
const WORD_BYTES: usize = u64::BITS as usize * OBJECT_ALIGNMENT;
/// The bytes of the heap that one page of a bitmap covers.
const PAGE_BYTES: usize = PAGE_WORDS * WORD_BYTES;

/// A set of objects on the heap.
pub struct Marks<'w, 'a> {
    walk: &'w HeapWalk<'a>,
    marked: Bitmap,
    pending: Vec<usize>,
    overflow: Bitmap,
    /// The pages of `overflow` that have bits.
    overflowed: Vec<usize>,
}

impl<'w, 'a> Marks<'w, 'a> {
    pub fn new(walk: &'w HeapWalk<'a>) -> Self {
        Self { walk, marked: Bitmap::new(), pending: Vec::new(), overflow: Bitmap::new(), overflowed: Vec::new() }
    }

    /// False for a flat value.
    pub fn contains(&self, object: HeapObject) -> bool {
        !object.is_flat() && self.marked.contains(object.address())
    }

    /// Marks one object, and says whether it is new. A flat value has only one holder, so it always is.
    pub fn insert(&mut self, object: HeapObject) -> bool {
        object.is_flat() || self.marked.insert(object.address())
    }

    /// Marks and visits all that `start` reaches through unmarked objects. An object reaches what it refers to, the mirror
    /// of its class, and what it [keeps](HeapWalk::kept_by).
    ///
    /// # Panics
    /// If `start` is flat.
    pub fn trace(&mut self, start: HeapObject<'a>, visit: &mut impl FnMut(HeapObject<'a>)) {
        assert!(!start.is_flat());
        let walk = self.walk;
        self.reach(start.address());
        // SAFETY: only objects are pending.
        while let Some(object) = self.next().and_then(|address| unsafe { walk.at_address(address) }) {
            visit(object);
            object.for_each_reference(|RawObject(address)| self.reach(address));
            let mirror = walk.at(object.class().mirror_slot().raw(walk.world.thread()));
            mirror.into_iter().chain(walk.kept_by(object)).for_each(|other| self.reach(other.address()));
        }
    }

    /// The marked objects, by rising address.
    pub fn iter(&self) -> impl Iterator<Item = HeapObject<'a>> {
        let pages = self.marked.pages.iter().enumerate().filter_map(|(index, page)| Some((index, page.as_deref()?)));
        let addresses = pages.flat_map(|(index, page)| addresses(self.marked.start + index * PAGE_BYTES, page));
        // SAFETY: only objects are marked.
        addresses.filter_map(|address| unsafe { self.walk.at_address(address) })
    }

    #[inline]
    fn reach(&mut self, address: usize) {
        if !self.marked.insert(address) {
        } else if self.pending.len() < MOST_PENDING {
            self.pending.push(address);
        } else {
            let page = self.overflow.place(address).0;
            self.overflowed.extend(self.overflow.page(page).is_none().then_some(page));
            self.overflow.insert(address);
        }
    }

    fn next(&mut self) -> Option<usize> {
        self.pending.pop().or_else(|| {
            let index = self.overflowed.pop()?;
            let page = self.overflow.pages[index].take()?;
            self.pending.extend(addresses(self.overflow.start + index * PAGE_BYTES, &page));
            self.pending.pop()
        })
    }
}

type Page = [u64; PAGE_WORDS];

/// A bit for each aligned address of the heap, in pages that are made on demand.
struct Bitmap {
    start: usize,
    pages: Vec<Option<Box<Page>>>,
}

impl Bitmap {
    fn new() -> Self {
        Self { start: heap().reserved().start, pages: Vec::new() }
    }

    /// The page, the word and the bit.
    #[inline]
    fn place(&self, address: usize) -> (usize, usize, u64) {
        let offset = address - self.start;
        (offset / PAGE_BYTES, offset % PAGE_BYTES / WORD_BYTES, 1 << (offset % WORD_BYTES / OBJECT_ALIGNMENT))
    }

    fn page(&self, index: usize) -> Option<&Page> {
        self.pages.get(index)?.as_deref()
    }

    fn contains(&self, address: usize) -> bool {
        let (page, word, bit) = self.place(address);
        self.page(page).is_some_and(|page| page[word] & bit != 0)
    }

    /// Says whether the bit was clear.
    #[inline]
    fn insert(&mut self, address: usize) -> bool {
        let (page, word, bit) = self.place(address);
        if page >= self.pages.len() {
            self.pages.resize_with(page + 1, || None);
        }
        let word = &mut self.pages[page].get_or_insert_with(|| Box::new([0; PAGE_WORDS]))[word];
        std::mem::replace(word, *word | bit) & bit == 0
    }
}

fn addresses(start: usize, page: &Page) -> impl Iterator<Item = usize> {
    page.iter().enumerate().flat_map(move |(index, &(mut bits))| {
        std::iter::from_fn(move || {
            let address = start + index * WORD_BYTES + bits.trailing_zeros() as usize * OBJECT_ALIGNMENT;
            bits &= bits.checked_sub(1)?;
            Some(address)
        })
    })
}
