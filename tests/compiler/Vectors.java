// flags: -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,Vectors::*
// jdk: 25 28
// graph scale: some Vector in loops
// graph smooth: some Vector in loops
// graph clamp: some Vector in loops
// graph shade: some Vector in loops
// graph total: some Vector in loops
// graph fill: some Vector in loops
// graph prefixSums: 0 Vector

import java.util.Arrays;
import java.util.Random;

/** Simple loops over arrays run as vectors, with the interpreter's results at every length and when arrays coincide. */
public class Vectors {
    static final int SIZE = 70;

    static void scale(double[] to, double[] from, double factor, int start, int end) {
        for (int i = start; i < end; i++) {
            to[i] += Math.sqrt(Math.abs(from[i])) * -factor;
        }
    }

    static void smooth(float[] to, float[] from, int[] weights, int end) {
        for (int i = 1; i < end - 1; i++) {
            to[i] = -from[i] / 3 + weights[i] * (from[i - 1] - from[i + 1]);
        }
    }

    static int clamp(short[] samples, int[] gains, int boost, int end) {
        int sum = boost;
        for (int i = 0; i < end; i++) {
            int loud = Math.max(-40_000, Math.min(40_000, samples[i] * (gains[i] + boost) >> 9));
            samples[i] = (short) loud;
            sum += loud;
        }
        return sum;
    }

    static void shade(byte[] to, byte[] from, char[] mask, int shift, int end) {
        for (int i = 0; i < end - shift; i++) {
            to[i + shift] = (byte) ((from[i] ^ mask[i] >>> 3) - (from[i] << 2));
        }
    }

    static long total(long[] numbers, int end) {
        long sum = 1;
        for (int i = 0; i < end; i++) {
            sum += numbers[i] >>> 7 | 1L << 40;
        }
        for (int i = 0; i < end; i++) {
            sum ^= numbers[i];
        }
        return sum;
    }

    static void fill(byte[] bytes, byte filler, int start, int end) {
        for (int i = start; i < end; i++) {
            bytes[i] = filler;
        }
    }

    static void prefixSums(int[] numbers, int end) {
        for (int i = 1; i < end; i++) {
            numbers[i] += numbers[i - 1];
        }
    }

    static Object[] results(int end) {
        Random random = new Random(end);
        double[] doubles = random.doubles(SIZE, -1, 1).toArray();
        int[] ints = random.ints(SIZE, -900, 900).toArray();
        float[] floats = new float[SIZE];
        short[] shorts = new short[SIZE];
        char[] chars = new char[SIZE];
        byte[] bytes = new byte[SIZE];
        random.nextBytes(bytes);
        for (int i = 0; i < SIZE; i++) {
            floats[i] = random.nextFloat();
            shorts[i] = (short) random.nextInt();
            chars[i] = (char) random.nextInt();
        }
        boolean inPlace = end % 3 == 0;
        scale(doubles, inPlace ? doubles : doubles.clone(), 1.5, end % 5, end);
        smooth(floats, inPlace ? floats : floats.clone(), ints, end);
        shade(bytes, inPlace ? bytes : bytes.clone(), chars, end % 4, end);
        int sum = clamp(shorts, ints, end, end);
        prefixSums(ints, end);
        byte[] filled = new byte[SIZE];
        fill(filled, (byte) -end, end % 3, end);
        long total = total(random.longs(SIZE).toArray(), end);
        return new Object[] {doubles, floats, shorts, bytes, ints, filled, sum, total};
    }

    public static void main(String[] args) {
        Object[] interpreted = new Object[SIZE + 1];
        Arrays.setAll(interpreted, Vectors::results);
        for (int call = 0; call < 50 * SIZE; call++) {
            Check.equal(interpreted[call % (SIZE + 1)], results(call % (SIZE + 1)));
        }
        Check.done();
    }
}
