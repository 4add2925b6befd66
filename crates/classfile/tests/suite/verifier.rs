//! The rules of the verifier, each with code that breaks it and, where the line is fine, code that just keeps to it.

use crate::subject::{constructor, instance_method, pool, static_method};
use classfile::VerifyError;
use classfile::bytecode::opcode::*;

// Frame types. A plain number below 64 is a frame like the one before, at that distance.
const ONE_ITEM: u8 = 64;
const EARLY_LARVAL: u8 = 246;
const CHOP_ONE: u8 = 250;
const APPEND_ONE: u8 = 252;
const FULL: u8 = 255;

// Verification types.
const TOP: u8 = 0;
const INT: u8 = 1;
const FLOAT: u8 = 2;
const UNINITIALIZED_THIS: u8 = 6;
const CLASS: u8 = 7;
const UNINITIALIZED: u8 = 8;

const BAD_OPERAND: &str = "Bad type on operand stack";
const BAD_LOCAL: &str = "Bad local variable type";

#[test]
fn a_refusal_gives_the_place_and_the_reason() {
    let expected = "Bad type on operand stack
Exception Details:
  Location:
    Sample.run(F)V @1: ineg
  Reason:
    Type float (current frame, stack[0]) is not assignable to integer
";
    let verdict = static_method("(F)V", &[FLOAD_0, INEG, RETURN]).verify().0;
    assert_eq!(verdict, Err(VerifyError::IllTyped(expected.to_owned())));
}

#[test]
fn code_must_decode_and_end() {
    static_method("()V", &[NOP]).fails("falls through code end");
    static_method("()V", &[0xEE]).fails("Bad instruction");
    static_method("()V", &[SIPUSH, 0]).fails("Bad instruction");
    static_method("()V", &[WIDE, NOP, 0, 0, RETURN]).fails("Bad instruction");
    static_method("()V", &[JSR, 0, 3, RETURN]).fails("Bad instruction");
    static_method("()V", &[RETURN, RETURN]).fails("Expecting a stack map frame");
    static_method("()V", &[RETURN, RETURN]).frame(&[1]).passes();
}

#[test]
fn locals_keep_their_types() {
    static_method("(I)V", &[ALOAD_0, RETURN]).fails(BAD_LOCAL);
    static_method("(LA;)V", &[IINC, 0, 1, RETURN]).fails(BAD_LOCAL);
    static_method("()V", &[ILOAD_0, RETURN]).fails(BAD_LOCAL);
    static_method("(J)V", &[ILOAD_1, RETURN]).fails(BAD_LOCAL);
    static_method("(J)V", &[ICONST_0, ISTORE_1, LLOAD_0, RETURN]).fails(BAD_LOCAL);
    static_method("(IJ)V", &[LCONST_0, LSTORE_0, LLOAD_1, RETURN]).fails(BAD_LOCAL);
    static_method("()V", &[ILOAD, 8, RETURN]).fails("Illegal local variable number");
    static_method("()V", &[LCONST_0, LSTORE, 7, RETURN]).fails("Local variable table overflow");
    static_method("()V", &[LCONST_0, LSTORE, 6, RETURN]).passes();
}

#[test]
fn the_stack_keeps_its_bounds_and_its_wide_values() {
    static_method("()V", &[POP, RETURN]).fails("Operand stack underflow");
    static_method("()V", &[LCONST_0, DUP2, DUP2, DUP2, ICONST_0, RETURN]).fails("Operand stack overflow");
    for splitter in [POP, DUP, SWAP, DUP_X1, DUP_X2] {
        static_method("()V", &[ICONST_0, ICONST_0, LCONST_0, splitter, RETURN]).fails(BAD_OPERAND);
    }
    for splitter in [POP2, DUP2, SWAP, DUP_X1, DUP2_X1, DUP2_X2] {
        static_method("()V", &[ICONST_0, LCONST_0, ICONST_0, splitter, RETURN]).fails(BAD_OPERAND);
    }
    static_method("()J", &[LCONST_0, ICONST_0, DUP_X2, POP, LRETURN]).passes();
    static_method("()D", &[DCONST_0, LCONST_0, DUP2_X2, POP2, DRETURN]).passes();
    static_method("()V", &[DCONST_0, LNEG, RETURN]).fails(BAD_OPERAND);
    static_method("()V", &[LCONST_0, LCONST_0, LSHL, RETURN]).fails(BAD_OPERAND);
}

#[test]
fn returns_match_the_descriptor() {
    static_method("()I", &[RETURN]).fails("Method expects a return value");
    static_method("()V", &[ICONST_0, IRETURN]).fails("Method does not expect a return value");
    static_method("()F", &[ICONST_0, IRETURN]).fails("Bad return type");
    static_method("()Z", &[ICONST_5, IRETURN]).passes();
}

