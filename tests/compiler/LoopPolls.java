// flags: -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,LoopPolls::*
// jdk: 25 28
// graph hash: 0 Poll in loops
// graph hash: 1 Poll
// graph fewTrips: 0 Poll

import java.util.function.LongUnaryOperator;

/** Every loop polls after bounded work, whatever its profile says, and strips change no result. */
public class LoopPolls {
    static final int[] SEED = new java.util.Random(1).ints(1000).toArray();
    static volatile boolean isStopped, isEndless;

    static long readsAtFirst(long trips) {
        long state = 1;
        for (long i = 0; i < trips && !isStopped; i++) {
            state = i < SEED.length ? state + SEED[(int) i] : state * 31 + (state >>> 7);
        }
        return state;
    }

    static long readsLowBits(long trips) {
        long state = 1;
        for (long i = trips; i > 0 && !isStopped; i -= 3) {
            state = state * 31 + SEED[(int) i & 511];
        }
        return state;
    }

    /** With the largest limit the counter wraps, and the loop has no end. */
    static long wraps(long limit) {
        long state = 1;
        for (int i = Integer.MAX_VALUE - 2000, last = (int) Math.min(Integer.MAX_VALUE, i + limit / 2); i <= last && !isStopped; i += 2) {
            state = state * 31 + SEED[i & 511];
        }
        return state;
    }

    static int hash(int start, int end) {
        int hash = 0;
        for (int i = start; i < end; i++) {
            hash = 31 * hash + i;
        }
        return hash;
    }

    static long hashDown(long start, long end) {
        long hash = 0;
        for (long i = start; i >= end; i -= 3) {
            hash = 31 * hash + i;
        }
        return hash;
    }

    static int fewTrips(int end) {
        int hash = 0;
        for (int i = 0; i < (end & 255); i++) {
            hash = 31 * hash + i;
        }
        return hash;
    }

    /** The same sums, in a loop that is not counted. */
    static long expected(long first, long step, long trips) {
        long hash = 0;
        for (long value = first; trips-- != 0; value += step) {
            hash = 31 * hash + value;
        }
        return hash;
    }

    static void letsACollectionHappen(LongUnaryOperator loop) throws Throwable {
        isStopped = isEndless = false;
        for (int i = 0; i < 3000; i++) {
            loop.applyAsLong(1010);
        }
        Thread worker = Thread.ofPlatform().start(() -> {
            isEndless = true;
            loop.applyAsLong(Long.MAX_VALUE);
        });
        while (!isEndless) {
            Thread.sleep(1);
        }
        Thread.sleep(50);
        System.gc();
        Check.that(worker.isAlive(), "the loop was running");
        isStopped = true;
        worker.join();
    }

    public static void main(String[] args) throws Throwable {
        for (int i = 0; i < 3000; i++) {
            Check.equal((int) expected(i, 1, 100), hash(i, i + 100));
            Check.equal(expected(i, -3, 101), hashDown(i, i - 300));
            Check.equal((int) expected(0, 1, i & 255), fewTrips(i));
        }
        for (int trips : new int[] {0, 1, 4095, 4096, 4097, 8192, 8193, 20_000}) {
            for (int start : new int[] {0, -5000, Integer.MIN_VALUE, Integer.MAX_VALUE - trips}) {
                Check.equal((int) expected(start, 1, trips), hash(start, start + trips));
            }
            for (long start : new long[] {0, Long.MAX_VALUE, Long.MIN_VALUE + 3L * trips + 3}) {
                Check.equal(expected(start, -3, trips + 1), hashDown(start, start - 3L * trips));
            }
        }
        letsACollectionHappen(LoopPolls::readsAtFirst);
        letsACollectionHappen(LoopPolls::readsLowBits);
        letsACollectionHappen(LoopPolls::wraps);
        Check.done();
    }
}
