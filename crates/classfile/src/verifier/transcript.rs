//! Transcripts: the questions that verifying a class asked of its [`Hierarchy`], in order and with their answers.
//!
//! The verdict depends only on the file's bytes and those answers. So a file that has verified once verifies again if
//! each question gets the same answer, and asking them loads the classes that the verifier would, in the same order.
//! A transcript is meaningful only for the very bytes that it was made from: it names text by its place in their pool.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::{Hierarchy, VerifyError, verify};
use crate::{ClassFile, MemberKind, MemberRef, Utf8};

/// Each entry is one of these, doubled and plus its answer, and then its operands. Classes are numbered as they appear
/// in answers, after the current one.
mod question {
    pub const LOAD: usize = 0;
    pub const NAME: usize = 1;
    pub const IS_INTERFACE: usize = 2;
    pub const IS_SUBCLASS: usize = 3;
    pub const SUPERCLASS: usize = 4;
    pub const IS_PROTECTED_ELSEWHERE: usize = 5;
}

const MEMBER_KINDS: [MemberKind; 3] = [MemberKind::Field, MemberKind::Method, MemberKind::InterfaceMethod];

/// Like [`verify`], and gives the transcript of a class that passes.
pub fn verify_with_transcript<H: Hierarchy>(file: &ClassFile, hierarchy: &H) -> Result<Vec<u8>, VerifyError<H::Error>> {
    let notes = Notes {
        pool: file.pool.bytes(),
        bytes: vec![circumstances(hierarchy)],
        classes: vec![Noted::new(hierarchy.current())],
        subclass_answers: FxHashMap::default(),
    };
    let recorder = Recorder { hierarchy, notes: RefCell::new(notes) };
    verify(file, &recorder)?;
    Ok(recorder.notes.into_inner().bytes)
}

/// Whether the file verifies as it did when the transcript was made. If not, only [`verify`] can tell whether it does.
/// An error is the one that `verify` would have met.
pub fn replay_transcript<H: Hierarchy>(file: &ClassFile, transcript: &[u8], hierarchy: &H) -> Result<bool, H::Error> {
    let Some(rest) = transcript.strip_prefix(&[circumstances(hierarchy)]) else { return Ok(false) };
    let mut replay = Replay { pool: file.pool.bytes(), rest, hierarchy, classes: vec![hierarchy.current()] };
    while !replay.rest.is_empty() {
        if !replay.ask_next().unwrap_or(Ok(false))? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The answers that need no class, as the first byte.
fn circumstances(hierarchy: &impl Hierarchy) -> u8 {
    u8::from(hierarchy.is_hidden()) | u8::from(hierarchy.may_compare_uninitialized()) << 1
}

struct Recorder<'a, H: Hierarchy> {
    hierarchy: &'a H,
    notes: RefCell<Notes<'a, H::Class>>,
}

/// The transcript so far, and what keeps a question from being written twice.
struct Notes<'a, C> {
    pool: &'a [u8],
    bytes: Vec<u8>,
    classes: Vec<Noted<C>>,
    subclass_answers: FxHashMap<[usize; 2], bool>,
}

struct Noted<C> {
    class: C,
    is_named: bool,
    is_interface: Option<bool>,
    superclass: Option<Option<usize>>,
}

impl<C> Noted<C> {
    fn new(class: C) -> Self {
        Self { class, is_named: false, is_interface: None, superclass: None }
    }
}

impl<C> Notes<'_, C> {
    fn add_class(&mut self, class: C) -> usize {
        self.classes.push(Noted::new(class));
        self.classes.len() - 1
    }

    fn write(&mut self, question: usize, answer: bool, operands: &[usize]) {
        self.number(question << 1 | usize::from(answer));
        operands.iter().for_each(|&operand| self.number(operand));
    }

    /// As LEB128.
    fn number(&mut self, mut number: usize) {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    /// The length, and then one more than the place in the pool, or zero and the text itself.
    fn text(&mut self, Utf8(text): Utf8) {
        let place = text.as_ptr().addr().checked_sub(self.pool.as_ptr().addr());
        let place = place.filter(|place| place + text.len() <= self.pool.len());
        self.number(text.len());
        self.number(place.map_or(0, |place| place + 1));
        if place.is_none() {
            self.bytes.extend(text);
        }
    }
}

