//! Reads the release build's machine code. It builds only the `heap` crate, as a library of its own, to be quick.

#![cfg(target_arch = "x86_64")]

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

const LONGEST_INSTRUCTION: usize = 15;

fn exported(name: &CStr) -> u64 {
    let arguments = ["rustc", "--quiet", "--release", "--package", "heap", "--crate-type", "cdylib", "--target-dir"];
    xtask::run(xtask::cargo().args(arguments).arg(xtask::target_dir())).unwrap();
    let path =
        CString::new(xtask::target_dir().join("release/libheap.so").into_os_string().into_encoded_bytes()).unwrap();
    // SAFETY: loading the library runs none of the VM.
    let address = unsafe { libc::dlsym(libc::dlopen(path.as_ptr(), libc::RTLD_LAZY), name.as_ptr()) };
    assert!(!address.is_null(), "{path:?} does not export {name:?}");
    address.expose_provenance() as u64
}

/// Adds the instructions on all paths from `address` to a return.
fn follow(address: u64, found: &mut BTreeMap<u64, Instruction>) {
    let start = std::ptr::with_exposed_provenance(address as usize);
    // SAFETY: control flow leads only to mapped code, and more of the library follows it.
    let bytes = unsafe { std::slice::from_raw_parts(start, LONGEST_INSTRUCTION) };
    let instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
    let (next, target) = (instruction.next_ip(), instruction.near_branch_target());
    let successors = match instruction.flow_control() {
        FlowControl::Return => vec![],
        FlowControl::Next => vec![next],
        FlowControl::UnconditionalBranch => vec![target],
        FlowControl::ConditionalBranch => vec![next, target],
        _ => panic!("{instruction} may hide loads"),
    };
    found.insert(address, instruction);
    successors.into_iter().for_each(|successor| follow(successor, found));
}

#[test]
fn decoding_a_class_loads_one_word_beside_the_header() {
    let mut code = BTreeMap::new();
    follow(exported(c"flatwhite_class_of"), &mut code);
    let listing: String = code.values().map(|instruction| format!("{instruction}\n")).collect();
    let touches_memory =
        |it: &&Instruction| it.mnemonic() != Mnemonic::Lea && it.op_kinds().any(|kind| kind == OpKind::Memory);
    let (of_header, others): (Vec<&Instruction>, _) =
        code.values().filter(touches_memory).partition(|it| it.memory_base() == Register::RDI);
    // Three modes, so two places: the mark, and the class after it.
    assert!(of_header.iter().any(|it| it.memory_displacement64() < 8), "{listing}");
    assert!(of_header.iter().any(|it| it.memory_displacement64() == 8), "{listing}");
    assert!(
        matches!(others[..], [word] if word.is_ip_rel_memory_operand() && word.memory_size().size() == 8),
        "{listing}"
    );
}
