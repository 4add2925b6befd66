// flags: -Xbatch -XX:-TieredCompilation
// jdk: 25 28
// graph narrow: 0 Binary.MulHigh|Binary.UMulHigh
// graph digits: 0 Binary.Shr|Binary.UShr
// graph beyondInt: 0 Binary.Shr
// graph isEven: 0 Binary

/** Division by a constant uses what is known of the dividend's range, and is exact at the ends of every range. */
public class Divisions {
    static final long[] EDGES = {0, Integer.MIN_VALUE, Integer.MAX_VALUE, Long.MIN_VALUE, Long.MAX_VALUE, 1L << 62, 99};

    static long narrow(int year) {
        return ((short) year * 367L - 362) / 12;
    }

    /** Not much wider than an int, so the high half of one product is the quotient. */
    static long beyondInt(int number) {
        return ((number & 0x7fffffff) + 399L) / 400;
    }

    static long bounded(long n) {
        return ((int) n * 367L - 362) / 12 + 3 * ((n >> 3) / 7) + 5 * ((n >> 2) % 7) + 7 * ((n >> 20) / 1_000_003) + 11 * ((n >>> 10) % -1023);
    }

    static int digits(int end) {
        int sum = 0;
        for (int i = 0; i < end; i++) {
            sum = sum * 3 + i % 8;
        }
        return sum;
    }

    static boolean isEven(long number) {
        return number % 2 == 0;
    }

    static long quotients(long n) {
        return n / 3 + 5 * (n / 7) + 11 * (n % 10) + 13 * (n / -100) + 17 * (n / 1_000_000_007) + n / (Long.MAX_VALUE - 2)
                + 19 * ((long) (int) n / 7) + (long) (int) n % Integer.MAX_VALUE + (n < 0 ? 0 : n % 60 + n / 16);
    }

    public static void main(String[] args) {
        long[] interpreted = new long[EDGES.length * 9];
        for (int call = 0; call < 3_000; call++) {
            int index = call % interpreted.length;
            long number = EDGES[index / 9] + index % 9 - 4;
            long answer = narrow((int) number * 4099) + digits(index) + (isEven(number) ? 1 : 0) + quotients(number)
                    + beyondInt((int) number) + bounded(number);
            if (call == index) {
                interpreted[index] = answer;
            }
            Check.equal(interpreted[index], answer);
        }
        Check.done();
    }
}
