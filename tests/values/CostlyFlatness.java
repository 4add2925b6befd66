// An Object[] takes the way back if threads keep storing to it, or if it keeps being copied to references. Reading it together does not.
// hotspot: no
// flags: --enable-preview -Xbatch
import java.util.Arrays;

public class CostlyFlatness {
    static final int LENGTH = 4096, MOST_ROUNDS = 20_000;

    value record Read(long a, long b) {}
    value record Stored(long a, long b) {}
    value record Copied(long a, long b) {}

    static Object[] flat(Object value) {
        Object[] array = Arrays.copyOf(Layouts.flat(_ -> value), LENGTH);
        Arrays.fill(array, value);
        Check.that(isFlat(array), "it starts flat");
        return array;
    }

    static boolean isFlat(Object[] array) {
        return Allocations.once(LENGTH, () -> array.clone().length) > 16 * LENGTH;
    }

    static void readTogether() throws Throwable {
        Object[] array = flat(new Read(1, 2));
        Task.together(2, () -> {
            for (int round = 0; round < 2000; round++) {
                long sum = 0;
                for (Object element : array) {
                    sum += ((Read) element).b;
                }
                Check.equal(2 * LENGTH, sum);
            }
        });
        Check.that(isFlat(array), "it stays flat");
    }

    static void store(Object[] array) {
        for (int i = 0; i < 64 * LENGTH; i++) {
            array[i % LENGTH] = new Stored(i % LENGTH, 2);
        }
    }

    static void storedTogether() throws Throwable {
        Object[] array = flat(new Stored(1, 2));
        for (int round = 0; isFlat(array); round++) {
            Check.that(round < MOST_ROUNDS, "it gets references in the end");
            Task.together(2, () -> store(array));
        }
        Check.equal(new Stored(7, 2), array[7]);
    }

    static void copiedOut() {
        Object[] array = flat(new Copied(1, 2)), target = new Record[LENGTH];
        for (int round = 0; isFlat(array); round++) {
            Check.that(round < MOST_ROUNDS, "it gets references in the end");
            System.arraycopy(array, 0, target, 0, LENGTH);
        }
        Check.that(Arrays.equals(array, target), "it has its elements");
    }

    public static void main(String[] args) throws Throwable {
        readTogether();
        storedTogether();
        copiedOut();
        Check.done();
    }
}
