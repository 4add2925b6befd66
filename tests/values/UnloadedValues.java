// Value classes are unloaded with their shapes, adapters and flat arrays, while other threads compile and run theirs.
// flags: --enable-preview -Xmx64m -XX:CompileThreshold=40
// also: -XX:+ScavengeALot -XX:+DeoptimizeALot
import java.lang.management.ManagementFactory;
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
            for (int i = 0; i < steps; i++) {
                pairs[0] = pairs[0].next();
                Check.equal(i + 1, first(pairs));
            }
            return pairs[0].second();
        }
    }

    /** Outlives every class that its profiles and its code have seen. */
    public static int first(IntSupplier[] suppliers) {
        return suppliers[0].getAsInt();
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
