// flags: --add-exports=java.management/sun.management=ALL-UNNAMED
// jdk: 25 28
import java.lang.management.*;
import java.util.*;
import java.util.concurrent.Semaphore;
import sun.management.ManagementFactoryHelper;

/** Contention, the use of other threads, and the VM's internal beans. */
public class ThreadBeans {
    static final com.sun.management.ThreadMXBean THREADS = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    static final Object OUTER = new int[0], INNER = new long[0];
    static volatile Object garbage;

    public static void main(String[] args) throws Throwable {
        contention();
        use();
        internals();
        Check.done();
    }

    static ThreadInfo info(Thread thread) {
        return THREADS.getThreadInfo(new long[] {thread.threadId()}, true, false)[0];
    }

    static List<String> held(Thread thread) {
        return Arrays.stream(info(thread).getLockedMonitors()).map(LockInfo::getClassName).toList();
    }

    static void contention() throws Throwable {
        Check.equal(-1, info(Thread.currentThread()).getBlockedTime());
        THREADS.setThreadContentionMonitoringEnabled(true);
        Semaphore end = new Semaphore(0);
        Task task;
        synchronized (OUTER) {
            task = new Task(() -> {
                synchronized (OUTER) {
                    synchronized (INNER) {
                        INNER.wait();
                    }
                }
                end.acquire();
            }).reaching(Thread.State.BLOCKED);
            Thread.sleep(50);
            Check.that(info(task).getBlockedTime() >= 40, "the time of a block that goes on counts");
            Check.equal(0, info(task).getWaitedTime());
        }
        task.reaching(Thread.State.WAITING);
        Thread.sleep(50);
        ThreadInfo waiting = info(task);
        Check.that(waiting.getWaitedTime() >= 40, "so does that of a wait");
        Check.equal(List.of(1L, 1L), List.of(waiting.getBlockedCount(), waiting.getWaitedCount()));
        Check.equal(List.of("[I"), held(task));
        synchronized (INNER) {
            INNER.notify();
            Thread.sleep(50);
            Check.equal(2, info(task).getBlockedCount());
            Check.that(info(task).getBlockedTime() >= waiting.getBlockedTime() + 40, "a notified thread is blocked");
            Check.equal(List.of("[I"), held(task));
        }
        Task.until(end::hasQueuedThreads);
        THREADS.setThreadContentionMonitoringEnabled(false);
        Check.equal(-1, info(task).getWaitedTime());
        THREADS.setThreadContentionMonitoringEnabled(true);
        Check.equal(0, info(task).getBlockedTime());
        end.release();
        task.finish();
    }

    static void use() throws Throwable {
        Semaphore end = new Semaphore(0);
        Task task = new Task(() -> {
            garbage = new byte[10_000_000];
            end.acquire();
        });
        Task.until(end::hasQueuedThreads);
        long[] ids = {task.threadId(), 1 << 30};
        long[] allocated = THREADS.getThreadAllocatedBytes(ids), times = THREADS.getThreadCpuTime(ids);
        Check.that(allocated[0] > 10_000_000 && allocated[0] < 11_000_000 && times[0] > 0, allocated[0] + " bytes in " + times[0]);
        Check.equal(List.of(-1L, -1L), List.of(allocated[1], times[1]));
        end.release();
        task.finish();
        Check.equal(-1, THREADS.getThreadCpuTime(task.threadId()));
        Check.that(THREADS.getTotalThreadAllocatedBytes() > allocated[0], "an ended thread still counts");
    }

    static class Slow {
        static {
            for (long end = System.nanoTime() + 30_000_000; System.nanoTime() < end; ) {}
        }
    }

    static void internals() {
        var runtime = ManagementFactoryHelper.getHotspotRuntimeMBean();
        long safepoints = runtime.getSafepointCount();
        System.gc();
        Check.that(runtime.getSafepointCount() > safepoints, "a collection is at a safepoint");
        Check.that(runtime.getTotalSafepointTime() >= runtime.getSafepointSyncTime(), "stopping is part of it");

        var classes = ManagementFactoryHelper.getHotspotClassLoadingMBean();
        long initialized = classes.getInitializedClassCount(), time = classes.getClassInitializationTime();
        new Slow();
        Check.equal(initialized + 1, classes.getInitializedClassCount());
        Check.that(classes.getClassInitializationTime() >= time + 29, "the initializer is timed");
        Check.that(classes.getLoadedClassSize() > classes.getUnloadedClassSize() && classes.getMethodDataSize() > 0, "classes take room");
        Check.that(classes.getClassLoadingTime() > 0 && classes.getClassVerificationTime() >= 0, "loading takes time");
        var threads = ManagementFactoryHelper.getHotspotThreadMBean();
        Task.until(() -> threads.getInternalThreadCpuTimes().values().stream().anyMatch(spent -> spent > 0));
    }
}
