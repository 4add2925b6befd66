// hotspot: no
// flags: -Xbatch
// graph sumOfDistances: 0 Call|CallLeaf|CallRuntime
// graph sumOfDistances: 0 Allocate|AllocateArray

/** Tier 1 code earns a tier 2 compilation, and a frame that is in a long loop when it does moves on to that. */
public class Tiers {
    static final class Range {
        final long low;
        final long high;

        Range(long low, long high) {
            this.low = low;
            this.high = high;
        }

        /** Too large for tier 1 code to inline, so the range is allocated there. */
        long distanceTo(long number) {
            long below = Math.max(low - number, 0);
            long above = Math.max(number - high, 0);
            return below + above + (high - low) * (high - low) * (high - low);
        }
    }

    static synchronized long sumOfDistances(int count) {
        long sum = 0;
        for (int number = 0; number < count; number++) {
            sum += new Range(number + 2, number + 3).distanceTo(number);
        }
        return sum;
    }

    public static void main(String[] args) {
        for (int call = 0; call < 1_000; call++) {
            Check.equal(6, sumOfDistances(2));
        }
        Check.that(Allocations.once(6, () -> sumOfDistances(2)) > 0, "the method has tier 1 code");
        int count = 10_000_000;
        Check.that(Allocations.once(3L * count, () -> sumOfDistances(count)) < count, "the loop has left tier 1 code");
        Check.that(!Thread.holdsLock(Tiers.class), "the frame has kept track of its lock");
        Check.done();
    }
}
