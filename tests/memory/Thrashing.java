// hotspot: no
// A heap that only thrashes ends in an error, and one that is nearly full of lasting objects does not.
// flags: -Xmx32m
// jdk: 25 28
import java.lang.management.ManagementFactory;
import java.util.Arrays;

public class Thrashing {
    static Object[] hoard;
    static Object garbage;

    static void grow(int links) {
        for (int i = 0; i < links; i++) {
            hoard = new Object[] {hoard};
        }
    }

    static void churn(int kibibytes) {
        for (int i = 0; i < kibibytes / 16; i++) {
            garbage = new byte[16_000];
        }
    }

    /** Fills the heap, and then frees about so much of it. */
    static void fillBut(int kibibytes) {
        Object[] spare = new Object[kibibytes];
        for (int i = 0; i < spare.length; i++) {
            spare[i] = new byte[1000];
        }
        try {
            grow(Integer.MAX_VALUE);
        } catch (OutOfMemoryError full) {
            Arrays.fill(spare, null);
        }
    }

    public static void main(String[] args) {
        var collector = ManagementFactory.getGarbageCollectorMXBeans().getLast();
        // Loads the class while there is room.
        Arrays.fill(new Object[1], null);
        fillBut(2500);
        churn(200_000);
        hoard = null;

        fillBut(1100);
        long before = collector.getCollectionCount();
        try {
            // At this rate, the last regions would last for thousands of full collections.
            while (true) {
                grow(10);
                churn(512);
            }
        } catch (OutOfMemoryError e) {
            hoard = null;
        }
        long count = collector.getCollectionCount() - before;
        Check.that(count < 50, count + " full collections");
        churn(100_000);
        Check.done();
    }
}
