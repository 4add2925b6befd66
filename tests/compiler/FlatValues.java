// Compiled code loads and stores flat values without allocating, whether their holder is owned or shared.
// hotspot: no
// flags: --enable-preview -Xbatch -XX:CompileCommand=dontinline,*Lambda*::compare
import java.util.Arrays;
import java.util.Comparator;

public class FlatValues {
    value record Complex(double re, double im) {
        Complex plus(Complex o) { return new Complex(re + o.re, im + o.im); }
        Complex minus(Complex o) { return new Complex(re - o.re, im - o.im); }
        Complex times(Complex o) { return new Complex(re * o.re - im * o.im, re * o.im + im * o.re); }
    }
    value record Named(String name, Integer count) {}

    static final class Counters {
        Integer packed = 0;
        Complex guarded = new Complex(0, 0);
        Named withReference = new Named("first", 0);
    }

    static final int SIZE = 16;
    static final Complex[] ROOTS = new Complex[SIZE / 2];

    /** Transforms an impulse in place, and answers the energy of the spectrum. */
    static long fft(Complex[] data) {
        for (int i = 0; i < SIZE; i++) {
            data[i] = new Complex(i == SIZE / 2 ? 3 : 0, 0);
        }
        for (int half = 1; half < SIZE; half *= 2) {
            for (int block = 0; block < SIZE; block += 2 * half) {
                for (int k = 0; k < half; k++) {
                    Complex even = data[block + k], odd = data[block + k + half].times(ROOTS[k * SIZE / (2 * half)]);
                    data[block + k] = even.plus(odd);
                    data[block + k + half] = even.minus(odd);
                }
            }
        }
        double energy = 0;
        for (Complex bin : data) {
            energy += bin.re * bin.re + bin.im * bin.im;
        }
        return Math.round(energy);
    }

    static long count(Counters it) {
        it.packed = 1000;
        it.guarded = new Complex(0, 0);
        it.withReference = new Named("next", null);
        for (int i = 0; i < 10; i++) {
            it.packed = it.packed + 1;
            it.guarded = it.guarded.plus(new Complex(1, 2));
            it.withReference = new Named(it.withReference.name, it.packed);
        }
        return it.withReference.count + (long) it.guarded.im;
    }

    static long swapAsObjects(Object[] array) {
        Object first = array[0];
        array[0] = array[1];
        array[1] = first;
        return array.length;
    }

    static void allocatesNothing(Complex[] data, Counters counters) {
        Check.equal(0, Allocations.whenHot(9 * SIZE, () -> fft(data)));
        Check.equal(0, Allocations.whenHot(1030, () -> count(counters)));
        Check.equal(0, Allocations.whenHot(SIZE, () -> swapAsObjects(data)));
    }

    static final Comparator<Complex> BY_RE = (a, b) -> Double.compare(a.re, b.re);

    static long sortedCopy(Complex[] original) {
        Complex[] copy = original.clone();
        Arrays.sort(copy, BY_RE);
        return (long) copy[1].re;
    }

    /** The comparator is not inlined, so a flat array would have two heap copies made for each comparison. */
    static void sitesLearnToPreferReferences() {
        Complex[] original = new Complex[4096];
        Arrays.setAll(original, i -> new Complex(i * 1237 % original.length, 0));
        for (int round = 0; Allocations.once(1, () -> sortedCopy(original)) >= 2 * 24 * original.length; round++) {
            Check.that(round < 2000, "in the end, each element is put on the heap once");
        }
    }

    value record Sample(double time, double level) {}

    static final int TABLE_SIZE = 1 << 17;
    static Sample[] table;

    static long fill(Sample[] samples, int step) {
        for (int i = 0; i < samples.length; i += step) {
            samples[i] = new Sample(i, step);
        }
        table = samples;
        return (long) samples[0].level;
    }

    static void onlySparseTablesGetReferences() {
        long sparse = 0, unfilled = 0, dense = 0;
        for (int round = 0; round < 3; round++) {
            sparse = Allocations.once(100, () -> fill(new Sample[TABLE_SIZE], 100));
            unfilled = Allocations.once(TABLE_SIZE, () -> fill(new Sample[TABLE_SIZE], TABLE_SIZE));
            dense = Allocations.once(4, () -> fill(new Sample[TABLE_SIZE], 4));
            // A table is judged when it has died.
            System.gc();
        }
        Check.that(sparse < 5 * TABLE_SIZE, "a sparse table holds references");
        Check.that(unfilled < 5 * TABLE_SIZE, "so does one that dies when it is hardly begun");
        Check.that(dense >= 17 * TABLE_SIZE, "a denser table stays flat");
    }

    public static void main(String[] args) throws Throwable {
        Arrays.setAll(ROOTS, k -> new Complex(Math.cos(2 * Math.PI * k / SIZE), -Math.sin(2 * Math.PI * k / SIZE)));
        Complex[] data = new Complex[SIZE];
        Counters counters = new Counters();
        allocatesNothing(data, counters);
        new Task(() -> allocatesNothing(data, counters)).finish();
        sitesLearnToPreferReferences();
        onlySparseTablesGetReferences();
        Check.done();
    }
}
