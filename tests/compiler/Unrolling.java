// flags: -Xbatch -XX:-TieredCompilation
// jdk: 25 28
// graph hash: 4 Binary.Mul in loops
// graph dot: 0 Branch
// graph dot: 0 Allocate|AllocateArray

/** A long loop makes several trips for each test, and one of a few known trips is no loop at all. */
public class Unrolling {
    static int hash(int[] numbers, int start, int end) {
        int hash = 0;
        for (int i = start; i < end; i++) {
            hash = hash * 37 + numbers[i];
        }
        return hash;
    }

    static long countDown(int first, int last) {
        long sum = 0;
        for (int i = first; i >= last; i -= 3) {
            sum = sum * 7 + i;
        }
        return sum;
    }

    static int dot(int x, int y, int z) {
        int[] vector = {x, y, z};
        int sum = 0;
        for (int element : vector) {
            sum += element * element;
        }
        return sum;
    }

    static long answer(int[] numbers, int length) {
        return hash(numbers, 3, length) + countDown(length, -length) + dot(length, 2, 3)
                + countDown(Integer.MAX_VALUE, Integer.MAX_VALUE - length)
                + countDown(Integer.MIN_VALUE + length, Integer.MIN_VALUE + 3);
    }

    public static void main(String[] args) {
        int[] numbers = new java.util.Random(1).ints(200).toArray();
        int[] lengths = {200, 0, 1, 4, 5, 6, 7, 8, 197, 198, 199};
        long[] interpreted = new long[lengths.length];
        for (int call = 0; call < 3_000; call++) {
            int index = call % lengths.length;
            long answer = answer(numbers, lengths[index]);
            if (call == index) {
                interpreted[index] = answer;
            }
            Check.equal(interpreted[index], answer);
        }
        Check.done();
    }
}
