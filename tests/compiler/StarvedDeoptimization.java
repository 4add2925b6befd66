// flags: -Xmx32m -XX:-UseGCOverheadLimit -Xbatch -XX:-TieredCompilation
// flags: -XX:CompileCommand=dontinline,StarvedDeoptimization::opaque* -XX:CompileCommand=exclude,StarvedDeoptimization::main
// flags: -Xss16m -XX:CompileCommand=dontinline,Reserve::*
// jdk: 25 28

/** A frame whose removed objects find no room, not even in the reserve, is left with an {@code OutOfMemoryError}, and with no monitor held. */
public class StarvedDeoptimization {
    static final Object OUTER = new Object(), INNER = new Object();
    static final IllegalStateException FAILURE = new IllegalStateException();
    static Object[] ballast;
    static Object kept;

    static long opaqueNested(int x, boolean isRare) {
        long[] local = {x, 2, 3, 4, 5, 6};
        synchronized (OUTER) {
            synchronized (INNER) {
                synchronized (OUTER) {
                    keepIf(isRare, local);
                }
                return local[0];
            }
        }
    }

    static synchronized long opaqueInlined(int x, boolean isRare) {
        long[] local = {x, 2, 3, 4, 5, 6};
        synchronized (local) {
            keepLockedIf(isRare, local);
        }
        return local[0];
    }

    /** Here it is an exception that deoptimizes. */
    static long opaqueThrowing(int x, boolean isRare) {
        long[] local = {x, 2, 3, 4, 5, 6};
        synchronized (OUTER) {
            try {
                opaqueThrowIf(isRare);
            } catch (IllegalStateException e) {
                kept = local;
            }
            return local[0];
        }
    }

    static void keepIf(boolean isRare, Object object) {
        if (isRare) {
            kept = object;
        }
    }

    static void keepLockedIf(boolean isRare, Object object) {
        synchronized (INNER) {
            keepIf(isRare, object);
        }
    }

    static void opaqueThrowIf(boolean isRare) {
        if (isRare) {
            throw FAILURE;
        }
    }

    static void opaqueFill() {
        for (int length = 1 << 15; length > 0; length >>= 5) {
            try {
                while (true) {
                    Object[] next = new Object[length];
                    next[0] = ballast;
                    ballast = next;
                }
            } catch (OutOfMemoryError full) {
                // Smaller pieces may still fit.
            }
        }
    }

    static long opaqueRun(int kind, boolean isRare) {
        return kind == 0 ? opaqueNested(1, isRare) : kind == 1 ? opaqueInlined(1, isRare) : opaqueThrowing(1, isRare);
    }

    public static void main(String[] args) {
        for (int i = 0; i < 60_000; i++) {
            Check.equal(1, opaqueRun(i % 3, false));
        }
        Reserve.prepare();
        // This also links the calls while there is room.
        boolean isLocked = Thread.holdsLock(OUTER) || Thread.holdsLock(StarvedDeoptimization.class);
        int failures = 0;
        opaqueFill();
        Reserve.drain();
        for (int kind = 0; kind < 3; kind++) {
            try {
                opaqueRun(kind, true);
            } catch (OutOfMemoryError e) {
                failures++;
            }
            isLocked |= Thread.holdsLock(OUTER) || Thread.holdsLock(INNER) || Thread.holdsLock(StarvedDeoptimization.class);
        }
        ballast = null;
        Check.that(!isLocked, "no block or method is still locked");
        Check.equal(3, failures);
        Check.done();
    }
}
