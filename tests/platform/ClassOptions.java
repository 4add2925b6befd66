// -Xverify:all verifies the boot loader's classes too, and -Xnoclassgc keeps classes that nothing uses.
// jdk: 25 28
import java.lang.classfile.ClassFile;
import java.lang.constant.ConstantDescs;
import java.lang.ref.WeakReference;
import java.nio.file.Files;
import java.nio.file.Path;

public class ClassOptions {
    public static class Report {
        public static void main(String[] args) throws Exception {
            try {
                Class.forName("Bad");
                System.out.println("trusted");
            } catch (VerifyError e) {
                System.out.println("refused");
            }
            var unused = new WeakReference<>(new Definer().define(Files.readAllBytes(Path.of("Good.class"))));
            System.gc();
            System.out.println(unused.get() == null ? "unloaded" : "kept");
        }
    }

    public static void main(String[] args) throws Exception {
        Files.write(Path.of("Good.class"), Definer.build("Good", builder -> {}));
        Files.write(Path.of("Bad.class"), Definer.build("Bad", builder ->
                builder.withMethodBody("run", ConstantDescs.MTD_void, ClassFile.ACC_STATIC, code -> code.iconst_0().athrow())));
        Check.equal("trusted\nunloaded\n", Child.output(0, Report.class, "-Xbootclasspath/a:."));
        Check.equal("refused\nkept\n", Child.output(0, Report.class, "-Xbootclasspath/a:.", "-Xverify:all", "-Xnoclassgc"));
        Check.done();
    }
}
