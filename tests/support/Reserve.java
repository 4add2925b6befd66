/**
 * Uses up the memory that Flatwhite keeps for deoptimization in a full heap, by having it rebuild objects that stay
 * reachable. It works once, and needs {@code -Xbatch -Xss16m -XX:CompileCommand=dontinline,Reserve::*}.
 */
public final class Reserve {
    private static final long[][] KEPT = new long[40_000][];

    /** Before the heap is full. */
    public static void prepare() {
        for (int i = 0; i < 20_000; i++) {
            descend(10, false);
        }
    }

    /** Afterwards an array of six {@code long}s does not fit. */
    public static void drain() {
        try {
            descend(KEPT.length - 1, true);
        } catch (OutOfMemoryError drained) {
            // That is the aim.
        }
    }

    private static void descend(int depth, boolean keeps) {
        long[] local = {depth, 2, 3, 4, 5, 6};
        if (depth > 0) {
            descend(depth - 1, keeps);
        }
        if (keeps) {
            KEPT[depth] = local;
        }
    }
}