#[test]
fn references_convert_upwards_and_to_interfaces() {
    let conversion = |from: &str, to: &str| static_method(&format!("({from}){to}"), &[ALOAD_0, ARETURN]);
    let (object, throwable) = ("Ljava/lang/Object;", "Ljava/lang/Throwable;");
    let legal = [
        ("LFailure;", throwable),
        (object, "LRunnable;"),
        ("[LFailure;", "[Ljava/lang/Throwable;"),
        ("[[I", "[Ljava/lang/Object;"),
        ("[I", "Ljava/lang/Cloneable;"),
    ];
    legal.iter().for_each(|(from, to)| conversion(from, to).passes());
    let illegal =
        [(throwable, "LFailure;"), ("[I", "[Ljava/lang/Object;"), ("[B", "[Z"), ("[I", "LRunnable;"), (object, "[I")];
    illegal.iter().for_each(|(from, to)| conversion(from, to).fails("Bad return type"));
    static_method("(Ljava/lang/String;)V", &[ALOAD_0, ATHROW]).fails(BAD_OPERAND);
}

#[test]
fn classes_are_loaded_only_to_compare_them() {
    let verify = |descriptor| static_method(descriptor, &[ALOAD_0, ARETURN]).verify();
    assert_eq!(verify("(LAbsent;)LAbsent;"), (Ok(()), vec![]));
    assert_eq!(verify("(LAbsent;)Ljava/lang/Object;"), (Ok(()), vec![]));
    assert_eq!(verify("(LAbsent;)LRunnable;"), (Ok(()), vec!["Runnable".to_owned()]));
    assert_eq!(verify("(LAbsent;)LFailure;").0, Err(VerifyError::Loading("no class Absent".to_owned())));
}

#[test]
fn arrays_keep_their_kinds() {
    let pool = pool();
    static_method("([I)V", &[ALOAD_0, ICONST_0, BALOAD, RETURN]).fails("in baload");
    static_method("([Z)V", &[ALOAD_0, ICONST_0, BALOAD, RETURN]).passes();
    static_method("([I)V", &[ALOAD_0, ICONST_0, AALOAD, RETURN]).fails("in aaload");
    static_method("([[I)V", &[ALOAD_0, ICONST_0, IALOAD, RETURN]).fails("in iaload");
    static_method("([[I)[I", &[ALOAD_0, ICONST_0, AALOAD, ARETURN]).passes();
    static_method("([J)V", &[ALOAD_0, ICONST_0, ICONST_0, LASTORE, RETURN]).fails(BAD_OPERAND);
    static_method("(LA;)V", &[ALOAD_0, ARRAYLENGTH, RETURN]).fails("in arraylength");
    static_method("()V", &[ICONST_0, ANEWARRAY, 0, pool.deepest_array, RETURN]).fails("more than 255 dimensions");
    for (dimensions, class, problem) in [
        (0, pool.int_matrix, "Illegal dimension"),
        (3, pool.int_matrix, "Illegal dimension"),
        (1, pool.string, "Illegal constant"),
    ] {
        static_method("()V", &[ICONST_0, DUP, DUP, MULTIANEWARRAY, 0, class, dimensions, RETURN]).fails(problem);
    }
}

#[test]
fn constants_are_of_the_kind_that_an_instruction_needs() {
    let pool = pool();
    let misfits = [
        &[LDC, pool.plain][..],
        &[LDC2_W, 0, pool.integer],
        &[GETSTATIC, 0, pool.string_length],
        &[INVOKESTATIC, 0, pool.plain],
        &[INVOKEVIRTUAL, 0, pool.runnable_run],
        &[INVOKEINTERFACE, 0, pool.string_length, 1, 0],
        &[INVOKEDYNAMIC, 0, pool.string_length, 0, 0],
        &[NEW, 0, pool.integer],
    ];
    for misfit in misfits {
        static_method("()V", &[misfit, &[RETURN]].concat()).fails("Illegal type at constant pool entry");
    }
    static_method("()V", &[LDC_W, 9, 9, RETURN]).fails("Illegal constant pool index");
    static_method("()V", &[NEW, 0, pool.int_matrix, RETURN]).fails("Illegal new instruction");
}

