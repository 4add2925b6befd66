import java.util.Objects;

/**
 * The assertions of the test programs. A program ends with {@link #done}.
 *
 * <p>A check that passes links no call site and, for primitives, allocates nothing, so it does not disturb what a
 * program measures.
 */
public final class Check {
    /** Only ever compared with zero and shown, so threads may race on it. */
    private static long count;

    private Check() {}

    public interface Action {
        void run() throws Throwable;
    }

    public static void that(boolean condition, String claim) {
        count++;
        if (!condition) {
            throw new AssertionError(claim);
        }
    }

    public static void equal(long expected, long actual) {
        count++;
        if (expected != actual) {
            throw mismatch(expected, actual);
        }
    }

    /** Tells the zeros apart, and takes all NaNs as equal. */
    public static void equal(double expected, double actual) {
        count++;
        if (Double.compare(expected, actual) != 0) {
            throw mismatch(expected, actual);
        }
    }

    /** Compares arrays by their elements. */
    public static void equal(Object expected, Object actual) {
        count++;
        if (!Objects.deepEquals(expected, actual)) {
            throw mismatch(expected, actual);
        }
    }

    public static void contains(String part, String text) {
        count++;
        if (text == null || !text.contains(part)) {
            throw mismatch("a text with ".concat(part), text);
        }
    }

    /** Answers what the action throws, which must be of exactly this class. */
    public static <T extends Throwable> T thrown(Class<T> expected, Action action) {
        count++;
        try {
            action.run();
        } catch (Throwable thrown) {
            if (thrown.getClass() != expected) {
                throw new AssertionError(mismatch(expected, thrown).getMessage(), thrown);
            }
            return expected.cast(thrown);
        }
        throw mismatch(expected, "nothing thrown");
    }

    /** Fails on any VM but Flatwhite, unless {@code -Dtest.vm=OpenJDK} asks for HotSpot's verdict on the program. */
    public static void done() {
        that(count > 0, "the program checks something");
        contains(System.getProperty("test.vm", "Flatwhite"), System.getProperty("java.vm.name"));
        System.out.println("Checks passed: ".concat(Long.toString(count)));
    }

    private static AssertionError mismatch(Object expected, Object actual) {
        return new AssertionError(String.join(" ", "expected", show(expected), "but found", show(actual)));
    }

    private static String show(Object value) {
        return java.util.Arrays.deepToString(new Object[] {value});
    }
}
