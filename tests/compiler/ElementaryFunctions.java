// flags: -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,ElementaryFunctions::*
// also: -Xverify:all
// jdk: 25 28
// graph functions: 8 CallLeaf
// graph square: 0 CallLeaf

import java.lang.reflect.Modifier;
import java.math.BigInteger;
import java.util.Random;
import java.util.stream.IntStream;

/** {@code Math}'s sines, powers and logarithms keep their specification, and give the same bits in every tier. */
public class ElementaryFunctions {
    static final double INFINITY = Double.POSITIVE_INFINITY;
    static final double[] EDGES = {
        0.0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 1e300, -1e300, Double.MIN_VALUE, INFINITY, -INFINITY, Double.NaN,
        Double.longBitsToDouble(0x7ff0_0000_0000_0001L)
    };

    static double[] functions(double x, double y) {
        return new double[] {Math.sin(x), Math.cos(x), Math.tan(x), Math.exp(x), Math.log(x), Math.pow(x, y), Math.log10(x), Math.cbrt(x)};
    }

    static double square(double x) {
        return Math.pow(x, 2);
    }

    /** Zeros, infinities and NaNs are prescribed. Other results lie within an ulp of the truth, as StrictMath's do. */
    static double[] checked(double x, double y) {
        double[] results = functions(x, y), strict = {
            StrictMath.sin(x), StrictMath.cos(x), StrictMath.tan(x), StrictMath.exp(x), StrictMath.log(x), StrictMath.pow(x, y),
            StrictMath.log10(x), StrictMath.cbrt(x)
        };
        for (int i = 0; i < strict.length; i++) {
            if (strict[i] == 0 || !Double.isFinite(strict[i])) {
                Check.equal(strict[i], results[i]);
            } else {
                Check.that(Math.abs(results[i] - strict[i]) <= Math.ulp(strict[i]), "function " + i + " of " + x + " and " + y);
            }
        }
        return results;
    }

    /** For each exponent, the double that comes closest to a multiple of pi/2, from the continued fraction of their ratio. */
    static double[] anglesNearPoles() {
        int bits = 1400;
        BigInteger halfPi = arctanOfInverse(5, bits).shiftLeft(3).subtract(arctanOfInverse(239, bits).shiftLeft(1));
        return IntStream.rangeClosed(-52, 970).mapToDouble(exponent -> {
            BigInteger dividend = halfPi, divisor = BigInteger.ONE.shiftLeft(bits + exponent).mod(halfPi);
            for (BigInteger before = BigInteger.ZERO, last = BigInteger.ONE; ; ) {
                BigInteger[] step = dividend.divideAndRemainder(divisor);
                BigInteger next = step[0].multiply(last).add(before);
                if (next.bitLength() > 53) {
                    return Math.scalb(last.doubleValue(), exponent);
                }
                dividend = divisor;
                divisor = step[1];
                before = last;
                last = next;
            }
        }).toArray();
    }

    static BigInteger arctanOfInverse(int n, int bits) {
        BigInteger power = BigInteger.ONE.shiftLeft(bits).divide(BigInteger.valueOf(n)), sum = BigInteger.ZERO;
        for (int k = 1; power.signum() != 0; k += 2, power = power.divide(BigInteger.valueOf(n * n))) {
            sum = sum.add(power.divide(BigInteger.valueOf(k % 4 == 1 ? k : -k)));
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        double[] inputs = new Random(1).doubles(200, -30, 30).toArray();
        System.arraycopy(EDGES, 0, inputs, 0, EDGES.length);
        double[][] interpreted = new double[inputs.length][];
        for (int i = 0; i < inputs.length; i++) {
            interpreted[i] = checked(inputs[i], 1.7);
        }
        for (double y : inputs) {
            for (double x : inputs) {
                checked(x, y);
                Check.equal(functions(x, 2)[5], square(x));
            }
        }
        for (int i = 0; i < inputs.length; i++) {
            Check.equal(interpreted[i], functions(inputs[i], 1.7));
        }
        for (long exponent = 0, power = 1; exponent <= 33; exponent++, power *= 3) {
            Check.equal((double) power, Math.pow(3, exponent));
        }
        for (double angle : anglesNearPoles()) {
            checked(angle, 1);
            checked(-angle, 1);
        }
        var sine = Math.class.getMethod("sin", double.class);
        Check.equal("public static", Modifier.toString(sine.getModifiers()));
        Check.equal(Math.sin(0.7), (double) sine.invoke(null, 0.7));
        Check.done();
    }
}
