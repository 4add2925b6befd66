// Copies of long arrays, which stop at safepoints, give the results of short ones while the arrays are collected.
// flags: --enable-preview -Xmx512m
import java.util.Arrays;

public class LongCopies {
    static final int LENGTH = 2_200_000;

    value record Pair(String name, long number) {}

    static volatile boolean isOver;

    static int[] shifted(int length, int from, int to) {
        int[] numbers = new int[length];
        Arrays.setAll(numbers, i -> i);
        System.arraycopy(numbers, from, numbers, to, length - 3);
        return numbers.clone();
    }

    static void overlaps(int length) {
        int[] up = shifted(length, 0, 3), down = shifted(length, 3, 0);
        boolean isRight = true;
        for (int i = 0; i < length - 3; i++) {
            isRight &= up[i + 3] == i && down[i] == i + 3;
        }
        Check.that(isRight, "an overlapping copy of " + length);
    }

    static void references() {
        Object[] names = new Object[LENGTH];
        Arrays.fill(names, "old");
        names[LENGTH - 7] = new StringBuilder("young");
        Object[] grown = Arrays.copyOf(names.clone(), 4 * LENGTH + 100_000);
        Check.equal("young", grown[LENGTH - 7].toString());
        String[] strings = new String[LENGTH];
        Check.thrown(ArrayStoreException.class, () -> System.arraycopy(grown, 0, strings, 0, LENGTH));
        Check.that(strings[LENGTH - 8] == "old" && strings[LENGTH - 6] == null, "a copy stops at the first misfit");
    }

    static void flat() {
        Pair[] pairs = new Pair[600_000];
        Arrays.setAll(pairs, i -> new Pair(i % 1000 == 0 ? "pair " + i : null, i));
        System.arraycopy(pairs, 0, pairs, 1, pairs.length - 1);
        Pair[] copy = pairs.clone();
        for (int i = 0; i < pairs.length - 1; i += 1000) {
            Check.that(copy[i + 1].number() == i && copy[i + 1].name().equals("pair " + i), "a flat element has moved up");
        }
    }

    public static void main(String[] args) throws Throwable {
        for (int round = 0; round < 3000; round++) {
            overlaps(10);
        }
        Task collector = new Task(() -> {
            while (!isOver) {
                System.gc();
                Thread.sleep(100);
            }
        });
        overlaps(LENGTH);
        references();
        flat();
        isOver = true;
        collector.finish();
        Check.done();
    }
}
