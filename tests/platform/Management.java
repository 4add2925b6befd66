// flags: -Xmx64m
// also: -Xbatch -XX:CompileThreshold=1 -XX:CompileCommand=compileonly,Management::*
// jdk: 25 28
import com.sun.management.HotSpotDiagnosticMXBean;
import java.io.BufferedReader;
import java.lang.management.*;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.locks.ReentrantLock;
import javax.management.ObjectName;

/** The platform beans, and the thread dump of SIGQUIT, on two threads that each hold what the other wants. */
public class Management {
    static final class Gate {}

    static final Gate GATE = new Gate();
    static final ReentrantLock LOCK = new ReentrantLock();
    static final CountDownLatch BOTH_HOLD = new CountDownLatch(2);
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    public static void main(String[] args) throws Exception {
        memory();
        threads();
        snapshots();
        switches();
        monitorsAlone();
        dump();
        Object arguments = ManagementFactory.getPlatformMBeanServer().getAttribute(new ObjectName("java.lang:type=Runtime"), "InputArguments");
        Check.equal("-Xmx64m", ((String[]) arguments)[0]);
        Check.done();
    }

    static void meet() {
        BOTH_HOLD.countDown();
        while (BOTH_HOLD.getCount() > 0) {
            Thread.yield();
        }
    }

    static void gateThenLock() {
        synchronized (GATE) {
            meet();
            LOCK.lock();
        }
    }

    static void lockThenGate() {
        LOCK.lock();
        meet();
        synchronized (GATE) {
            LOCK.unlock();
        }
    }

    static Thread[] deadlock() throws InterruptedException {
        Thread.Builder builder = Thread.ofPlatform().daemon().name("stuck-", 0);
        Thread[] pair = {builder.start(Management::gateThenLock), builder.start(Management::lockThenGate)};
        while (THREADS.findDeadlockedThreads() == null) {
            Thread.sleep(1);
        }
        return pair;
    }

    static void memory() {
        var collectors = ManagementFactory.getGarbageCollectorMXBeans();
        long before = collectors.stream().mapToLong(GarbageCollectorMXBean::getCollectionCount).sum();
        byte[] kept = new byte[8 << 20];
        System.gc();
        Check.that(collectors.stream().mapToLong(GarbageCollectorMXBean::getCollectionCount).sum() > before, "counted");
        MemoryUsage heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage();
        Check.that(heap.getUsed() > kept.length && heap.getMax() <= 64 << 20, heap.toString());
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
            Check.that(pool.getUsage().getUsed() <= pool.getPeakUsage().getUsed(), pool.getName());
        }
        java.lang.ref.Reference.reachabilityFence(kept);
        HotSpotDiagnosticMXBean flags = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        Check.equal("8", flags.getVMOption("ObjectAlignmentInBytes").getValue());
        Check.thrown(IllegalArgumentException.class, () -> flags.getVMOption("NoSuchFlag"));
    }

    static void threads() throws Exception {
        Check.equal(null, THREADS.findDeadlockedThreads());
        int before = THREADS.getThreadCount();
        Thread[] pair = deadlock();
        Check.equal(before + 2, THREADS.getThreadCount());
        Check.equal(null, THREADS.findMonitorDeadlockedThreads());
        Check.that(THREADS.getThreadCpuTime(pair[0].threadId()) > 0, "it has run");

        ThreadInfo[] infos = THREADS.getThreadInfo(new long[] {pair[0].threadId(), pair[1].threadId(), 1 << 30}, true, true);
        Check.equal(Thread.State.WAITING, infos[0].getThreadState());
        Check.equal("stuck-1", infos[0].getLockOwnerName());
        Check.equal("gateThenLock", infos[0].getLockedMonitors()[0].getLockedStackFrame().getMethodName());
        Check.equal(Thread.State.BLOCKED, infos[1].getThreadState());
        Check.equal(System.identityHashCode(GATE), infos[1].getLockInfo().getIdentityHashCode());
        Check.equal("stuck-0", infos[1].getLockOwnerName());
        Check.equal(1, infos[1].getLockedSynchronizers().length);
        Check.equal(null, infos[2]);
    }

    /** The two threads above are still stuck. */
    static void snapshots() throws Exception {
        Thread parked = Thread.ofVirtual().name("parked").start(LOCK::lock);
        Task.until(() -> parked.getState() == Thread.State.WAITING);
        Path file = Path.of("threads.txt").toAbsolutePath();
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class)
                .dumpThreads(file.toString(), HotSpotDiagnosticMXBean.ThreadDumpFormat.TEXT_PLAIN);
        for (String part : new String[] {
            "\"parked\" virtual WAITING", "\"stuck-1\" BLOCKED", "- waiting to lock <Management$Gate", "- locked <Management$Gate",
            "Management.gateThenLock(Management.java:", "- parking to wait for <"
        }) {
            Check.contains(part, Files.readString(file));
        }
    }

    static void switches() {
        for (boolean isOn : new boolean[] {true, false}) {
            ManagementFactory.getMemoryMXBean().setVerbose(isOn);
            ManagementFactory.getClassLoadingMXBean().setVerbose(isOn);
            Check.equal(isOn, ManagementFactory.getMemoryMXBean().isVerbose());
            Check.equal(isOn, ManagementFactory.getClassLoadingMXBean().isVerbose());
        }
        Check.that(ManagementFactory.getCompilationMXBean().getTotalCompilationTime() >= 0, "compilations are timed");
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

    static void monitorsAlone() {
        Object left = new int[0], right = new long[0];
        CyclicBarrier between = new CyclicBarrier(2);
        Task first = locking(left, right, between), second = locking(right, left, between);
        Task.until(() -> THREADS.findMonitorDeadlockedThreads() != null);
        Check.equal(2, THREADS.findMonitorDeadlockedThreads().length);
        ThreadInfo info = THREADS.getThreadInfo(new long[] {first.threadId()}, true, false)[0];
        Check.equal(second.threadId(), info.getLockOwnerId());
        Check.equal("[J", info.getLockInfo().getClassName());
        Check.equal("[I", info.getLockedMonitors()[0].getClassName());
    }

    public static class Stuck {
        public static void main(String[] args) throws Exception {
            deadlock();
            System.out.println("ready");
            System.in.read();
        }
    }

    static void dump() throws Exception {
        Process child = Child.start(Stuck.class);
        BufferedReader output = child.inputReader();
        Check.equal("ready", output.readLine());
        Check.equal(0, new ProcessBuilder("sh", "-c", "kill -QUIT " + child.pid()).start().waitFor());
        StringBuilder text = new StringBuilder();
        for (String line; !(line = output.readLine()).equals("Found 1 deadlock."); ) {
            text.append(line).append('\n');
        }
        for (String part : new String[] {
            "\"stuck-1\" #", "BLOCKED (on object monitor)", "- waiting to lock <", "(a Management$Gate)", "- locked <",
            "at Management.gateThenLock(Management.java:", "which is held by \"stuck-0\""
        }) {
            Check.contains(part, text.toString());
        }
        child.getOutputStream().close();
        Check.equal(0, child.waitFor());
    }
}
