// The VM's events in a flight recording, and the library's, with the values that the program has caused.
// flags: -Xbatch -XX:CompileThreshold=2000 -Xmn8m
// hotspot: no
import java.io.FileOutputStream;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;

public class RecordedVmEvents {
    static class Gate {}

    static class Pinning {
        static {
            LockSupport.parkNanos(PAUSE.toNanos());
        }
    }

    static final Duration PAUSE = Duration.ofMillis(30);
    static Object sink;
    static long allocated;

    static void contend() throws Throwable {
        Gate gate = new Gate();
        Task entrant;
        synchronized (gate) {
            entrant = new Task(() -> enter(gate)).reaching(Thread.State.BLOCKED);
            Thread.sleep(PAUSE);
        }
        entrant.finish();
    }

    static void enter(Gate gate) throws InterruptedException {
        synchronized (gate) {
            gate.wait(PAUSE.toMillis());
        }
    }

    static void park() {
        LockSupport.parkNanos(new Gate(), PAUSE.toNanos());
    }

    static void allocate() {
        var bean = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        long before = bean.getCurrentThreadAllocatedBytes();
        for (int i = 0; i < 50_000; i++) {
            sink = new short[1000];
        }
        allocated = bean.getCurrentThreadAllocatedBytes() - before;
    }

    static int speculate(int number) {
        return number < 0 ? -1 : number + 1;
    }

    static void work() throws Throwable {
        contend();
        park();
        Thread.ofVirtual().start(Pinning::new).join();
        Task allocator = new Task(RecordedVmEvents::allocate);
        allocator.finish();
        for (int i = 0; i < 200_000; i++) {
            speculate(i);
        }
        speculate(-1);
        sink = new IllegalStateException("made");
        try (var file = new FileOutputStream("written")) {
            file.write(new byte[12]);
        }
        System.gc();
    }

    static void checkWaits(Recorded recorded) {
        RecordedEvent enter = recorded.in("enter", "jdk.JavaMonitorEnter"), wait = recorded.in("enter", "jdk.JavaMonitorWait");
        Check.equal(Gate.class.getName(), enter.getClass("monitorClass").getName());
        Check.equal("main", enter.getThread("previousOwner").getJavaName());
        Check.that(wait.getBoolean("timedOut") && wait.getDuration("timeout").equals(PAUSE), "the wait timed out");
        RecordedEvent sleep = recorded.in("contend", "jdk.ThreadSleep");
        for (RecordedEvent event : List.of(enter, wait, sleep)) {
            Check.that(event.getDuration().compareTo(PAUSE) >= 0, "it lasted: " + event);
        }
        RecordedEvent park = recorded.all("jdk.ThreadPark").stream().filter(it -> it.getClass("parkedClass") != null
                && it.getClass("parkedClass").getName().equals(Gate.class.getName())).findAny().get();
        Check.equal(PAUSE, park.getDuration("timeout"));
        RecordedEvent pinned = recorded.in("<clinit>", "jdk.VirtualThreadPinned");
        Check.equal("LockSupport.park", pinned.getString("blockingOperation"));
        Check.that(pinned.getThread().isVirtual() && !pinned.getThread("carrierThread").isVirtual(), "it had a carrier");

        RecordedEvent start = recorded.in("contend", "jdk.ThreadStart");
        Check.equal("main", start.getThread("parentThread").getJavaName());
        Check.equal(enter.getThread().getId(), start.getThread("thread").getId());
        Check.that(start.getThread().getOSThreadId() > 0, "the kernel knows it");
        Check.that(recorded.all("jdk.ThreadEnd").stream().anyMatch(it -> it.getThread().getId() == enter.getThread().getId()), "it ended");
    }

