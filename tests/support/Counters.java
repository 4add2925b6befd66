import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Reads the VM's counters. For programs that run with {@code -XX:+PrintCounters} and
 * {@code --add-exports=java.base/jdk.internal.perf=ALL-UNNAMED}.
 */
public final class Counters {
    private Counters() {}

    public static long total(String name) throws Exception {
        return open(name).getLong(0);
    }

    /** How much the action adds to a counter. */
    public static long during(String name, Check.Action action) throws Throwable {
        ByteBuffer counter = open(name);
        long before = counter.getLong(0);
        action.run();
        return counter.getLong(0) - before;
    }

    private static ByteBuffer open(String name) throws Exception {
        Class<?> perf = Class.forName("jdk.internal.perf.Perf");
        Object buffer = perf.getMethod("createLong", String.class, int.class, int.class, long.class)
                .invoke(perf.getMethod("getPerf").invoke(null), "flatwhite.".concat(name), 2, 4, -1L);
        ByteBuffer counter = ((ByteBuffer) buffer).order(ByteOrder.nativeOrder());
        Check.that(counter.getLong(0) >= 0, "the VM has a counter ".concat(name));
        return counter;
    }
}
