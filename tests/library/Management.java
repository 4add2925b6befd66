// The platform beans tell the truth about memory, collections and threads.
// flags: -Xmx64m
// jdk: 25 28
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryUsage;
import java.lang.management.ThreadInfo;
import java.lang.management.ThreadMXBean;
import java.lang.ref.Reference;
import java.util.concurrent.CyclicBarrier;
import javax.management.ObjectName;

public class Management {
    static long collections() {
        return ManagementFactory.getGarbageCollectorMXBeans().stream().mapToLong(GarbageCollectorMXBean::getCollectionCount).sum();
    }

    static void memoryIsAccountedFor() {
        long before = collections();
        byte[] kept = new byte[20 << 20];
        System.gc();
        MemoryUsage heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage();
        Check.that(kept.length < heap.getUsed() && heap.getMax() <= 64 << 20, heap.toString());
        Check.that(collections() > before, "the collection is counted");
        Reference.reachabilityFence(kept);
    }

    static Task locking(Object first, Object second, CyclicBarrier between) {
        return new Task(() -> {
            synchronized (first) {
                between.await();
                synchronized (second) {
                    throw new AssertionError("the other thread holds this lock for ever");
                }
            }
        });
    }

    static void deadlocksAreFound() {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        Check.equal(null, threads.findDeadlockedThreads());
        Object left = new int[0], right = new long[0];
        CyclicBarrier between = new CyclicBarrier(2);
        Task first = locking(left, right, between), second = locking(right, left, between);
        Task.until(() -> threads.findDeadlockedThreads() != null);
        Check.equal(2, threads.findMonitorDeadlockedThreads().length);
        ThreadInfo info = threads.getThreadInfo(new long[] {first.threadId()}, true, false)[0];
        Check.equal(second.threadId(), info.getLockOwnerId());
        Check.equal("[J", info.getLockInfo().getClassName());
        Check.equal("[I", info.getLockedMonitors()[0].getClassName());
    }

    public static void main(String[] args) throws Exception {
        memoryIsAccountedFor();
        deadlocksAreFound();
        Check.equal(new String[] {"-Xmx64m"},
                ManagementFactory.getPlatformMBeanServer().getAttribute(new ObjectName("java.lang:type=Runtime"), "InputArguments"));
        Check.done();
    }
}
