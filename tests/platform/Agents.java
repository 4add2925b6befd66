// jdk: 25 28
import java.lang.classfile.*;
import java.lang.classfile.instruction.ConstantInstruction;
import java.lang.constant.*;
import java.lang.instrument.*;
import java.nio.file.*;
import java.security.ProtectionDomain;
import java.util.concurrent.CountDownLatch;
import java.util.jar.*;

/** A -javaagent changes classes as they load and while they run, and extends the boot class path. */
public class Agents {
    public static void main(String[] args) throws Exception {
        Manifest manifest = new Manifest();
        manifest.getMainAttributes().putValue("Manifest-Version", "1.0");
        manifest.getMainAttributes().putValue("Premain-Class", Program.class.getName());
        manifest.getMainAttributes().putValue("Can-Retransform-Classes", "true");
        manifest.getMainAttributes().putValue("Can-Redefine-Classes", "true");
        new JarOutputStream(Files.newOutputStream(Path.of("my agent.jar")), manifest).close();
        try (JarOutputStream jar = new JarOutputStream(Files.newOutputStream(Path.of("boot.jar")))) {
            jar.putNextEntry(new JarEntry("extra/Booted.class"));
            jar.write(ClassFile.of().build(ClassDesc.of("extra.Booted"), builder -> {}));
        }
        for (String mode : new String[] {"-Xint", "-Xbatch"}) {
            Check.contains("Checks passed", Child.output(0, Program.class, mode, "-javaagent:my agent.jar=hello"));
        }
        Check.contains("bootstrap extra", Child.output(0, FindsBooted.class, "-Xbootclasspath/a:missing:boot.jar"));
        Check.contains("missing.jar", Child.output(1, Program.class, "-javaagent:missing.jar"));
        Check.done();
    }

    public static class FindsBooted {
        public static void main(String[] args) throws Exception {
            System.out.println("bootstrap " + Class.forName("extra.Booted", true, null).getPackage().getName());
        }
    }

    static final class Subject {
        private static int calls;
        private final int base;

        Subject(int base) {
            this.base = base;
        }

        synchronized int answer() {
            calls++;
            java.util.function.IntSupplier inLambda = () -> base + 1000;
            return inLambda.getAsInt() + 1000;
        }

        static int afterWaiting(CountDownLatch entered, CountDownLatch go) throws InterruptedException {
            entered.countDown();
            go.await();
            return 1000;
        }
    }

    public static class Program {
        static Instrumentation instrumentation;
        static String options;
        static volatile int thousand = 1001;
        static volatile boolean addsField;

        public static void premain(String given, Instrumentation tool) {
            options = given;
            instrumentation = tool;
            tool.addTransformer(new ClassFileTransformer() {
                @Override
                public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] file) {
                    return "Agents$Subject".equals(name) ? rewrite(file) : null;
                }
            }, true);
        }

        static byte[] rewrite(byte[] file) {
            ClassTransform change = ClassTransform.transformingMethodBodies((code, element) -> {
                if (element instanceof ConstantInstruction constant && constant.constantValue().equals(1000)) {
                    code.loadConstant(thousand);
                } else {
                    code.with(element);
                }
            });
            if (addsField) {
                change = change.andThen(ClassTransform.endHandler(builder -> builder.withField("x", ConstantDescs.CD_int, 0)));
            }
            return ClassFile.of().transformClass(ClassFile.of().parse(file), change);
        }

        static void expect(int answer) {
            for (int i = 0; i < 20_000; i++) {
                Check.equal(answer + i, new Subject(i).answer());
            }
        }

        public static void main(String[] args) throws Exception {
            Check.equal("hello", options);
            expect(2002);
            CountDownLatch entered = new CountDownLatch(1), go = new CountDownLatch(1);
            var running = new java.util.concurrent.FutureTask<>(() -> Subject.afterWaiting(entered, go));
            new Thread(running).start();
            entered.await();

            thousand = 70_000;
            instrumentation.retransformClasses(Subject.class);
            expect(140_000);
            go.countDown();
            Check.equal(1001, (int) running.get());
            Check.equal(70_000, Subject.afterWaiting(entered, go));

            addsField = true;
            Check.thrown(UnsupportedOperationException.class, () -> instrumentation.retransformClasses(Subject.class));
            expect(140_000);
            addsField = false;
            thousand = 1000;
            instrumentation.retransformClasses(Subject.class, Object.class, java.util.ArrayList.class);
            expect(2000);
            Check.equal(80_000, Subject.calls);

            Check.thrown(UnmodifiableClassException.class, () -> instrumentation.retransformClasses(int[].class));
            Check.that(java.util.List.of(instrumentation.getAllLoadedClasses()).contains(Subject.class), "listed");
            instrumentation.appendToBootstrapClassLoaderSearch(new JarFile("boot.jar"));
            Check.equal(null, Class.forName("extra.Booted").getClassLoader());
            Check.done();
        }
    }
}
