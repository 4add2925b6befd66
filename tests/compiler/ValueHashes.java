// flags: --enable-preview -Xbatch -XX:-TieredCompilation
// also: -XX:-UseCompressedOops -XX:-UseCompactObjectHeaders
// graph hash: 0 Allocate|AllocateArray
// graph areSame: 0 Allocate|AllocateArray
// graph areSame: 0 Call|CallLeaf|CallRuntime

/** The identity hash and {@code ==} of a value of a known class are code on its fields, and agree with the runtime. */
public class ValueHashes {
    static value class Mixed {
        byte small;
        boolean flag;
        char letter;
        short medium;
        float single;
        long wide;
        double real;
        String name;

        Mixed(int seed, String name) {
            small = (byte) -seed;
            flag = (seed & 1) != 0;
            letter = (char) (seed * 40_503);
            medium = (short) -seed;
            single = seed / -3f;
            wide = seed * 0x9E3779B97F4A7C15L;
            real = 1.0 / seed;
            this.name = name;
        }
    }

    static int hash(int seed, String name) {
        return new Mixed(seed, name).hashCode() + 3 * System.identityHashCode(Long.valueOf(-seed));
    }

    static boolean areSame(int seed, int other) {
        return new Mixed(seed, "name") == new Mixed(other, "name");
    }

    public static void main(String[] args) {
        int[] interpreted = new int[50];
        for (int call = 0; call < 2_000; call++) {
            int seed = call % interpreted.length, hash = hash(seed, seed % 3 == 0 ? null : "name");
            if (call == seed) {
                interpreted[seed] = hash;
            }
            Check.equal(interpreted[seed], hash);
            Check.equal(seed == 7, areSame(seed, 7));
        }
        Check.done();
    }
}
