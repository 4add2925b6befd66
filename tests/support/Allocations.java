import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.util.function.LongSupplier;

/** Counts what the current thread puts on the heap. For programs that run with {@code -Xbatch}. */
public final class Allocations {
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    /** Enough calls for any method to be compiled, and compiled again after each speculation that fails on the way. */
    private static final int WARM_UP_CALLS = 10_000;

    private Allocations() {}

    /** The bytes that one call of the compiled work allocates. Every call must give the expected result. */
    public static long whenHot(long expected, LongSupplier work) {
        for (int call = 0; call < WARM_UP_CALLS; call++) {
            once(expected, work);
        }
        return once(expected, work);
    }

    public static long once(long expected, LongSupplier work) {
        long before = THREADS.getCurrentThreadAllocatedBytes();
        long result = work.getAsLong();
        long bytes = THREADS.getCurrentThreadAllocatedBytes() - before;
        Check.equal(expected, result);
        return bytes;
    }
}
