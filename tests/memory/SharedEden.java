// hotspot: no
// flags: -Xint -Xmn2m -XX:+PrintCounters --add-exports=java.base/jdk.internal.perf=ALL-UNNAMED
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.stream.Stream;

/** Threads that exhaust eden together stop the world once for each collection. */
public class SharedEden {
    static volatile Object sink;

    static long collections() {
        return ManagementFactory.getGarbageCollectorMXBeans().stream().mapToLong(GarbageCollectorMXBean::getCollectionCount).sum();
    }

    static void allocate() {
        for (int i = 0; i < 5000; i++) {
            sink = new byte[8000];
        }
    }

    public static void main(String[] args) throws Throwable {
        long before = collections();
        long stops = Counters.during("WorldStopped", () -> {
            for (Thread thread : Stream.generate(() -> Thread.ofPlatform().start(SharedEden::allocate)).limit(16).toList()) {
                thread.join();
            }
        });
        Check.that(stops > 100 && stops <= collections() - before, stops + " stops are those of collections");
        Check.done();
    }
}
