// flags: -Xbatch -XX:-TieredCompilation -XX:CompileThreshold=500
// jdk: 25 28

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;

/** An index that wraps into range, or one that only dead code uses, touches nothing but what Java says it does. */
public class WrappedIndexes {
    static final int SIZE = 400;
    static int[] kept, keptAgain;

    interface Loop {
        void fill(int[] numbers, int start, int end, int base);
    }

    static void masked(int[] numbers, int start, int end, int base) {
        for (int i = start; i < end; i++) {
            if (i - base >= 0 && i - base < numbers.length) numbers[i - base] = 7;
        }
    }

    static void breaking(int[] numbers, int start, int end, int base) {
        for (int i = start; i < end; i++) {
            if (i - base < 0 || i - base >= numbers.length) break;
            numbers[i - base] = 7;
        }
    }

    static void buffered(int[] numbers, int start, int end, int base) {
        ByteBuffer buffer = ByteBuffer.allocate(SIZE);
        for (int i = start; i < end; i++) {
            if (i - base < 0 || i - base >= SIZE) break;
            buffer.put(i - base, (byte) 7);
        }
        Arrays.setAll(numbers, buffer::get);
    }

    static int tail(int[] numbers) {
        return numbers.length > 6 ? numbers[3] + numbers[4] + numbers[5] + numbers[6] : 0;
    }

    /** Inlines `tail`, whose loads lie beyond these arrays. */
    static int merged(boolean isFirst, boolean keeps, int number) {
        int[] one = isFirst ? new int[] {number} : new int[] {-number}, other = isFirst ? new int[] {1} : new int[] {number};
        int sum = tail(one) + tail(other);
        if (keeps) {
            kept = one;
            keptAgain = other;
        }
        return sum + one[0] + other[0];
    }

    public static void main(String[] args) {
        for (Loop loop : List.<Loop>of(WrappedIndexes::masked, WrappedIndexes::breaking, WrappedIndexes::buffered)) {
            for (int call = 0; call < 3000; call++) {
                loop.fill(new int[SIZE], 10, call % 2 == 0 ? SIZE - 50 : SIZE + 50, call % 3 == 0 ? 20 : 5);
            }
            int[] numbers = new int[SIZE], expected = new int[SIZE];
            loop.fill(numbers, Integer.MIN_VALUE, Integer.MIN_VALUE + 300, Integer.MAX_VALUE);
            Arrays.fill(expected, 1, 301, 7);
            Check.equal(Arrays.toString(expected), Arrays.toString(numbers));
        }
        for (int call = 0; call <= 20_000; call++) {
            Check.equal(call % 3 == 0 ? call + 1 : 0, tail(new int[8]) + merged(call % 3 == 0, call == 20_000, call));
        }
        System.gc();
        Check.equal("[-20000][20000]", Arrays.toString(kept) + Arrays.toString(keptAgain));
        Check.done();
    }
}