    static void checkHeap(Recorded recorded) {
        var samples = recorded.all("jdk.ObjectAllocationSample").stream().filter(it -> Recorded.methods(it).contains("allocate"));
        long weight = samples.filter(it -> it.getClass("objectClass").getName().equals("[S")).mapToLong(it -> it.getLong("weight")).sum();
        Check.that(weight > allocated * 0.8 && weight < allocated * 1.1, weight + " stands for " + allocated);

        int id = recorded.all("jdk.GarbageCollection").stream().filter(it -> it.getString("cause").equals("System.gc()")).findAny().get().getInt("gcId");
        for (String type : List.of("jdk.OldGarbageCollection", "jdk.GCPhasePause", "jdk.GCHeapSummary")) {
            Check.equal(type.endsWith("Summary") ? 2 : 1, recorded.all(type).stream().filter(it -> it.getInt("gcId") == id).count());
        }
        var used = recorded.all("jdk.GCHeapSummary").stream().filter(it -> it.getInt("gcId") == id).map(it -> it.getLong("heapUsed")).toList();
        Check.that(used.get(0) > used.get(1) && used.get(1) > 0, "it freed memory: " + used);
        Check.that(recorded.first("jdk.YoungGarbageCollection").getDuration().isPositive(), "a young collection took time");
    }

    static void checkTheRest(Recorded recorded) {
        RecordedEvent failure = recorded.in("speculate", "jdk.Deoptimization");
        Check.equal("Unreached", failure.getString("reason"));
        Check.that(recorded.all("jdk.Compilation").stream().anyMatch(it -> it.getInt("compileId") == failure.getInt("compileId")
                && it.getLong("codeSize") > 0 && List.of("speculate", "work").contains(it.getString("method.name"))), "its code was reported");
        Check.that(recorded.all("jdk.JavaExceptionThrow").stream().anyMatch(it -> "made".equals(it.getString("message"))), "an exception");
        RecordedEvent write = recorded.all("jdk.FileWrite").stream().filter(it -> "written".equals(it.getString("path"))).findAny().get();
        Check.equal(12, write.getLong("bytesWritten"));

        Check.equal(ProcessHandle.current().pid(), recorded.first("jdk.JVMInformation").getLong("pid"));
        Check.contains(System.getProperty("os.version"), recorded.first("jdk.OSInformation").getString("osVersion"));
        Check.that(recorded.first("jdk.CPUInformation").getInt("hwThreads") >= Runtime.getRuntime().availableProcessors(), "processors");
        Check.that(recorded.all("jdk.CPULoad").stream().anyMatch(it -> it.getFloat("jvmUser") > 0
                && it.getFloat("jvmUser") <= it.getFloat("machineTotal") && it.getFloat("machineTotal") <= 1), "the VM was busy");
        long loaded = recorded.first("jdk.ClassLoadingStatistics").getLong("loadedClassCount");
        Check.that(loaded > 500 && loaded <= ManagementFactory.getClassLoadingMXBean().getTotalLoadedClassCount(), loaded + " classes");
    }

    static void parkBeneath(int depth, int path) {
        if (depth == 0) {
            LockSupport.unpark(Thread.currentThread());
            LockSupport.park();
        } else if (path % 2 == 0) {
            parkBeneath(depth - 1, path / 2);
        } else {
            parkBeneath(depth - 1, path / 2);
        }
    }

    static void aBurstLosesNothing() throws Throwable {
        Recording recording = new Recording();
        recording.enable("jdk.ThreadPark").withoutThreshold();
        Recorded recorded = Recorded.of(recording, () -> {
            for (int i = 0; i < 60_000; i++) {
                parkBeneath(20, i % 100);
            }
        });
        Check.equal(60_000, recorded.all("jdk.ThreadPark").stream().filter(it -> it.getThread().getJavaName().equals("main")).count());
    }

    public static void main(String[] args) throws Throwable {
        Recording recording = new Recording();
        String types = """
            JavaMonitorEnter JavaMonitorWait ThreadSleep ThreadPark VirtualThreadPinned ThreadStart ThreadEnd ObjectAllocationSample
            GarbageCollection YoungGarbageCollection OldGarbageCollection GCPhasePause GCHeapSummary Deoptimization Compilation
            JavaExceptionThrow FileWrite JVMInformation OSInformation CPUInformation ClassLoadingStatistics""";
        for (String type : types.split("\\s+")) {
            recording.enable("jdk." + type).withStackTrace().with("throttle", "off");
        }
        recording.enable("jdk.CPULoad").withPeriod(PAUSE);
        Recorded recorded = Recorded.of(recording, RecordedVmEvents::work);
        checkWaits(recorded);
        checkHeap(recorded);
        checkTheRest(recorded);
        aBurstLosesNothing();
        Check.done();
    }
}