impl<H: Hierarchy> Hierarchy for Recorder<'_, H> {
    type Class = usize;
    type Error = H::Error;

    fn current(&self) -> usize {
        0
    }

    fn is_hidden(&self) -> bool {
        self.hierarchy.is_hidden()
    }

    fn may_compare_uninitialized(&self) -> bool {
        self.hierarchy.may_compare_uninitialized()
    }

    fn load(&self, name: Utf8) -> Result<usize, H::Error> {
        let class = self.hierarchy.load(name)?;
        let notes = &mut *self.notes.borrow_mut();
        notes.write(question::LOAD, true, &[]);
        notes.text(name);
        Ok(notes.add_class(class))
    }

    fn name(&self, class: usize) -> Utf8<'_> {
        let notes = &mut *self.notes.borrow_mut();
        let name = self.hierarchy.name(notes.classes[class].class);
        if !std::mem::replace(&mut notes.classes[class].is_named, true) {
            notes.write(question::NAME, true, &[class]);
            notes.text(name);
        }
        name
    }

    fn is_interface(&self, class: usize) -> bool {
        let notes = &mut *self.notes.borrow_mut();
        notes.classes[class].is_interface.unwrap_or_else(|| {
            let answer = self.hierarchy.is_interface(notes.classes[class].class);
            notes.write(question::IS_INTERFACE, answer, &[class]);
            *notes.classes[class].is_interface.insert(answer)
        })
    }

    fn is_subclass(&self, class: usize, ancestor: usize) -> bool {
        let notes = &mut *self.notes.borrow_mut();
        notes.subclass_answers.get(&[class, ancestor]).copied().unwrap_or_else(|| {
            let answer = self.hierarchy.is_subclass(notes.classes[class].class, notes.classes[ancestor].class);
            notes.write(question::IS_SUBCLASS, answer, &[class, ancestor]);
            notes.subclass_answers.insert([class, ancestor], answer);
            answer
        })
    }

    fn superclass(&self, class: usize) -> Option<usize> {
        let notes = &mut *self.notes.borrow_mut();
        notes.classes[class].superclass.unwrap_or_else(|| {
            let answer = self.hierarchy.superclass(notes.classes[class].class).map(|found| notes.add_class(found));
            notes.write(question::SUPERCLASS, answer.is_some(), &[class]);
            *notes.classes[class].superclass.insert(answer)
        })
    }

    fn is_protected_elsewhere(&self, class: usize, member: &MemberRef) -> bool {
        let notes = &mut *self.notes.borrow_mut();
        let answer = self.hierarchy.is_protected_elsewhere(notes.classes[class].class, member);
        let kind = MEMBER_KINDS.iter().position(|&kind| kind == member.kind).expect("every kind is listed");
        notes.write(question::IS_PROTECTED_ELSEWHERE, answer, &[class, kind, member.class_index.into()]);
        [member.class, member.name, member.descriptor].into_iter().for_each(|text| notes.text(text));
        answer
    }
}

struct Replay<'a, H: Hierarchy> {
    pool: &'a [u8],
    rest: &'a [u8],
    hierarchy: &'a H,
    classes: Vec<H::Class>,
}

impl<'a, H: Hierarchy> Replay<'a, H> {
    /// Whether the next question gets the answer that it had. `None` if the transcript is malformed.
    fn ask_next(&mut self) -> Option<Result<bool, H::Error>> {
        let (entry, hierarchy) = (self.number()?, self.hierarchy);
        let answer = match entry >> 1 {
            question::LOAD => match hierarchy.load(self.text()?) {
                Ok(class) => self.add_class(Some(class)),
                Err(error) => return Some(Err(error)),
            },
            question::NAME => hierarchy.name(self.class()?) == self.text()?,
            question::IS_INTERFACE => hierarchy.is_interface(self.class()?),
            question::IS_SUBCLASS => hierarchy.is_subclass(self.class()?, self.class()?),
            question::SUPERCLASS => {
                let superclass = hierarchy.superclass(self.class()?);
                self.add_class(superclass)
            }
            question::IS_PROTECTED_ELSEWHERE => hierarchy.is_protected_elsewhere(self.class()?, &self.member()?),
            _ => return None,
        };
        Some(Ok(usize::from(answer) == entry & 1))
    }

    /// Says whether there is one.
    fn add_class(&mut self, class: Option<H::Class>) -> bool {
        self.classes.extend(class);
        class.is_some()
    }

    fn number(&mut self) -> Option<usize> {
        let length = self.rest.iter().position(|&byte| byte < 0x80)? + 1;
        let bytes = self.rest.split_off(..length)?;
        Some(bytes.iter().rev().fold(0, |number, byte| number << 7 | usize::from(byte & 0x7F)))
    }

    fn class(&mut self) -> Option<H::Class> {
        let number = self.number()?;
        self.classes.get(number).copied()
    }

    fn text(&mut self) -> Option<Utf8<'a>> {
        let length = self.number()?;
        let text = match self.number()?.checked_sub(1) {
            Some(place) => self.pool.get(place..)?.get(..length),
            None => self.rest.split_off(..length),
        };
        text.map(Utf8)
    }

    fn member(&mut self) -> Option<MemberRef<'a>> {
        let (kind, class_index) = (*MEMBER_KINDS.get(self.number()?)?, self.number()?.try_into().ok()?);
        Some(MemberRef { kind, class_index, class: self.text()?, name: self.text()?, descriptor: self.text()? })
    }
}
