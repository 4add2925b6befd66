// jdk: 25 28
import static java.lang.management.MemoryNotificationInfo.*;

import com.sun.management.GarbageCollectionNotificationInfo;
import com.sun.management.GarbageCollectorMXBean;
import com.sun.management.GcInfo;
import java.lang.management.*;
import java.lang.ref.Reference;
import java.util.*;
import java.util.concurrent.*;
import java.util.function.ToLongFunction;
import javax.management.*;
import javax.management.openmbean.CompositeData;

/** Pools, collectors, thresholds and notifications are those of HotSpot's serial collector, with true numbers. */
public class MemoryBeans {
    public static void main(String[] args) throws Exception {
        String[] flags = {"-Xms16m", "-Xmx96m", "-Xmn8m", "-XX:+UseSerialGC", "-XX:-SegmentedCodeCache", "-XX:MarkSweepDeadRatio=0"};
        Check.contains("Checks passed", Child.output(0, Program.class, flags));
        String output = Child.output(0, WithoutExtensions.class, "--limit-modules=java.management");
        Check.contains("sun.management.GarbageCollectorImpl", output);
        Check.contains("Pause Full", output.substring(output.indexOf("on\n"), output.indexOf("off\n")));
        Check.that(output.endsWith("off\n"), output);
        Check.done();
    }

    public static class WithoutExtensions {
        public static void main(String[] args) {
            System.out.println(ManagementFactory.getGarbageCollectorMXBeans().getFirst().getClass());
            Check.that(ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getInit() > 0, "the heap has a size from the start");
            for (boolean isOn : new boolean[] {true, false}) {
                ManagementFactory.getMemoryMXBean().setVerbose(isOn);
                System.out.println(isOn ? "on" : "off");
                System.gc();
            }
        }
    }

    public static class Program {
        static final int MIB = 1 << 20;
        static final MemoryMXBean MEMORY = ManagementFactory.getMemoryMXBean();
        static final BlockingQueue<Notification> HEARD = new LinkedBlockingQueue<>();
        static volatile Thread notifier;
        static volatile Object garbage;
        static final NotificationListener LISTENER = (notification, handback) -> {
            notifier = Thread.currentThread();
            HEARD.add(notification);
        };

        public static void main(String[] args) throws Exception {
            pools();
            collections();
            thresholds();
            cpuTime();
            Check.done();
        }

        static MemoryPoolMXBean pool(String name) {
            return ManagementFactory.getMemoryPoolMXBeans().stream().filter(pool -> pool.getName().equals(name)).findAny().get();
        }

        static GarbageCollectorMXBean collector(String name) {
            return ManagementFactory.getPlatformMXBeans(GarbageCollectorMXBean.class).stream()
                    .filter(collector -> collector.getName().equals(name)).findAny().get();
        }

        static long ofHeap(Map<String, MemoryUsage> usages, ToLongFunction<MemoryUsage> part) {
            return List.of("Eden Space", "Survivor Space", "Tenured Gen").stream().map(usages::get).mapToLong(part).sum();
        }

        static void pools() {
            Check.equal(16 * MIB, MEMORY.getHeapMemoryUsage().getInit());
            Check.equal(Set.of("Eden Space", "Survivor Space"), Set.of(collector("Copy").getMemoryPoolNames()));
            Check.equal(List.of("MarkSweepCompact"), List.of(pool("Tenured Gen").getMemoryManagerNames()));
            Check.equal(List.of("Metaspace Manager"), List.of(pool("Metaspace").getMemoryManagerNames()));
            Check.that(!pool("Eden Space").isUsageThresholdSupported(), "eden always fills");
            Check.equal(null, pool("CodeCache").getCollectionUsage());
            Check.equal(null, collector("MarkSweepCompact").getLastGcInfo());

            MemoryPoolMXBean old = pool("Tenured Gen");
            System.gc();
            long empty = old.getUsage().getUsed();
            garbage = new byte[20 * MIB];
            System.gc();
            Check.that(Math.abs(old.getCollectionUsage().getUsed() - empty - 20 * MIB) < MIB, old.getCollectionUsage().toString());
            garbage = null;
            System.gc();
            Check.that(old.getUsage().getUsed() < empty + MIB && old.getPeakUsage().getUsed() > 20 * MIB, old.getPeakUsage().toString());
            old.resetPeakUsage();
            Check.equal(old.getUsage().getUsed(), old.getPeakUsage().getUsed());
        }

        static GarbageCollectionNotificationInfo nextCollection() throws InterruptedException {
            return GarbageCollectionNotificationInfo.from((CompositeData) HEARD.take().getUserData());
        }

