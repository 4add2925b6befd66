// Which instructions the verifier lets take an object whose constructor has not run. Release 28 forbids comparisons.
// jdk: 25 28
import static java.lang.constant.ConstantDescs.CD_Object;
import static java.lang.constant.ConstantDescs.MTD_void;

import java.lang.classfile.ClassFile;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Label;
import java.lang.constant.ClassDesc;
import java.util.function.BiConsumer;

public class UnconstructedObjects {
    static void expect(boolean isAccepted, BiConsumer<CodeBuilder, Label> use) throws Throwable {
        for (int version : new int[] {ClassFile.JAVA_8_VERSION, ClassFile.latestMajorVersion()}) {
            for (boolean isThis : new boolean[] {false, true}) {
                byte[] file = ClassFile.of().build(ClassDesc.of("Probe"), type -> type.withVersion(version, 0).withMethodBody("<init>", MTD_void, 0, code -> {
                    Label end = code.newLabel();
                    use.accept(isThis ? code.aload(0) : code.new_(CD_Object), end);
                    code.nop().labelBinding(end).aload(0).invokespecial(CD_Object, "<init>", MTD_void).return_();
                }));
                Class<?> probe = new Definer().define(file);
                Check.Action link = () -> Class.forName("Probe", true, probe.getClassLoader());
                if (isAccepted) link.run();
                else Check.contains("Bad type on operand stack", Check.thrown(VerifyError.class, link).getMessage());
            }
        }
    }

    public static void main(String[] args) throws Throwable {
        boolean mayCompare = Runtime.version().feature() < 28;
        expect(mayCompare, CodeBuilder::ifnull);
        expect(mayCompare, CodeBuilder::ifnonnull);
        expect(mayCompare, (code, end) -> code.aconst_null().if_acmpeq(end));
        expect(mayCompare, (code, end) -> code.aconst_null().swap().if_acmpne(end));
        expect(true, (code, end) -> code.dup().monitorenter().monitorexit());
        expect(true, (code, end) -> code.astore(1).aload(1).pop());
        expect(false, (code, end) -> code.instanceOf(CD_Object).pop());
        Check.done();
    }
}
