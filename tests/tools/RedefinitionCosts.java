// hotspot: no
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.CD_int;

import java.lang.classfile.ClassTransform;
import java.lang.classfile.CodeModel;
import java.lang.constant.MethodTypeDesc;
import java.lang.instrument.ClassDefinition;
import java.lang.management.ManagementFactory;
import java.lang.ref.WeakReference;
import java.util.List;
import java.util.stream.IntStream;

/** A redefinition discards only dependent code, takes linear time, stops the world once, and leaves no old versions. */
public class RedefinitionCosts {
    public static void main(String[] args) throws Exception {
        String log = Redefiner.run(Dependents.class, "-Xbatch", "-XX:+PrintCompilation", "-XX:CompileCommand=compileonly,RedefinitionCosts*::*",
                "-XX:CompileCommand=dontinline,*::apart", "-XX:CompileCommand=dontinline,*Dependents::*");
        for (String method : List.of("inlining", "calling", "unrelated")) {
            Check.that(log.substring(0, log.indexOf("redefining")).contains(method + " #"), method + " is compiled: " + log);
        }
        String[] rounds = log.split("redefining");
        for (String round : List.of(rounds[1], rounds[2])) {
            List<String> discarded = round.lines().filter(line -> line.endsWith("a class was redefined"))
                    .map(line -> line.replaceAll(".*::(\\w+).*", "$1")).filter(name -> !name.equals("small")).distinct().sorted().toList();
            Check.equal(List.of("apart", "inlining"), discarded);
        }
        Redefiner.run(Scale.class, "-XX:+PrintCounters", "--add-exports=java.base/jdk.internal.perf=ALL-UNNAMED", "-XX:MaxMetaspaceSize=24m");
        Redefiner.run(Intrinsic.class, "-Xbatch", "-Xnoclassgc");
        Check.done();
    }

    /** An agent's code takes the place of an intrinsic, and an old version goes even if classes are not unloaded. */
    public static class Intrinsic {
        static void expect(long high) {
            for (int i = 0; i < 50_000; i++) {
                Check.equal(high, Math.multiplyHigh(i, i));
            }
        }

        public static void main(String[] args) throws Exception {
            expect(0);
            byte[] stock = Object.class.getResourceAsStream("Math.class").readAllBytes();
            ClassTransform change = ClassTransform.transformingMethods(method -> method.methodName().equalsString("multiplyHigh"),
                    (method, element) -> {
                        if (element instanceof CodeModel) {
                            method.withCode(code -> code.lconst_1().lreturn());
                        }
                    });
            Redefiner.redefine(Math.class, of().transformClass(of().parse(stock), change));
            expect(1);
            Scale.metadataAfterCollection();
            long before = Scale.metadataAfterCollection();
            for (int i = 0; i < 100; i++) {
                Redefiner.redefine(Math.class, stock);
            }
            expect(0);
            Check.that(Scale.metadataAfterCollection() - before < 50L * stock.length, "old versions are freed");
            Check.done();
        }
    }

    static class Changing {
        static int small(int number) {
            return number + 1;
        }

        static int apart(int number) {
            return number + 2;
        }
    }

    public static class Dependents {
        static int inlining(int number) {
            return Changing.small(number);
        }

        static int calling(int number) {
            return Changing.apart(number);
        }

        static int unrelated(int number) {
            return number + 3;
        }

        static void warm() {
            for (int i = 0; i < 100_000; i++) {
                Check.equal(3 * i + 6, inlining(i) + calling(i) + unrelated(i));
            }
        }

        /** The second round shows that the methods of a version are inlined too. */
        public static void main(String[] args) throws Exception {
            for (int round = 0; round < 2; round++) {
                warm();
                System.out.println("redefining");
                Redefiner.tool.retransformClasses(Changing.class);
            }
            Check.done();
        }
    }

    public static class Scale {
        public static void main(String[] args) throws Throwable {
            long few = cpuTime(1000), many = cpuTime(16_000);
            Check.that(many < 80 * few, "16 times the methods take " + many + " ns for " + few + ", and a square would be 256 times");
            batch();
            level();
            Check.done();
        }

        static byte[] file(String name, int methods, int result) {
            return Definer.build(name, builder -> IntStream.range(0, methods).forEach(index -> builder.withMethodBody(
                    "get" + index, MethodTypeDesc.of(CD_int), ACC_PUBLIC | ACC_STATIC, code -> code.loadConstant(result).ireturn())));
        }

        static long cpuTime(int methods) throws Exception {
            byte[] file = file("Wide", methods, 0);
            Class<?> wide = new Definer().define(file);
            long least = Long.MAX_VALUE;
            for (int i = 0; i < 3; i++) {
                long before = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
                Redefiner.redefine(wide, file);
                least = Math.min(least, ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - before);
            }
            return least;
        }

        static void batch() throws Throwable {
            Definer loader = new Definer();
            ClassDefinition[] all = IntStream.range(0, 300).mapToObj(index -> "Part" + index)
                    .map(name -> new ClassDefinition(loader.define(file(name, 3, 1)), file(name, 3, 2))).toArray(ClassDefinition[]::new);
            System.gc();
            Check.equal(1, Counters.during("WorldStopped", () -> Redefiner.tool.redefineClasses(all)));
            for (ClassDefinition part : all) {
                Check.equal((Object) 2, Definer.call(part.getDefinitionClass(), "get0"));
            }
        }

        static long metadataAfterCollection() {
            System.gc();
            return ManagementFactory.getMemoryPoolMXBeans().stream().filter(pool -> pool.getName().equals("Metaspace"))
                    .findAny().get().getUsage().getUsed();
        }

        /** Together the versions are several times the limit of metadata. */
        static void level() throws Throwable {
            Class<?> busy = new Definer().define(file("Busy", 20, 7));
            var get = busy.getMethod("get0");
            long before = 0;
            for (int i = 0; i < 10_100; i++) {
                Redefiner.tool.retransformClasses(busy);
                Check.equal((Object) 7, get.invoke(null));
                before = i == 100 ? metadataAfterCollection() : before;
            }
            long growth = metadataAfterCollection() - before;
            Check.that(growth < 512 << 10, "metadata has grown by " + growth);

            Class<?> dropped = new Definer().define(file("Dropped", 1, 0));
            Redefiner.tool.retransformClasses(dropped);
            WeakReference<Class<?>> watch = new WeakReference<>(dropped);
            dropped = null;
            System.gc();
            Check.that(watch.refersTo(null), "a version does not keep its class");
        }
    }
}
