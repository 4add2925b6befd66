// flags: -Xbatch -XX:-TieredCompilation -XX:DisablePass=unroll
// jdk: 25 28
// graph sum: 0 Guard in loops
// graph hash: 0 Guard|Poll in loops
// graph smooth: 0 Guard in loops
// graph smooth: 3 Load|LoadClass in loops
// graph smooth: some Vector.Load in loops
// graph fillDown: 0 Guard in loops
// graph sumByLong: 0 Guard in loops
// graph scale: 0 Guard in loops

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;

/** Counted loops check their ranges before they start, and still fail at the very element where Java says they do. */
public class RangeChecks {
    int[] weights = {5};

    static long sum(int[] numbers) {
        long sum = 0;
        for (int number : numbers) {
            sum += number;
        }
        return sum;
    }

    static int hash(int[] numbers) {
        int hash = 1;
        for (int number : numbers) {
            hash = hash * 31 + number;
        }
        return hash;
    }

    void smooth(int[] from, int[] to, int start, int end) {
        for (int i = start; i < end; i++) {
            to[i] = from[i - 1] + from[i] + from[i + 1] + weights.length;
        }
    }

    static void fillDown(int[] numbers, int first, int stride) {
        for (int i = first; i >= 0; i -= 2) {
            numbers[i * stride] = i + 1;
        }
    }

    static int upToTheLargestInt(int[] numbers, int start, int limit) {
        int trips = 0;
        for (int i = start; i <= limit; i++) {
            trips += 1 + numbers[i - start];
        }
        return trips;
    }

    static long sumByLong(int[] numbers, long start, long end) {
        long sum = 0;
        for (long i = start; i < end; i += 3) {
            sum += numbers[(int) i];
        }
        return sum;
    }

    static void scale(MemorySegment segment, long offset, long count) {
        for (long i = 0; i < count; i++) {
            segment.set(ValueLayout.JAVA_INT, offset + 4 * i, 2 * segment.get(ValueLayout.JAVA_INT, offset + 4 * i) + 1);
        }
    }

    static void segments(int[] ones) {
        Arena arena = Arena.ofConfined();
        MemorySegment segment = arena.allocate(ValueLayout.JAVA_INT, 40);
        for (int call = 0; call < 2_000; call++) {
            Check.equal(14, sumByLong(ones, 0, 40));
            scale(segment, 0, 40);
        }
        Check.equal(2, sumByLong(ones, 1L << 48, (1L << 48) + 4));
        Check.thrown(ArrayIndexOutOfBoundsException.class, () -> sumByLong(ones, 1, 41));

        segment.fill((byte) 0);
        Check.thrown(IndexOutOfBoundsException.class, () -> scale(segment, 8, 39));
        Check.equal(38, sum(segment.toArray(ValueLayout.JAVA_INT)));
        Check.thrown(IllegalArgumentException.class, () -> scale(segment, 2, 30));
        arena.close();
        Check.thrown(IllegalStateException.class, () -> scale(segment, 0, 40));
    }

    public static void main(String[] args) {
        RangeChecks filter = new RangeChecks();
        int[] ones = new int[40];
        Arrays.fill(ones, 1);
        for (int call = 0; call < 2_000; call++) {
            Check.equal(40, sum(ones));
            Check.equal(Arrays.hashCode(ones), hash(ones));
            filter.smooth(ones, new int[40], 1, 39);
            fillDown(new int[40], 19, 2);
            Check.equal(40, upToTheLargestInt(ones, 100, 119));
        }

        int[] smoothed = new int[40];
        filter.smooth(null, null, 5, 5);
        Check.thrown(ArrayIndexOutOfBoundsException.class, () -> filter.smooth(ones, smoothed, 30, 40));
        Check.equal(9 * 4, sum(smoothed));

        int[] filled = new int[40];
        Check.thrown(ArrayIndexOutOfBoundsException.class, () -> fillDown(filled, 4, (1 << 30) + 1));
        Check.equal(5, filled[4]);

        int largest = Integer.MAX_VALUE;
        var failure = Check.thrown(ArrayIndexOutOfBoundsException.class,
                () -> upToTheLargestInt(ones, largest - 9, largest));
        Check.contains("Index 40 out of bounds for length 40", failure.getMessage());
        segments(ones);
        Check.done();
    }
}
