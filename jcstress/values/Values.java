package values;

/**
 * A value class for each way that a slot is kept whole. Every part of a value is made from one number, which {@code read}
 * recovers: it answers 0 for null, and -1 if the parts disagree.
 */
class Values {
    /** Fits one word with its null marker. */
    value record Packed(short a, short b, short c) {
        Packed(int n) { this((short) n, (short) -n, (short) n); }
    }

    /** Fills a word, so its null marker lies outside. */
    value record Eight(int a, int b) {
        Eight(int n) { this(n, -n); }
    }

    value record Sixteen(long a, long b) {
        Sixteen(int n) { this(n, -n); }
    }

    /** Holds flat values of its own, and often spans two cache lines. */
    value record Large(long a, Sixteen b, Sixteen c, long d) {
        Large(int n) { this(n, new Sixteen(n), new Sixteen(n), -n); }
    }

    value record Named(String name, int a, int[] fresh) {
        Named(int n) { this(NAMES[n], n, new int[] {n}); }
    }

    private static final String[] NAMES = {"zero", "one", "two"};

    static int read(Packed v) { return v == null ? 0 : checked(v.a, v.b == -v.a && v.c == v.a); }
    static int read(Eight v) { return v == null ? 0 : checked(v.a, v.b == -v.a); }
    static int read(Sixteen v) { return v == null ? 0 : checked(v.a, v.b == -v.a); }
    static int read(Large v) { return v == null ? 0 : checked(v.a, read(v.b) == v.a && read(v.c) == v.a && v.d == -v.a); }
    static int read(Named v) { return v == null ? 0 : checked(v.a, v.name == NAMES[v.a] && v.fresh != null && v.fresh[0] == v.a); }

    /** No value is made from 0: that is a marker which says "present" beside the cells of a null. */
    private static int checked(long n, boolean partsAgree) {
        return partsAgree && n != 0 ? (int) n : -1;
    }
}
