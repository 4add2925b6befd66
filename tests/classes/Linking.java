// Verification, and the errors of resolution, which come when an instruction first runs (JVMS 5.4).
// jdk: 25 28
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Label;
import java.lang.classfile.Opcode;
import java.lang.classfile.instruction.DiscontinuedInstruction.JsrInstruction;
import java.lang.classfile.instruction.DiscontinuedInstruction.RetInstruction;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.util.function.Consumer;

public class Linking {
    static final ClassDesc TARGET = ClassDesc.of("Linking$Target");
    static final MethodTypeDesc TO_INT = MethodTypeDesc.of(CD_int);

    public static class Target {
        public static int shared;
        public static final Object FIXED = new Object();
        private static int secret;
        public int own;

        static void inPackage() {}
        public void method() {}
        public static native void unbound();
    }

    static Class<?> withCode(int version, Consumer<CodeBuilder> code) {
        return new Definer().define("Subject",
                c -> c.withVersion(version, 0).withMethodBody("run", TO_INT, ACC_PUBLIC | ACC_STATIC, code));
    }

    static void fails(Class<? extends LinkageError> error, Consumer<CodeBuilder> code) throws Exception {
        Class<?> subject = withCode(JAVA_21_VERSION, code.andThen(rest -> rest.iconst_0().ireturn()));
        Class.forName("Subject", true, subject.getClassLoader());
        Check.thrown(error, () -> Definer.call(subject, "run"));
        Check.thrown(error, () -> Definer.call(subject, "run"));
    }

    static void resolutionFailsLate() throws Exception {
        fails(NoClassDefFoundError.class, code -> code.new_(ClassDesc.of("Absent")));
        fails(NoSuchFieldError.class, code -> code.getstatic(TARGET, "shared", CD_long));
        fails(NoSuchMethodError.class, code -> code.invokestatic(TARGET, "absent", MTD_void));
        fails(InstantiationError.class, code -> code.new_(CD_Number));
        fails(UnsatisfiedLinkError.class, code -> code.invokestatic(TARGET, "unbound", MTD_void));
        fails(IllegalAccessError.class, code -> code.getstatic(TARGET, "secret", CD_int));
        fails(IllegalAccessError.class, code -> code.invokestatic(TARGET, "inPackage", MTD_void));
        fails(IllegalAccessError.class, code -> code.aconst_null().putstatic(TARGET, "FIXED", CD_Object));
        fails(IllegalAccessError.class, code -> code.ldc(ClassDesc.of("jdk.internal.misc.VM")));
        fails(IncompatibleClassChangeError.class, code -> code.getstatic(TARGET, "own", CD_int));
        fails(IncompatibleClassChangeError.class, code -> code.invokestatic(TARGET, "method", MTD_void));
        fails(IncompatibleClassChangeError.class, code -> code.aconst_null().invokevirtual(CD_List, "size", TO_INT));
        fails(IncompatibleClassChangeError.class, code -> code.ldc("").invokeinterface(CD_List, "size", TO_INT));
    }

    static void illTypedCodeNeverRuns() {
        for (int version : new int[] {JAVA_5_VERSION, JAVA_6_VERSION, JAVA_21_VERSION}) {
            Class<?> subject = withCode(version, code -> code.ldc("text").ireturn());
            Check.thrown(VerifyError.class, () -> Definer.call(subject, "run"));
            Check.thrown(VerifyError.class, () -> Definer.call(subject, "run"));
        }
        Class<?> subject = withCode(JAVA_21_VERSION, code -> code.fconst_0().ireturn());
        Check.contains("Subject.run()I @1: ireturn", Check.thrown(VerifyError.class, subject::getMethods).getMessage());
        Class<?> needy = withCode(JAVA_21_VERSION, code -> code.aconst_null().checkcast(ClassDesc.of("Absent")).athrow());
        Check.thrown(NoClassDefFoundError.class, needy::getMethods);
    }

    static void oldFilesNeedNoStackMaps() throws Throwable {
        Consumer<CodeBuilder> callsSubroutineTwice = code -> {
            Label subroutine = code.newLabel();
            JsrInstruction call = JsrInstruction.of(Opcode.JSR, subroutine);
            code.iconst_0().istore(0).with(call).with(call).iload(0).ireturn();
            code.labelBinding(subroutine).astore(1).iinc(0, 21);
            code.invokestatic(ClassDesc.of("java.lang.System"), "gc", MTD_void).with(RetInstruction.of(1));
        };
        Check.equal((Object) 42, Definer.call(withCode(JAVA_5_VERSION, callsSubroutineTwice), "run"));
        Consumer<CodeBuilder> branches = code -> code.iconst_0().ifThen(CodeBuilder::nop).iconst_1().ireturn();
        Check.equal((Object) 1, Definer.call(withCode(JAVA_6_VERSION, branches), "run"));
        Check.thrown(VerifyError.class, () -> Definer.call(withCode(JAVA_7_VERSION, branches), "run"));
    }

    public static void main(String[] args) throws Throwable {
        resolutionFailsLate();
        illTypedCodeNeverRuns();
        oldFilesNeedNoStackMaps();
        Check.done();
    }
}
