import java.util.Arrays;
import java.util.function.IntFunction;
import java.util.function.Supplier;

/** Brings storage into the layouts that no declaration asks for. {@code AgentValues} checks that it does. */
public final class Layouts {
    public static final int LENGTH = 64, FILLED = 16;

    private Layouts() {}

    /** A flat {@code Object[]}, with null after the first elements. */
    public static Object[] flat(IntFunction<Object> element) {
        Object[] model = new Object[FILLED];
        Arrays.setAll(model, element);
        return Arrays.copyOf(model, LENGTH);
    }

    /**
     * Makes a class's instances short, except those that a frame holds, by filling the heap with more of them. Their wide
     * fields should be null, and the heap small.
     */
    public static void shorten(Supplier<Object> empty) {
        try {
            for (Object[] all = null; ; ) {
                Object[] more = new Object[1000];
                Arrays.setAll(more, _ -> empty.get());
                more[0] = all;
                all = more;
            }
        } catch (OutOfMemoryError full) {
            // Flat storage has been given up before this.
        }
    }
}
