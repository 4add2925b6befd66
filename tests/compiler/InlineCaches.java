// A call without a profile gets an inline cache, which is replaced by table dispatch if it keeps missing.
// hotspot: no
// flags: --enable-preview -Xbatch -XX:-TieredCompilation -XX:CompileThreshold=40
// flags: -XX:CompileCommand=dontinline,InlineCaches*::*
// flags: -XX:CompileCommand=compileonly,InlineCaches*::* -XX:CompileCommand=exclude,InlineCaches$Slow::*
// flags: -XX:+PrintCounters --add-exports=java.base/jdk.internal.perf=ALL-UNNAMED
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.ref.WeakReference;
import java.util.function.LongSupplier;

public class InlineCaches {
    value record Step(long by, String unit) {}

    interface Walker {
        long walk(Step step);
    }

    abstract static value class Animal {
        abstract long run(Step step);
    }

    static value class Cat extends Animal implements Walker {
        long legs = 4;

        public long walk(Step step) { return legs * step.by; }

        long run(Step step) { return -legs * step.by; }
    }

    static class Slow extends Animal implements Walker {
        public long walk(Step step) { return step.by; }

        long run(Step step) { return -step.by; }
    }

    static final Cat CAT = new Cat();
    static final Slow SLOW = new Slow();
    static final MethodHandle WALK;

    static {
        try {
            WALK = MethodHandles.lookup().findVirtual(Walker.class, "walk", MethodType.methodType(long.class, Step.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static long walk(Walker walker) { return walker == null ? 0 : walker.walk(new Step(3, "m")); }

    static long run(Animal animal) { return animal == null ? 0 : animal.run(new Step(3, "m")); }

    static long either(Walker walker) { return walker.walk(new Step(3, "m")); }

    /** One frame makes all the calls, which go through a handle and so have no profile. */
    static long loop(Walker[] walkers, int trips) throws Throwable {
        long sum = 0;
        for (int trip = 0; trip < trips; trip++) {
            sum += (long) WALK.invokeExact(walkers[trip & 1], new Step(1, "m"));
        }
        return sum;
    }

    static long times(int calls, String counter, Check.Action action) throws Throwable {
        return Counters.during(counter, () -> {
            for (int call = 0; call < calls; call++) {
                action.run();
            }
        });
    }

    public static class Plugin implements LongSupplier {
        public long getAsLong() { return 7; }
    }

    static long ask(LongSupplier supplier) { return supplier == null ? 0 : supplier.getAsLong(); }

    static WeakReference<Object> askNewPlugin() throws Throwable {
        Class<?> plugin = new Definer().define(Definer.bytesOf(Plugin.class));
        LongSupplier supplier = (LongSupplier) plugin.getConstructor().newInstance();
        Check.equal(1, times(1, "InlineCacheFilled", () -> Check.equal(7, ask(supplier))));
        return new WeakReference<>(plugin);
    }

    static void cachesLetGoOfClasses() throws Throwable {
        for (int call = 0; call < 200; call++) {
            ask(call == 0 ? new Plugin() : null);
        }
        for (int round = 0; round < 2; round++) {
            WeakReference<Object> plugin = askNewPlugin();
            System.gc();
            Check.that(plugin.refersTo(null), "the class is unloaded");
        }
    }

    public static void main(String[] args) throws Throwable {
        // One call resolves each site, and is too few for the compiler to speculate on.
        Check.equal(0, walk(CAT) + run(CAT));
        for (int call = 0; call < 200; call++) {
            Check.equal(0, walk(null) + run(null) + CAT.walk(new Step(1, "m")) + CAT.run(new Step(1, "m")));
            either(call % 3 == 0 ? CAT : call % 3 == 1 ? SLOW : step -> 0);
        }

        Check.equal(1, times(50, "InlineCacheFilled", () -> Check.equal(12, walk(CAT))));
        Check.equal(50, times(50, "ClassCheckingEntry", () -> Check.equal(12, walk(CAT))));
        Check.equal(50, times(50, "ReceiverOnlyEntry", () -> Check.equal(12, walk(CAT))));
        Check.equal(0, times(50, "InlineCacheMiss", () -> Check.equal(12, walk(CAT))));
        Check.equal(50, times(50, "InlineCacheMiss", () -> Check.equal(3, walk(SLOW))));

        Check.equal(1, times(50, "InlineCacheFilled", () -> Check.equal(-3, run(SLOW))));
        Check.equal(0, times(50, "InlineCacheMiss", () -> Check.equal(-3, run(SLOW))));
        Check.equal(50, times(50, "InlineCacheMiss", () -> Check.equal(-12, run(CAT))));

        Check.equal(0, times(50, "ClassCheckingEntry", () -> Check.equal(12, either(CAT))));

        Walker[] walkers = {CAT, SLOW};
        // A cache may miss 250 times the threshold. The loop's code has one, and the whole method's has another.
        Check.equal(10_001, times(1, "InlineCacheMiss", () -> Check.equal(250_000, loop(walkers, 100_000))));
        Check.equal(1, times(1, "InlineCacheMegamorphic", () -> Check.equal(250_000, loop(walkers, 100_000))));
        Check.equal(0, times(1, "InlineCacheMiss", () -> Check.equal(2500, loop(walkers, 1000))));
        cachesLetGoOfClasses();
        Check.done();
    }
}
