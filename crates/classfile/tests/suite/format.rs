//! The format checks, on class files built here.

use crate::builder::{Builder, OPTIONS, words};
use classfile::bytecode::opcode::*;
use classfile::{ClassFile, FieldFlags, ParseError, ParseOptions, ReferenceMaps};

const PLAIN: (u16, u16) = (72, 0);
const PREVIEW: (u16, u16) = (72, 0xFFFF);

fn sample() -> Builder {
    let mut class = Builder::new(PLAIN, 0x21);
    let (nested, element, stable) = (class.utf8("LNested;"), class.utf8("value"), class.utf8("LStable;"));
    let annotations = [
        &words(&[2, nested, 1, element])[..],
        b"[\0\x02@",
        &words(&[nested, 0]),
        b"e",
        &words(&[nested, element, stable, 0]),
    ];
    let seven = class.constant(3, &7i32.to_be_bytes());
    let attributes = [
        class.attribute("RuntimeVisibleAnnotations", &annotations.concat()),
        class.attribute("ConstantValue", &words(&[seven])),
    ];
    class.field(0x18, "count", "I", &attributes);
    let callee = class.method_ref("run", "(J)V") as u8;
    let lines = [[1, 2, 11], [1, 0, 10]].map(|table| class.attribute("LineNumberTable", &words(&table)));
    let code = class.code(&[LLOAD_0, NOP, INVOKESTATIC, 0, callee, RETURN, ATHROW], &[[0, 5, 6, 4]], &lines);
    class.method(0x09, "run", "(J)V", &[code]);
    let source = class.utf8("Sample.java");
    class.attributes = vec![class.attribute("SourceFile", &words(&[source]))];
    class
}

#[track_caller]
fn assert_malformed(class: &Builder, problem: &str) {
    let result = class.parse().map(drop);
    assert!(matches!(&result, Err(ParseError::ClassFormat(message)) if message.contains(problem)), "{result:?}");
}

#[test]
fn members_and_attributes_are_read() {
    let class = sample().parse().unwrap();
    assert_eq!(class.name, "Sample");
    assert_eq!(class.source_file.unwrap(), "Sample.java");
    assert_eq!(class.fields[0].annotations.types(&class.pool).collect::<Vec<_>>(), ["LNested;", "LStable;"]);
    let code = class.method(0).code.unwrap();
    assert_eq!([0, 1, 2, 5].map(|bci| code.line_number(bci).unwrap()), [10, 10, 11, 11]);
}

#[test]
fn unsupported_versions_name_the_class() {
    for version in [(73, 0), (44, 0), (71, 0xFFFF), (60, 3)] {
        let error = Builder::new(version, 0x21).parse().unwrap_err();
        assert!(matches!(error, ParseError::UnsupportedClassVersion(message) if message.starts_with("Sample ")));
    }
    let bytes = Builder::new(PREVIEW, 0x21).bytes();
    assert!(ClassFile::parse(&bytes, &ParseOptions { preview_enabled: false, ..OPTIONS }).is_err());
    assert!(Builder::new((45, 3), 0x21).parse().is_ok());
}

#[test]
fn only_preview_files_hold_value_classes() {
    for (version, is_value) in [(PLAIN, false), (PREVIEW, true)] {
        let mut class = Builder::new(version, 0x11);
        class.field(0x810, "x", "I", &[]);
        let class = class.parse().unwrap();
        assert_eq!(class.flags.is_value_class(), is_value);
        assert_eq!(class.fields[0].flags.contains(FieldFlags::STRICT_INIT), is_value);
    }
}

#[test]
fn value_class_rules_are_enforced() {
    assert_malformed(&Builder::new(PREVIEW, 0x01), "Illegal class modifiers");
    assert_malformed(&Builder::new(PREVIEW, 0x620), "Illegal class modifiers");
    let mut class = Builder::new(PREVIEW, 0x11);
    class.field(0x10, "x", "I", &[]);
    assert_malformed(&class, "Illegal field modifiers");
    let mut class = Builder::new(PREVIEW, 0x11);
    class.method(0x120, "locked", "()V", &[]);
    assert_malformed(&class, "illegal modifiers");
    let mut class = Builder::new(PREVIEW, 0x11);
    let name = class.utf8("Point");
    class.attributes = vec![class.attribute("LoadableDescriptors", &words(&[1, name]))];
    assert_malformed(&class, "Illegal loadable descriptor");
}

#[test]
fn malformed_members_are_refused() {
    type Damage = fn(&mut Builder);
    let cases: [(Damage, &str); 8] = [
        (|class| class.field(0, "count", "I", &[]), "Duplicate field"),
        (|class| class.field(0, "a.b", "I", &[]), "Illegal field name"),
        (|class| class.field(0, "a", "V", &[]), "illegal signature"),
        (|class| class.method(1, "empty", "()V", &[]), "Absent Code"),
        (|class| class.method(0x100, "wide", &format!("({})V", "I".repeat(255)), &[]), "Too many arguments"),
        (|class| _ = class.method_ref("<clinit>", "()V"), "Bad method name"),
        (|class| _ = class.constant(8, &words(&[2])), "Invalid constant pool index"),
        (|class| class.attributes.push(class.attributes[0].clone()), "Multiple 'SourceFile'"),
    ];
    for (damage, problem) in cases {
        let mut class = sample();
        damage(&mut class);
        assert_malformed(&class, problem);
    }
}

#[test]
fn damaged_files_never_panic() {
    let original = sample().bytes();
    assert!((0..original.len()).all(|length| ClassFile::parse(&original[..length], &OPTIONS).is_err()));
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..100_000 {
        let mut bytes = original.clone();
        for _ in 0..random.usize(1..4) {
            bytes[random.usize(..original.len())] = if random.bool() { random.u8(..) } else { random.u8(..24) };
        }
        let checks = if random.bool() { classfile::Checks::All } else { classfile::Checks::Structure };
        let Ok(class) = ClassFile::parse(&bytes, &ParseOptions { checks, ..OPTIONS }) else { continue };
        accepted += 1;
        class.fields.iter().for_each(|field| field.annotations.types(&class.pool).for_each(drop));
        class.methods().for_each(|method| _ = ReferenceMaps::new(&method, &class.pool));
    }
    assert!((1000..90_000).contains(&accepted), "{accepted}");
}
