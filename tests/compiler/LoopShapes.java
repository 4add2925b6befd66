// flags: -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,LoopShapes::*
// also: -XX:+IgnoreUnrecognizedVMOptions -XX:+DeoptimizeALot
// jdk: 25 28
// graph either: 0 Guard in loops
// graph joined: 0 Branch.Eq|Branch.Ne in loops
// graph mix: 0 Load in loops
// graph idle: 0 Poll|Branch in loops
// graph untilEqual: 0 Guard in loops
// graph atLeastOnce: 0 Guard in loops

import java.util.stream.IntStream;

/** Loops that are unswitched, peeled, made counted or removed do the same, also where the guesses behind that fail. */
public class LoopShapes {
    static final int[] NUMBERS = IntStream.range(0, 50).map(i -> i * i - 99).toArray();

    long state;

    static long either(int[] first, int[] second, boolean takesFirst, int end) {
        long hash = 0;
        for (int i = 0; i < end; i++) {
            hash = hash * 31 + (takesFirst ? first[i] : second[i] / 3);
        }
        return hash;
    }

    static long joined(int[] numbers, int end) {
        long hash = 0;
        boolean isFirst = true;
        for (int i = 0; i < end; i++) {
            if (!isFirst) {
                hash = hash * 7 + 1;
            }
            isFirst = false;
            hash = hash * 31 + numbers[i];
        }
        return hash;
    }

    void mix(int end) {
        for (int i = 0; i < end; i++) {
            state = state * 31 + i;
        }
    }

    /** The field of `other` may be the one that is kept in a register. */
    void mixBoth(LoopShapes other, int end) {
        for (int i = 0; i < end; i++) {
            state = state * 31 + i;
            other.state ^= 5;
        }
    }

    static long idle(int start, int end, long step) {
        long sum = 3;
        int i = start;
        for (; i <= end; i += 3) {
            sum += step;
        }
        return sum * 1000 + i;
    }

    static long untilEqual(int[] numbers, int start, int end) {
        long hash = 0;
        for (int i = start; i != end; i--) {
            hash = hash * 31 + numbers[i];
        }
        return hash;
    }

    static long atLeastOnce(int[] numbers, int start, int end) {
        long hash = 0;
        int last;
        do {
            last = numbers[start];
            hash = hash * 31 + last;
        } while (++start < end);
        return hash + last + start;
    }

    static long hashOf(IntStream indexes) {
        return indexes.mapToLong(i -> NUMBERS[i]).reduce(0, (hash, number) -> hash * 31 + number);
    }

    public static void main(String[] args) {
        long plain = hashOf(IntStream.range(0, 40)), backward = hashOf(IntStream.range(0, 40).map(i -> 45 - i));
        long thirds = either(null, NUMBERS, false, 40), separated = joined(NUMBERS, 40);
        LoopShapes expected = new LoopShapes(), aliased = new LoopShapes();
        expected.mix(40);
        aliased.mixBoth(aliased, 40);
        for (int call = 0; call < 2000; call++) {
            Check.equal(plain, either(NUMBERS, NUMBERS, true, 40));
            Check.equal(thirds, either(NUMBERS, NUMBERS, false, 40));
            Check.equal(separated, joined(NUMBERS, 40));
            LoopShapes one = new LoopShapes(), other = new LoopShapes();
            one.mix(40);
            other.mixBoth(other, 40);
            Check.that(one.state == expected.state && other.state == aliased.state, "the fields");
            Check.equal((3 + 14 * -5) * 1000 + 41, idle(-1, 40, -5));
            Check.equal(backward, untilEqual(NUMBERS, 45, 5));
            Check.equal(plain + NUMBERS[39] + 40, atLeastOnce(NUMBERS, 0, 40));
        }
        Check.equal(plain + thirds, either(NUMBERS, null, true, 40) + either(null, NUMBERS, false, 40));
        Check.equal(0, either(null, null, true, 0) + joined(null, 0));
        Check.equal(NUMBERS[0], joined(NUMBERS, 1));
        Check.equal(3009, idle(9, 8, 1));
        Check.equal(4012, idle(9, 9, 1));
        Check.equal((3 + 1_431_655_764L) * 1000 + Integer.MAX_VALUE - 3, idle(Integer.MIN_VALUE, Integer.MAX_VALUE - 5, 1));
        Check.equal(0, untilEqual(null, 7, 7));
        Check.thrown(ArrayIndexOutOfBoundsException.class, () -> untilEqual(NUMBERS, 5, 6));
        Check.equal(2L * NUMBERS[9] + 10, atLeastOnce(NUMBERS, 9, 3));
        Check.done();
    }
}
