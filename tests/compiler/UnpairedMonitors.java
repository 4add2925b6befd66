// flags: -Xbatch -XX:-TieredCompilation
// jdk: 25 28

import static java.lang.constant.ConstantDescs.CD_Object;
import static java.lang.constant.ConstantDescs.INIT_NAME;
import static java.lang.constant.ConstantDescs.MTD_void;

import java.lang.classfile.ClassFile;
import java.lang.constant.ClassDesc;
import java.lang.invoke.MethodHandles;

/** Releasing a lock that is not held throws in compiled code too, on an object that would otherwise be removed. */
public class UnpairedMonitors {
    public static void main(String[] args) throws Exception {
        byte[] bytes = ClassFile.of().build(ClassDesc.of("Releaser"), type -> type
                .withInterfaceSymbols(ClassDesc.of("java.lang.Runnable"))
                .withMethodBody(INIT_NAME, MTD_void, ClassFile.ACC_PUBLIC,
                        code -> code.aload(0).invokespecial(CD_Object, INIT_NAME, MTD_void).return_())
                .withMethodBody("run", MTD_void, ClassFile.ACC_PUBLIC, code -> code
                        .new_(CD_Object).dup().invokespecial(CD_Object, INIT_NAME, MTD_void).astore(1)
                        .aload(1).monitorexit().return_()));
        Runnable releaser = (Runnable) MethodHandles.lookup().defineClass(bytes).getConstructor().newInstance();
        for (int call = 0; call < 2_000; call++) {
            Check.thrown(IllegalMonitorStateException.class, releaser::run);
        }
        Check.done();
    }
}
