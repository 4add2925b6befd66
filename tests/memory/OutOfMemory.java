// An exhausted heap is an error that a program can catch and recover from.
// flags: -Xmx16m
// also: -Xint
public class OutOfMemory {
    static Object[] hoard;

    static void fill(int size) {
        try {
            while (true) {
                Object[] link = new Object[size];
                link[0] = hoard;
                hoard = link;
            }
        } finally {
            hoard = null;
        }
    }

    public static void main(String[] args) throws Throwable {
        Check.that(Runtime.getRuntime().maxMemory() <= 16 << 20, "the limit holds");
        for (int size : new int[] {4, 1000, 500_000, 4}) {
            Check.equal("Java heap space", Check.thrown(OutOfMemoryError.class, () -> fill(size)).getMessage());
            Check.equal(8 << 20, new byte[8 << 20].length);
        }
        new Task(() -> Check.thrown(OutOfMemoryError.class, () -> fill(100))).finish();
        Check.thrown(OutOfMemoryError.class, () -> hoard = new long[1000][100_000]);
        Throwable tooLong = Check.thrown(OutOfMemoryError.class, () -> hoard = new Object[Integer.MAX_VALUE]);
        Check.equal("Requested array size exceeds VM limit", tooLong.getMessage());
        Check.done();
    }
}
