//! Puts one method before the verifier, in a class with a fixed constant pool, amid a made-up hierarchy.

use crate::builder::{Builder, words};
use classfile::{ClassFile, Hierarchy, MemberRef, Utf8, VerifyError};
use std::{cell::RefCell, iter::successors};

const OBJECT_NAME: &str = "java/lang/Object";

/// Each class with its superclass. Of their members, `Object.clone` is protected.
const CLASSES: [(&str, &str); 7] = [
    ("Sample", OBJECT_NAME),
    ("Runnable", OBJECT_NAME),
    ("java/lang/Cloneable", OBJECT_NAME),
    ("java/lang/String", OBJECT_NAME),
    ("java/lang/Throwable", OBJECT_NAME),
    ("Failure", "java/lang/Throwable"),
    (OBJECT_NAME, ""),
];

#[derive(Default)]
struct World {
    loaded: RefCell<Vec<String>>,
    /// One answer that differs from the usual ones.
    change: Option<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Change {
    Hidden,
    Absent(&'static str),
    Interface(&'static str),
    /// The class extends `String`.
    Moved(&'static str),
    NothingProtected,
    AllProtected,
}

impl Hierarchy for World {
    type Class = &'static str;
    type Error = String;

    fn current(&self) -> Self::Class {
        "Sample"
    }

    fn is_hidden(&self) -> bool {
        self.change == Some(Change::Hidden)
    }

    fn load(&self, name: Utf8) -> Result<Self::Class, String> {
        self.loaded.borrow_mut().push(name.to_string());
        let mut classes =
            CLASSES.iter().map(|class| class.0).filter(|&class| self.change != Some(Change::Absent(class)));
        classes.find(|&class| name == class).ok_or_else(|| format!("no class {name}"))
    }

    fn name(&self, class: Self::Class) -> Utf8<'_> {
        Utf8::new(class)
    }

    fn is_interface(&self, class: Self::Class) -> bool {
        matches!(class, "Runnable" | "java/lang/Cloneable") != (self.change == Some(Change::Interface(class)))
    }

    fn is_subclass(&self, class: Self::Class, ancestor: Self::Class) -> bool {
        successors(Some(class), |&class| self.superclass(class)).any(|class| class == ancestor)
    }

    fn superclass(&self, class: Self::Class) -> Option<Self::Class> {
        if self.change == Some(Change::Moved(class)) {
            return Some("java/lang/String");
        }
        CLASSES.iter().find(|row| row.0 == class).map(|row| row.1).filter(|name| !name.is_empty())
    }

    fn is_protected_elsewhere(&self, _: Self::Class, member: &MemberRef) -> bool {
        member.name == "clone" && self.change != Some(Change::NothingProtected)
            || self.change == Some(Change::AllProtected)
    }
}

/// In any world, a replay loads what the verifier loads first, and it gives no verdict but the verifier's.
fn check_replays(file: &ClassFile, transcript: &[u8]) {
    let of_classes = CLASSES.iter().flat_map(|&(name, _)| [Change::Absent(name), Change::Interface(name)]);
    let moves = ["Sample", "Failure", "Runnable"].map(Change::Moved);
    let changes = of_classes.chain(moves).chain([Change::Hidden, Change::NothingProtected, Change::AllProtected]);
    for change in changes.map(Some).chain([None]) {
        let [replayed, verified] = [(); 2].map(|()| World { change, ..World::default() });
        let (replay, verdict) =
            (classfile::replay_transcript(file, transcript, &replayed), classfile::verify(file, &verified));
        let [replayed, verified] = [replayed, verified].map(|world| world.loaded.take());
        match replay {
            Ok(true) => assert_eq!((verdict, verified), (Ok(()), replayed), "{change:?}"),
            Ok(false) => assert!(change.is_some() && verified.starts_with(&replayed), "{change:?}"),
            Err(error) => assert_eq!((verdict, verified), (Err(VerifyError::Loading(error)), replayed), "{change:?}"),
        }
    }
}

/// The indexes of the constants. `Sample` has the `int` fields `plain` and `strict`, which is final too.
#[derive(Clone, Copy)]
pub struct Pool {
    pub sample: u8,
    pub object: u8,
    pub string: u8,
    pub failure: u8,
    pub int_matrix: u8,
    pub deepest_array: u8,
    pub integer: u8,
    pub object_init: u8,
    pub sample_init: u8,
    pub string_init: u8,
    pub string_length: u8,
    pub object_clone: u8,
    pub runnable_run: u8,
    pub plain: u8,
    pub strict: u8,
    /// The `NameAndType` constants of the two fields.
    pub plain_name: u8,
    pub strict_name: u8,
}

const FIELD: u8 = 9;
const METHOD: u8 = 10;
const INTERFACE_METHOD: u8 = 11;

fn class_with_pool() -> (Builder, Pool) {
    let mut class = Builder::new((72, 0xFFFF), 0x21);
    class.field(0, "plain", "I", &[]);
    class.field(0x810, "strict", "I", &[]);
    let (sample, object) = (2, 4);
    let (string, runnable) = (class.class("java/lang/String"), class.class("Runnable"));
    let pool = Pool {
        sample: sample as u8,
        object: object as u8,
        string: string as u8,
        failure: class.class("Failure") as u8,
        int_matrix: class.class("[[I") as u8,
        deepest_array: class.class(&format!("{}I", "[".repeat(255))) as u8,
        integer: class.constant(3, &[0; 4]) as u8,
        object_init: class.member_ref(METHOD, object, "<init>", "()V") as u8,
        sample_init: class.member_ref(METHOD, sample, "<init>", "()V") as u8,
        string_init: class.member_ref(METHOD, string, "<init>", "()V") as u8,
        string_length: class.member_ref(METHOD, string, "length", "()I") as u8,
        object_clone: class.member_ref(METHOD, object, "clone", "()Ljava/lang/Object;") as u8,
        runnable_run: class.member_ref(INTERFACE_METHOD, runnable, "run", "()V") as u8,
        plain: class.member_ref(FIELD, sample, "plain", "I") as u8,
        strict: class.member_ref(FIELD, sample, "strict", "I") as u8,
        plain_name: class.name_and_type("plain", "I") as u8,
        strict_name: class.name_and_type("strict", "I") as u8,
    };
    (class, pool)
}

pub fn pool() -> Pool {
    class_with_pool().1
}

/// A method with eight locals and eight stack slots.
#[derive(Default)]
pub struct Subject {
    flags: u16,
    name: &'static str,
    descriptor: String,
    bytecode: Vec<u8>,
    frames: Vec<Vec<u8>>,
    handlers: Vec<[u16; 4]>,
}

pub fn static_method(descriptor: &str, bytecode: &[u8]) -> Subject {
    Subject { flags: 0x08, ..instance_method(descriptor, bytecode) }
}

pub fn instance_method(descriptor: &str, bytecode: &[u8]) -> Subject {
    Subject { name: "run", descriptor: descriptor.to_owned(), bytecode: bytecode.to_vec(), ..Subject::default() }
}

/// A constructor that takes an `int`.
pub fn constructor(parts: &[&[u8]]) -> Subject {
    Subject { name: "<init>", ..instance_method("(I)V", &parts.concat()) }
}

impl Subject {
    /// Adds a row to the `StackMapTable`.
    pub fn frame(mut self, bytes: &[u8]) -> Self {
        self.frames.push(bytes.to_vec());
        self
    }

    pub fn handler(mut self, start: u16, end: u16, handler: u16, catch_type: u8) -> Self {
        self.handlers.push([start, end, handler, catch_type.into()]);
        self
    }

    /// The verdict, and the classes that were loaded for it.
    pub fn verify(&self) -> (Result<(), VerifyError<String>>, Vec<String>) {
        let (mut class, _) = class_with_pool();
        let table = [words(&[self.frames.len() as u16]), self.frames.concat()].concat();
        let table = class.attribute("StackMapTable", &table);
        let code = class.code(&self.bytecode, &self.handlers, &[table]);
        class.method(self.flags, self.name, &self.descriptor, &[code]);
        let (file, world) = (class.parse().unwrap(), World::default());
        let verdict = classfile::verify(&file, &world);
        let transcript = classfile::verify_with_transcript(&file, &World::default());
        assert_eq!(transcript.clone().map(drop), verdict);
        transcript.iter().for_each(|transcript| check_replays(&file, transcript));
        (verdict, world.loaded.take())
    }

    #[track_caller]
    pub fn passes(&self) {
        assert_eq!(self.verify().0, Ok(()));
    }

    #[track_caller]
    pub fn fails(&self, problem: &str) {
        let verdict = self.verify().0;
        assert!(matches!(&verdict, Err(VerifyError::IllTyped(message)) if message.contains(problem)), "{verdict:?}");
    }

    #[track_caller]
    pub fn is_malformed(&self, problem: &str) {
        let verdict = self.verify().0;
        assert!(matches!(&verdict, Err(VerifyError::Malformed(message)) if message.contains(problem)), "{verdict:?}");
    }
}
