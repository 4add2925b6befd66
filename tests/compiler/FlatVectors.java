// flags: --enable-preview -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,FlatVectors::*
// also: -XX:-UseCompactObjectHeaders -XX:-UseCompressedClassPointers
// graph multiply: 3 CallLeaf
// graph multiply: 6 Vector.StoreRow
// graph norms: 1 CallLeaf
// graph norms: some Vector.Unary
// graph move: 2 CallLeaf
// graph move: 9 Vector.StoreRow
// graph checksum: 1 CallLeaf
// graph checksum: 1 Vector.Extract
// graph fill: 1 CallLeaf
// graph fill: some Vector.Store|Vector.StoreRow
// graph conjugate: 0 CallLeaf
// graph conjugate: some Vector in loops
// graph runningTotals: 0 Vector

import java.util.Arrays;
import java.util.Random;
import java.util.function.Supplier;

/**
 * Loops over flat arrays run as vectors, with the interpreter's results at every length, when arrays coincide, and when they
 * meet a null. Each of them makes a call for each array whose markers it tests, or sets without a test.
 */
public class FlatVectors {
    static final int SIZE = 110;

    value record Complex(double re, double im) {
        Complex times(Complex o) { return new Complex(re * o.re - im * o.im, re * o.im + im * o.re); }
    }

    value record Vec3(float x, float y, float z) {
        Vec3 plus(Vec3 o) { return new Vec3(x + o.x, y + o.y, z + o.z); }
        Vec3 scaled(float by) { return new Vec3(x * by, y * by, z * by); }
    }

    value record Reading(int sensor, float level, int low, int high, int flags) {}

    static void multiply(Complex[] to, Complex[] a, Complex[] b, int start, int end) {
        for (int i = start; i < end; i++) {
            to[i] = a[i].times(b[i]);
        }
    }

    static void norms(double[] to, Complex[] from, int end) {
        for (int i = 1; i < end; i++) {
            Complex number = from[i - 1];
            to[i] = Math.sqrt(number.re * number.re + number.im * number.im);
        }
    }

    static void move(Vec3[] positions, Vec3[] speeds, Vec3 wind, float time, int end) {
        for (int i = 0; i < end; i++) {
            positions[i] = positions[i].plus(speeds[i].plus(wind).scaled(time));
        }
    }

    static int checksum(Reading[] readings) {
        int sum = 0;
        for (Reading reading : readings) {
            sum = sum + (reading.high - reading.low) + reading.flags;
        }
        return sum;
    }

    static void fill(Long[] numbers, long filler, int start, int end) {
        for (int i = start; i < end; i++) {
            numbers[i] = filler;
        }
    }

    static void conjugate(double[] pairs, int count) {
        for (int i = 0; i < count; i++) {
            double re = pairs[2 * i], im = pairs[2 * i + 1];
            pairs[2 * i] = re + 1;
            pairs[2 * i + 1] = -im;
        }
    }

    static void runningTotals(Vec3[] steps, int end) {
        for (int i = 1; i < end; i++) {
            steps[i] = steps[i].plus(steps[i - 1]);
        }
    }

    static <T> T[] filled(T[] array, Supplier<T> element) {
        Arrays.setAll(array, _ -> element.get());
        return array;
    }

    static Object[] results(int end) {
        Random random = new Random(end);
        Supplier<Complex> complex = () -> new Complex(random.nextDouble(), random.nextDouble());
        Supplier<Vec3> vector = () -> new Vec3(random.nextFloat(), random.nextFloat(), random.nextFloat());
        Complex[] a = filled(new Complex[SIZE], complex), b = filled(new Complex[SIZE + 3], complex);
        Complex[] products = end % 3 == 0 ? a : new Complex[SIZE + 1];
        multiply(products, a, b, end % 5, end);
        double[] norms = new double[SIZE];
        norms(norms, b, end);
        Vec3[] positions = filled(new Vec3[SIZE], vector);
        move(positions, end % 4 == 0 ? positions : filled(new Vec3[SIZE], vector), vector.get(), 0.25f, end);
        runningTotals(positions, end);
        int checksum = checksum(filled(new Reading[end], () -> new Reading(1, 2, random.nextInt(), random.nextInt(), end)));
        Long[] numbers = new Long[SIZE];
        fill(numbers, end - 50, end % 7, end);
        double[] pairs = random.doubles(2 * SIZE).toArray();
        conjugate(pairs, end);
        return new Object[] {products, norms, positions, checksum, numbers, pairs};
    }

    /** The trips before the null have their effect, and no later one has. */
    static void stopsAtNull(int gap) {
        Complex[] factors = filled(new Complex[SIZE], () -> new Complex(0, 2)), products = new Complex[SIZE];
        Complex[] holed = factors.clone(), expected = new Complex[SIZE];
        holed[gap] = null;
        Arrays.fill(expected, 0, gap, new Complex(-4, 0));
        Check.thrown(NullPointerException.class, () -> multiply(products, factors, holed, 0, SIZE));
        Check.equal(expected, products);
    }

    public static void main(String[] args) {
        Object[] interpreted = new Object[SIZE + 1];
        Arrays.setAll(interpreted, FlatVectors::results);
        for (int call = 0; call < 30 * SIZE; call++) {
            Check.equal(interpreted[call % (SIZE + 1)], results(call % (SIZE + 1)));
        }
        stopsAtNull(61);
        Check.done();
    }
}
