// Classes, their metadata and their code go with their loader, and not while anything needs them.
// flags: -Xmx48m --add-exports java.base/jdk.internal.vm=ALL-UNNAMED
// also: -Xbatch -XX:CompileThreshold=40
// jdk: 25 28
import java.lang.invoke.MethodHandles;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryType;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.lang.reflect.Array;
import java.lang.reflect.Proxy;
import java.util.function.Consumer;
import java.util.function.IntUnaryOperator;
import jdk.internal.vm.Continuation;
import jdk.internal.vm.ContinuationScope;

public class Unloading {
    public abstract static class Base implements IntUnaryOperator {}

    public static class Plugin extends Base {
        static final byte[] BALLAST = new byte[20_000];

        public int applyAsInt(int x) {
            return x + BALLAST.length;
        }

        /** While the action runs, only this frame knows the class. */
        public static void around(Runnable action) {
            action.run();
            Check.equal(20_000, BALLAST.length);
        }

        public static String linked(int x) {
            IntUnaryOperator twice = y -> 2 * y;
            return "twice " + twice.applyAsInt(x);
        }
    }

    public static class Failing {
        static final int NEVER = Integer.parseInt("");
    }

    interface Use {
        Object of(Class<?> plugin) throws Throwable;
    }

    static final byte[] PLUGIN = Definer.bytesOf(Plugin.class);
    static final ContinuationScope SCOPE = new ContinuationScope("test");
    static Object root;

    static Object exercise(Class<?> plugin, int calls) throws Exception {
        Base instance = (Base) plugin.getConstructor().newInstance();
        for (int i = 0; i < calls; i++) {
            Check.equal(i + 20_000, apply(instance, i));
        }
        return instance;
    }

    static int apply(Base instance, int x) {
        return instance.applyAsInt(x);
    }

    static Reference<Object> load(Use use) throws Throwable {
        Definer loader = new Definer();
        root = use.of(loader.define(PLUGIN));
        return new WeakReference<>(loader);
    }

    /** A compilation that is under way keeps its classes until it ends. */
    static void awaitDeath(Reference<Object> reference) throws InterruptedException {
        for (System.gc(); !reference.refersTo(null); System.gc()) {
            Thread.sleep(1);
        }
    }

    static <T> void keptBy(Use use, Consumer<T> afterwards) throws Throwable {
        Reference<Object> loader = load(use);
        System.gc();
        System.gc();
        Check.that(!loader.refersTo(null), "the loader is kept");
        @SuppressWarnings("unchecked")
        T kept = (T) root;
        root = null;
        afterwards.accept(kept);
        kept = null;
        awaitDeath(loader);
    }

    static Continuation suspendedIn(Class<?> plugin, int warmUps) throws Throwable {
        var around = new WeakReference<>(plugin);
        Runnable pause = () -> Continuation.yield(SCOPE);
        Continuation continuation = null;
        for (int i = 0; i <= warmUps; i++) {
            if (continuation != null) {
                continuation.run();
            }
            continuation = new Continuation(SCOPE, () -> callAround(around.get(), pause));
            continuation.run();
        }
        Reference.reachabilityFence(plugin);
        return continuation;
    }

    static void callAround(Class<?> plugin, Runnable action) {
        try {
            Definer.call(plugin, "around", action);
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    static void whatKeepsAClass() throws Throwable {
        keptBy(plugin -> exercise(plugin, 50_000), (Base kept) -> Check.equal(20_001, apply(kept, 1)));
        keptBy(plugin -> Array.newInstance(plugin, 0, 0), kept -> Check.contains("Plugin", kept.toString()));
        keptBy(plugin -> MethodHandles.publicLookup().unreflect(plugin.getMethod("linked", int.class)), kept -> {});
        keptBy(plugin -> {
            Throwable[] made = new Throwable[1];
            callAround(plugin, () -> made[0] = new Throwable());
            return made[0];
        }, (Throwable kept) -> Check.equal("around", kept.getStackTrace()[1].getMethodName()));
        for (int warmUps : new int[] {0, 2000}) {
            keptBy(plugin -> suspendedIn(plugin, warmUps), Continuation::run);
            keptBy(plugin -> suspendedIn(plugin, warmUps), abandoned -> {});
        }
    }

    static void whatDoesNot() throws Throwable {
        awaitDeath(load(plugin -> Definer.call(plugin, "linked", 21)));
        awaitDeath(load(plugin -> {
            Class<?> failing = ((Definer) plugin.getClassLoader()).define(Definer.bytesOf(Failing.class));
            Check.thrown(ExceptionInInitializerError.class, () -> failing.getConstructor().newInstance());
            return null;
        }));
        awaitDeath(load(plugin -> Proxy.newProxyInstance(plugin.getClassLoader(), new Class<?>[] {Runnable.class},
                (proxy, method, arguments) -> "proxy").toString()));
        awaitDeath(hidden());
    }

    static Reference<Object> hidden() throws Exception {
        Class<?> hidden = MethodHandles.lookup().defineHiddenClass(PLUGIN, true).lookupClass();
        exercise(hidden, 50_000);
        return new WeakReference<>(hidden);
    }

    static long metadata() {
        return ManagementFactory.getMemoryPoolMXBeans().stream().filter(pool -> pool.getType() == MemoryType.NON_HEAP)
                .mapToLong(pool -> pool.getUsage().getUsed()).sum();
    }

    /** Their statics alone are several times the heap. */
    static void manyLoaders() throws Throwable {
        long before = metadata();
        for (int i = 0; i < 8000; i++) {
            int calls = i % 100 == 0 ? 5000 : 3;
            load(plugin -> exercise(plugin, calls));
        }
        System.gc();
        Check.that(metadata() < before + (8 << 20), "metadata is freed");
        Check.that(ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount() > 7900, "unloads are counted");
    }

    public static void main(String[] args) throws Throwable {
        whatKeepsAClass();
        whatDoesNot();
        manyLoaders();
        Check.done();
    }
}