#[test]
fn members_need_the_right_receiver() {
    let pool = pool();
    instance_method("()V", &[ALOAD_0, INVOKEVIRTUAL, 0, pool.string_length, RETURN]).fails(BAD_OPERAND);
    instance_method("()V", &[ALOAD_0, INVOKESPECIAL, 0, pool.string_length, RETURN]).fails("Bad invokespecial");
    instance_method("()V", &[ALOAD_0, INVOKESPECIAL, 0, pool.runnable_run, RETURN]).fails("direct superinterface");
    instance_method("()V", &[ALOAD_0, INVOKEVIRTUAL, 0, pool.object_init, RETURN]).fails("internal method");
    instance_method("()V", &[ALOAD_0, INVOKEINTERFACE, 0, pool.runnable_run, 1, 0, RETURN]).passes();
    instance_method("()V", &[ALOAD_0, INVOKEINTERFACE, 0, pool.runnable_run, 2, 0, RETURN]).fails("args count");
    instance_method("()V", &[ALOAD_0, INVOKEINTERFACE, 0, pool.runnable_run, 1, 1, RETURN]).fails("must be zero");
    static_method("(LFailure;)V", &[ALOAD_0, GETFIELD, 0, pool.plain, RETURN]).fails(BAD_OPERAND);
    static_method("(LFailure;)V", &[ALOAD_0, ICONST_0, PUTFIELD, 0, pool.plain, RETURN]).fails("in putfield");
    instance_method("()V", &[ALOAD_0, FCONST_0, PUTFIELD, 0, pool.plain, RETURN]).fails(BAD_OPERAND);
}

#[test]
fn protected_members_are_for_the_own_kind() {
    let clone = |of| static_method(&format!("({of})V"), &[ALOAD_0, INVOKEVIRTUAL, 0, pool().object_clone, RETURN]);
    clone("LSample;").passes();
    clone("[I").passes();
    clone("LFailure;").fails("Bad access to protected data");
    clone("Ljava/lang/Object;").fails("Bad access to protected data");
}

#[test]
fn branches_fit_their_frames() {
    let mismatch = "Inconsistent stackmap frames at branch target 6";
    let skip_store = |store: [u8; 2]| static_method("(I)V", &[ILOAD_0, IFEQ, 0, 5, store[0], store[1], RETURN]);
    skip_store([NOP, NOP]).fails("Expecting a stackmap frame at branch target 6");
    skip_store([NOP, NOP]).frame(&[6]).passes();
    skip_store([ICONST_0, ISTORE_1]).frame(&[APPEND_ONE, 0, 6, INT]).fails(mismatch);
    skip_store([FCONST_0, FSTORE_0]).frame(&[6]).fails("Instruction type does not match stack map");
    skip_store([FCONST_0, FSTORE_0]).frame(&[CHOP_ONE, 0, 6]).passes();
    skip_store([NOP, ICONST_0]).frame(&[ONE_ITEM + 6, INT]).fails("stack size doesn't match");
    static_method("(I)V", &[FCONST_0, FSTORE_0, GOTO, 0xFF, 0xFE]).frame(&[0]).fails("at branch target 0");
    static_method("()V", &[GOTO, 0, 9]).fails("at branch target");
}

#[test]
fn switch_keys_ascend() {
    let switch = |keys: [u8; 2]| {
        let operands = [27, 2, keys[0], 27, keys[1], 27].map(|operand| [0, 0, 0, operand]).concat();
        static_method("()V", &[&[ICONST_0, LOOKUPSWITCH, 0, 0], &operands[..], &[RETURN]].concat()).frame(&[28])
    };
    switch([1, 2]).passes();
    switch([2, 2]).fails("Bad lookupswitch");
}

#[test]
fn damaged_stack_maps_are_refused() {
    let with = |frame: &[u8]| static_method("()V", &[BIPUSH, 0, RETURN]).frame(frame);
    with(&[1]).fails("bad offset");
    with(&[3]).fails("bad offset");
    with(&[128]).is_malformed("reserved frame type");
    with(&[CHOP_ONE, 0, 0]).is_malformed("bad chop");
    with(&[FULL, 0]).is_malformed("beyond the end");
    with(&[0, 0]).is_malformed("wrong attribute size");
    with(&[ONE_ITEM + 2, 9]).is_malformed("bad verification type");
    with(&[ONE_ITEM + 2, CLASS, 0, pool().integer]).is_malformed("bad class index");
    with(&[ONE_ITEM + 2, UNINITIALIZED, 0, 0]).is_malformed("bad offset for Uninitialized");
    with(&[&[FULL, 0, 0, 0, 9][..], &[TOP; 9], &[0, 0]].concat()).is_malformed("bad type array size");
}

#[test]
fn handlers_accept_every_state_of_their_range() {
    let pool = pool();
    let code = [FCONST_0, FSTORE_0, BIPUSH, 0, RETURN, ATHROW];
    let catching = |class| static_method("(I)V", &code).frame(&[ONE_ITEM + 5, CLASS, 0, class]);
    catching(pool.failure).handler(0, 2, 5, pool.failure).passes();
    catching(pool.failure).handler(0, 4, 5, pool.failure).fails("at exception handler 5");
    catching(pool.failure).handler(0, 2, 5, 0).fails("at exception handler 5");
    catching(pool.failure).handler(0, 2, 4, pool.failure).fails("Expecting a stackmap frame");
    catching(pool.string).handler(0, 2, 5, pool.string).fails("Catch type is not a subclass of Throwable");
    catching(pool.failure).handler(0, 3, 5, pool.failure).is_malformed("end_pc");
    let both = static_method("(I)V", &code).frame(&[FULL, 0, 5, 0, 1, FLOAT, 0, 1, CLASS, 0, pool.failure]);
    both.handler(2, 4, 5, pool.failure).passes();
}

