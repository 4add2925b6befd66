// flags: -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,VectorForms::*
// jdk: 25 28
// graph bytes: some Vector in loops
// graph widths: some Vector in loops
// graph extremes: some Vector in loops
// graph choices: some Vector in loops
// graph guardedStore: some Vector on x86_64
// graph rounded: some Vector in loops
// graph halves: some Vector in loops
// graph descending: some Vector in loops
// graph inclusive: some Vector in loops
// graph unequal: some Vector in loops
// graph bottomTested: some Vector in loops
// graph longCounter: some Vector in loops
// graph twoRows: some Vector in loops
// graph segment: some Vector in loops
// graph buffer: some Vector in loops
// graph intoField: some Vector in loops

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.IntBuffer;
import java.util.Arrays;
import java.util.Random;

/** Each form of loop that runs as vectors gives the interpreter's results, at every length and on awkward numbers. */
public class VectorForms {
    static final int SIZE = 200, CASES = 90;
    static final float[] AWKWARD = {Float.NaN, -0f, 0.5f, -0.5f, 0.49999997f, 2.5f, 8_388_609f, 3e9f, -3e9f, 65_520f, 1e-7f};
    static final MemorySegment MEMORY = java.lang.foreign.Arena.global().allocate(ValueLayout.JAVA_INT, SIZE);
    static final IntBuffer BUFFER = ByteBuffer.allocateDirect(4 * SIZE).order(ByteOrder.nativeOrder()).asIntBuffer();

    int total;

    static void bytes(byte[] to, byte[] from, short[] shorts, int end) {
        for (int i = 0; i < end; i++) {
            to[i] = (byte) (from[i] * 3 + (to[i] >> 2) - ((from[i] & 255) >>> 1));
            shorts[i] = (short) (shorts[i] * shorts[i] >> 3);
        }
    }

    static long widths(byte[] bytes, float[] floats, double[] doubles, int[] ints, int end) {
        long sum = 0;
        for (int i = 0; i < end; i++) {
            doubles[i] = floats[i] * (double) bytes[i];
            ints[i] = (int) floats[i];
            sum += ints[i];
        }
        return sum;
    }

    static double[] extremes(int[] ints, float[] floats, int end) {
        int least = Integer.MAX_VALUE, all = -1;
        float most = -1;
        for (int i = 0; i < end; i++) {
            least = Math.min(least, ints[i]);
            all &= ints[i] | 0x7ff0;
            most = Math.max(most, floats[i]);
        }
        return new double[] {least, all, most};
    }

    static int choices(int[] ints, float[] floats, int end) {
        int count = 0;
        for (int i = 0; i < end; i++) {
            floats[i] = floats[i] > 0 ? floats[i] : floats[i] * 0.125f;
            if (ints[i] % 2 == 0 == ints[i] < 0) {
                count++;
            }
        }
        return count;
    }

    static void guardedStore(int[] ints, int end) {
        for (int i = 0; i < end; i++) {
            if (ints[i] < 0) {
                ints[i] = 7;
            }
        }
    }

    static void rounded(int[] ints, float[] floats, double[] doubles, int end) {
        for (int i = 0; i < end; i++) {
            ints[i] = Math.round(Math.fma(floats[i], 1, -0f));
            doubles[i] = Math.floor(doubles[i]) + Math.rint(doubles[i]);
        }
    }

    static void halves(short[] shorts, float[] floats, int end) {
        for (int i = 0; i < end; i++) {
            shorts[i] = Float.floatToFloat16(Float.float16ToFloat((short) (shorts[i] & 0x3fff)) + floats[i]);
        }
    }

    static void descending(int[] ints, int distance, int end) {
        for (int i = end - 1; i >= distance; i--) {
            ints[i] += ints[i - distance];
        }
    }

    static void inclusive(int[] ints, int last) {
        for (int i = 0; i <= last; i++) {
            ints[i] ^= i;
        }
    }

    static void unequal(int[] ints, int end) {
        for (int i = 0; i != end; i++) {
            ints[i] *= 5;
        }
    }

    static int bottomTested(int[] ints, int end) {
        int i = 0, sum = 0;
        do {
            sum += ints[i];
        } while (++i < end);
        return sum + i;
    }

    static void longCounter(int[] ints, long end) {
        for (long i = 0; i < end; i++) {
            ints[(int) i] -= 9;
        }
    }

    static void twoRows(int[] table, int row, int other, int width) {
        for (int i = 0; i < width; i++) {
            table[row + i] += table[other + i];
        }
    }

    static int segment(MemorySegment memory, int end) {
        int sum = 0;
        for (int i = 0; i < end; i++) {
            memory.setAtIndex(ValueLayout.JAVA_INT, i, i * end);
            sum += memory.getAtIndex(ValueLayout.JAVA_INT, i);
        }
        return sum;
    }

    static void buffer(IntBuffer buffer, int[] ints, int end) {
        for (int i = 0; i < end; i++) {
            buffer.put(i, ints[i] + 1);
        }
    }

    void intoField(int[] ints, int end) {
        for (int i = 0; i < end; i++) {
            total += ints[i];
        }
    }

    static Object[] results(int number) {
        Random random = new Random(number * 0x9E3779B97F4A7C15L);
        int end = 1 + number * 37 % (SIZE - 1);
        int[] ints = random.ints(SIZE).toArray(), converted = new int[SIZE], whole = new int[SIZE];
        double[] doubles = new double[SIZE];
        float[] floats = new float[SIZE];
        short[] shorts = new short[SIZE];
        byte[] bytes = new byte[SIZE], others = new byte[SIZE];
        random.nextBytes(bytes);
        for (int i = 0; i < SIZE; i++) {
            floats[i] = random.nextInt(40) < number % 4 ? AWKWARD[random.nextInt(AWKWARD.length)] : random.nextFloat(-900, 900);
            shorts[i] = (short) random.nextInt();
        }
        bytes(number % 3 == 0 ? bytes : others, bytes, shorts, end);
        Object[] numbers = {widths(bytes, floats, doubles, converted, end), extremes(ints, floats, end), choices(ints, floats, end)};
        rounded(whole, floats, doubles, end);
        halves(shorts, floats, end);
        guardedStore(ints, end);
        descending(ints, number % 20, end);
        inclusive(ints, end - 1);
        unequal(ints, end);
        longCounter(ints, end);
        twoRows(ints, random.nextInt(SIZE / 2), random.nextInt(SIZE / 2), end / 2);
        buffer(BUFFER, ints, end);
        VectorForms holder = new VectorForms();
        holder.intoField(ints, end);
        Object[] sums = {bottomTested(ints, end), segment(MEMORY, end), BUFFER.slice(0, end).hashCode(), holder.total};
        return new Object[] {numbers, sums, ints, converted, whole, doubles, floats, shorts, bytes, others};
    }

    public static void main(String[] args) {
        Object[] interpreted = new Object[CASES];
        Arrays.setAll(interpreted, VectorForms::results);
        for (int call = 0; call < 20 * CASES; call++) {
            Check.equal(interpreted[call % CASES], results(call % CASES));
        }
        Check.done();
    }
}