        static void collections() throws Exception {
            GarbageCollectorMXBean young = collector("Copy"), full = collector("MarkSweepCompact");
            ((NotificationEmitter) young).addNotificationListener(LISTENER, null, null);
            long count = young.getCollectionCount();
            byte[] survivor = new byte[50_000];
            while (young.getCollectionCount() < count + 3) {
                garbage = new byte[1000];
            }
            for (int i = 1; i <= 3; i++) {
                GarbageCollectionNotificationInfo heard = nextCollection();
                Check.equal("Copy, end of minor GC, Allocation Failure", String.join(", ", heard.getGcName(), heard.getGcAction(), heard.getGcCause()));
                GcInfo info = heard.getGcInfo();
                Check.equal(count + i, info.getId());
                Check.that(info.getMemoryUsageBeforeGc().get("Eden Space").getUsed() > MIB, "eden was full");
                Check.equal(0, info.getMemoryUsageAfterGc().get("Eden Space").getUsed());
                Check.that(i > 1 || info.getMemoryUsageAfterGc().get("Survivor Space").getUsed() >= survivor.length, "the array survives");
            }
            Reference.reachabilityFence(survivor);
            Check.that(notifier.isDaemon() && notifier.getName().equals("Notification Thread"), notifier.toString());
            ((NotificationEmitter) young).removeNotificationListener(LISTENER);

            ((NotificationEmitter) full).addNotificationListener(LISTENER, null, null);
            System.gc();
            long committed = MEMORY.getHeapMemoryUsage().getCommitted();
            GarbageCollectionNotificationInfo heard;
            do {
                heard = nextCollection();
            } while (heard.getGcName().equals("Copy"));
            Check.equal("end of major GC, System.gc()", heard.getGcAction() + ", " + heard.getGcCause());
            GcInfo last = full.getLastGcInfo();
            Check.equal(full.getCollectionCount(), last.getId());
            Check.equal(heard.getGcInfo().getEndTime(), last.getEndTime());
            Check.that(last.getStartTime() <= last.getEndTime() && last.getEndTime() <= ManagementFactory.getRuntimeMXBean().getUptime(), "in the past");
            Check.equal(committed, ofHeap(last.getMemoryUsageAfterGc(), MemoryUsage::getCommitted));
            Check.that((Integer) last.get("GcThreadCount") >= 1, "a thread collected");
            ((NotificationEmitter) full).removeNotificationListener(LISTENER);
        }

        static void expect(String type, MemoryPoolMXBean pool, long count, long leastUsed) throws InterruptedException {
            Notification heard = HEARD.take();
            MemoryNotificationInfo info = MemoryNotificationInfo.from((CompositeData) heard.getUserData());
            Check.equal(List.of(type, pool.getName(), count), List.of(heard.getType(), info.getPoolName(), info.getCount()));
            Check.that(info.getUsage().getUsed() >= leastUsed, info.getUsage().toString());
        }

        static void thresholds() throws Exception {
            ((NotificationEmitter) MEMORY).addNotificationListener(LISTENER, null, null);
            MemoryPoolMXBean old = pool("Tenured Gen"), classes = pool("Metaspace");
            old.setUsageThreshold(15 * MIB);
            for (int count = 1; count <= 2; count++) {
                garbage = new byte[20 * MIB];
                System.gc();
                System.gc();
                expect(MEMORY_THRESHOLD_EXCEEDED, old, count, 15 * MIB);
                garbage = null;
                System.gc();
                Task.until(() -> !old.isUsageThresholdExceeded());
            }
            old.setUsageThreshold(0);

            garbage = new byte[20 * MIB];
            old.setCollectionUsageThreshold(15 * MIB);
            for (int count = 1; count <= 2; count++) {
                System.gc();
                expect(MEMORY_COLLECTION_THRESHOLD_EXCEEDED, old, count, 20 * MIB);
            }
            old.setCollectionUsageThreshold(0);

            long threshold = classes.getUsage().getUsed() + MIB;
            classes.setUsageThreshold(threshold);
            Definer loader = new Definer();
            for (int i = 0; HEARD.isEmpty(); i++) {
                loader.define("Filler" + i, builder -> {});
            }
            expect(MEMORY_THRESHOLD_EXCEEDED, classes, 1, threshold);
        }

        /** HotSpot may not have counted a collection yet when it returns. */
        static void cpuTime() throws Exception {
            if (Runtime.version().feature() > 25 && System.getProperty("java.vm.name").startsWith("Flatwhite")) {
                var total = MemoryMXBean.class.getMethod("getTotalGcCpuTime");
                var system = (com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
                long before = (long) total.invoke(MEMORY);
                System.gc();
                long after = (long) total.invoke(MEMORY);
                Check.that(before < after && after < system.getProcessCpuTime(), before + " then " + after);
            }
        }
    }
}