#[test]
fn new_objects_are_constructed_once_before_use() {
    let pool = pool();
    let after_new = |rest: &[u8]| static_method("()V", &[&[NEW, 0, pool.string, DUP], rest, &[RETURN]].concat());
    after_new(&[INVOKESPECIAL, 0, pool.string_init, INVOKEVIRTUAL, 0, pool.string_length]).passes();
    after_new(&[INVOKEVIRTUAL, 0, pool.string_length]).fails(BAD_OPERAND);
    after_new(&[CHECKCAST, 0, pool.object]).fails(BAD_OPERAND);
    after_new(&[INVOKESPECIAL, 0, pool.object_init]).fails("Call to wrong <init> method");
    after_new(&[INVOKESPECIAL, 0, pool.string_init].repeat(2)).fails("Bad operand type when invoking <init>");
    let again = static_method("()V", &[RETURN, NEW, 0, pool.string, RETURN]);
    again.frame(&[ONE_ITEM + 1, UNINITIALIZED, 0, 1]).fails("Uninitialized object exists");
}

fn set(field: u8) -> [u8; 5] {
    [ALOAD_0, ICONST_0, PUTFIELD, 0, field]
}

fn call(constructor: u8) -> [u8; 4] {
    [ALOAD_0, INVOKESPECIAL, 0, constructor]
}

#[test]
fn a_constructor_calls_another_before_it_uses_this() {
    let pool = pool();
    let (strict, call_super) = (set(pool.strict), call(pool.object_init));
    constructor(&[&set(pool.plain), &strict, &call_super, &set(pool.plain), &[RETURN]]).passes();
    constructor(&[&[RETURN]]).fails("Constructor must call super() or this()");
    constructor(&[&call(pool.string_init), &[RETURN]]).fails("Bad <init> method call");
    constructor(&[&[ALOAD_0, GETFIELD, 0, pool.plain, RETURN]]).fails(BAD_OPERAND);
    constructor(&[&[NOP, RETURN]]).frame(&[FULL, 0, 1, 0, 0, 0, 0]).fails("flags are not assignable");
    let guarded = constructor(&[&strict, &call_super, &[RETURN, ATHROW]]).handler(5, 9, 10, pool.failure);
    let retrying = [FULL, 0, 10, 0, 1, UNINITIALIZED_THIS, 0, 1, CLASS, 0, pool.failure];
    guarded.frame(&retrying).fails("at exception handler 10");
}

#[test]
fn strict_fields_are_set_before_super_and_never_after() {
    let pool = pool();
    let (strict, call_super) = (set(pool.strict), call(pool.object_init));
    constructor(&[&strict, &strict, &call_super, &[RETURN]]).passes();
    constructor(&[&call(pool.sample_init), &[RETURN]]).passes();
    constructor(&[&call_super, &[RETURN]]).fails("All strict fields must be initialized");
    constructor(&[&strict, &call_super, &strict, &[RETURN]]).fails("putfield on a strict field");
    instance_method("()V", &[&strict[..], &[RETURN]].concat()).fails("putfield on a strict field");
}

#[test]
fn frames_track_the_unset_strict_fields() {
    let pool = pool();
    let (strict, call_super) = (set(pool.strict), call(pool.object_init));
    let early = || constructor(&[&[NOP], &strict, &call_super, &[RETURN]]);
    early().frame(&[1]).passes();
    early().frame(&[EARLY_LARVAL, 0, 1, 0, pool.strict_name, 1]).passes();
    early().frame(&[EARLY_LARVAL, 0, 0, 1]).fails("strict instance fields not compatible");
    early().frame(&[EARLY_LARVAL, 0, 1, 0, pool.plain_name, 1]).fails("not a subset");
    early().frame(&[EARLY_LARVAL, 0, 1, 0, pool.integer, 1]).fails("Invalid constant pool index");
    early().frame(&[EARLY_LARVAL, 0, 0, EARLY_LARVAL, 0, 0, 1]).fails("must be followed by a base frame");
    early().frame(&[EARLY_LARVAL, 0, 0, 6]).passes();
    early().frame(&[6]).fails("All strict fields must be initialized");
    let constructed = [FULL, 0, 10, 0, 1, CLASS, 0, pool.sample, 0, 0];
    early().frame(&constructed).passes();
    early().frame(&[&[EARLY_LARVAL, 0, 0], &constructed[..]].concat()).fails("without an uninitializedThis");
}
