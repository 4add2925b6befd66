// Value classes are unloaded with their shapes, adapters, flat arrays and copies of methods, while other threads compile and run theirs.
// flags: --enable-preview -Xmx64m -XX:CompileThreshold=40
// also: -XX:+ScavengeALot -XX:+DeoptimizeALot
import java.lang.management.ManagementFactory;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntSupplier;
import java.util.function.LongUnaryOperator;

public class UnloadedValues {
    public value record Pair(long first, long second) implements IntSupplier {
        public int getAsInt() {
            return (int) (second - first);
        }

        Pair next() {
            return new Pair(first + 1, second + 2);
        }
    }

    public static class Plugin implements LongUnaryOperator {
        public long applyAsLong(long steps) {
            Pair[] pairs = {new Pair(0, 0), null};
            List<Object> list = new ArrayList<>();
            for (int i = 0; i < steps; i++) {
                pairs[0] = pairs[0].next();
                Check.equal(i + 1, first(pairs));
                list.add(pairs[0]);
                Check.that(last(list, null) == pairs[0], "the list has it");
            }
            return pairs[0].second();
        }
    }

    /** Outlives every class that its profiles and its code have seen. */
    public static int first(IntSupplier[] suppliers) {
        return suppliers[0].getAsInt();
    }

    /** Runs in a copy for each class, as the methods of the list do. */
    public static <T> T last(List<T> list, T otherwise) {
        return list.isEmpty() ? otherwise : list.get(list.size() - 1);
    }

    /** Nothing but the array has the class of its values. */
    static void keptByFlatArray() throws Exception {
        Object[] flat = Layouts.flat(i -> i == 0 ? pairOfOwnLoader() : null);
        var loader = new WeakReference<>(flat[0].getClass().getClassLoader());
        System.gc();
        Check.that(loader.get() != null && ((IntSupplier) flat[0]).getAsInt() == 3, "a flat value keeps its class");
        flat[0] = "text";
        System.gc();
        Check.that(loader.get() == null && flat[0] == "text", "the array outlives the class");
    }

    static void notKeptByEmptiedArray() {
        Object[] flat = Layouts.flat(i -> i == 0 ? pairOfOwnLoader() : null);
        var loader = new WeakReference<>(flat[0].getClass().getClassLoader());
        flat[0] = null;
        System.gc();
        Check.that(loader.get() == null && flat[0] == null, "an empty array keeps no class");
    }

    static Object pairOfOwnLoader() {
        try {
            return new Definer().define(PAIR).getConstructors()[0].newInstance(1, 4);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static final byte[] PAIR = Definer.bytesOf(Pair.class), PLUGIN = Definer.bytesOf(Plugin.class);

    static void churn() throws Exception {
        for (int i = 0; i < 150; i++) {
            Definer loader = new Definer();
            loader.define(PAIR);
            var plugin = (LongUnaryOperator) loader.define(PLUGIN).getConstructor().newInstance();
            long steps = i % 3 == 0 ? 3000 : 50;
            Check.equal(2 * steps, plugin.applyAsLong(steps));
            if (i % 10 == 0) {
                System.gc();
            }
        }
    }

    public static void main(String[] args) throws Throwable {
        keptByFlatArray();
        notKeptByEmptiedArray();
        List<Task> tasks = new ArrayList<>();
        for (int i = 0; i < 3; i++) {
            tasks.add(new Task(UnloadedValues::churn));
        }
        for (Task task : tasks) {
            task.finish();
        }
        Check.that(ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount() > 600, "most are gone");
        Check.done();
    }
}
