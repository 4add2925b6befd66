// Soft references go when they have not been used for long, or before the heap starts to thrash.
// flags: -Xmx32m --add-opens java.base/java.lang.ref=ALL-UNNAMED
// jdk: 25 28
import java.lang.management.ManagementFactory;
import java.lang.ref.SoftReference;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;

public class SoftReferences {
    static class Impatient {
        public static void main(String[] args) throws Exception {
            SoftReference<byte[]> unused = new SoftReference<>(new byte[100]), used = new SoftReference<>(new byte[100]);
            for (int i = 0; i < 4; i++) {
                Thread.sleep(5);
                System.gc();
                used.get();
            }
            System.out.print(unused.refersTo(null) + " " + used.refersTo(null));
        }
    }

    static long fullCollections() {
        return ManagementFactory.getGarbageCollectorMXBeans().getLast().getCollectionCount();
    }

    /** The cache grows to twice the heap, amid much garbage. In a busy one, every entry is in use all the time. */
    static void outgrow(boolean isBusy) {
        List<SoftReference<byte[]>> cache = new ArrayList<>();
        Object[] recent = new Object[100];
        long before = fullCollections();
        for (int i = 0; i < 4000; i++) {
            cache.add(new SoftReference<>(new byte[16_000]));
            for (int j = 0; j < recent.length; j++) {
                recent[j] = new byte[2000];
            }
            for (int j = 0; isBusy && j < cache.size(); j++) {
                cache.get(j).get();
            }
        }
        long count = fullCollections() - before;
        Check.that(count <= 40, count + " full collections");
    }

    public static void main(String[] args) throws Exception {
        Field clock = SoftReference.class.getDeclaredField("clock");
        clock.setAccessible(true);
        SoftReference<byte[]> recent = new SoftReference<>(new byte[100]);
        System.gc();
        long before = clock.getLong(null);
        long collections = fullCollections();
        recent.get();
        Thread.sleep(50);
        System.gc();
        Check.equal(collections + 1, fullCollections());
        Check.that(clock.getLong(null) >= before + 49, "the clock counts milliseconds");
        Check.that(recent.get() != null, "a reference in use stays while there is room");

        Check.equal("true false", Child.output(0, Impatient.class, "-XX:SoftRefLRUPolicyMSPerMB=0"));
        Check.equal("false false", Child.output(0, Impatient.class));
        outgrow(false);
        outgrow(true);
        Check.done();
    }
}
