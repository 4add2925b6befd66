// hotspot: no
// flags: -Xmx32m
// jdk: 25 28
import java.lang.ref.SoftReference;

/** A heap that has been full behaves as before once there is room. */
public class AfterExhaustion {
    static int tooLong = Integer.MAX_VALUE;
    static Object[] hoard;
    static Object sink;

    static void fillBut(int kibibytes) {
        try {
            while (true) {
                hoard = new Object[] {hoard, new byte[1000]};
            }
        } catch (OutOfMemoryError full) {
            for (int i = 0; i < kibibytes; i++) {
                hoard = (Object[]) hoard[0];
            }
        }
        System.gc();
    }

    /** Errors that needed no collection fill the last free region, and then the reserve. */
    static void withTheReserveInUse() {
        fillBut(600);
        for (int i = 0; i < 20_000; i++) {
            try {
                sink = new long[tooLong];
            } catch (OutOfMemoryError e) {
                sink = null;
            }
        }
        byte[] fits = new byte[1000];
        hoard = null;
        Check.equal(1000, fits.length);
    }

    /** How full the heap once was says nothing of a soft reference that is in use now. */
    static void withASoftReference() {
        Object[] recent = new Object[4000];
        fillBut(1500);
        SoftReference<byte[]> hot = new SoftReference<>(new byte[100]);
        hoard = null;
        for (int i = 0; i < 100_000; i++) {
            recent[i % recent.length] = new byte[1000];
            Check.that(hot.get() != null, "a reference in use stays");
        }
    }

    public static void main(String[] args) {
        withTheReserveInUse();
        withASoftReference();
        Check.done();
    }
}
