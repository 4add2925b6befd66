// also: -Xint
// jdk: 25 28
import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadInfo;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** What one thread is told of the stacks of others, and the sizes of stacks. */
public class StacksOfThreads {
    static volatile boolean isOver, isSpinning;

    static class Held {}

    static class Awaited {}

    public static void main(String[] args) throws Throwable {
        deep();
        suspended();
        mounted();
        inNativeCode();
        sizes();
        isOver = true;
        Check.done();
    }

    static void descend(int depth, Runnable atBottom) {
        if (depth == 0) {
            atBottom.run();
        } else {
            descend(depth - 1, atBottom);
        }
    }

    static void rest() {
        while (!isOver) {
            LockSupport.park();
        }
    }

    static Thread waiting(Thread.Builder builder, Runnable task) {
        Thread thread = builder.start(task);
        Task.until(() -> thread.getState() == Thread.State.WAITING);
        return thread;
    }

    static List<String> names(StackTraceElement[] trace) {
        return Arrays.stream(trace).map(StackTraceElement::getMethodName).toList();
    }

    static long descents(StackTraceElement[] trace) {
        return names(trace).stream().filter("descend"::equals).count();
    }

    static ThreadInfo info(Thread thread) {
        return ManagementFactory.getThreadMXBean().getThreadInfo(new long[] {thread.threadId()}, true, false)[0];
    }

    static void deep() {
        Runnable task = () -> descend(2000, StacksOfThreads::rest);
        Thread platform = waiting(Thread.ofPlatform().daemon(), task);
        Check.equal(1024, platform.getStackTrace().length);
        Check.equal(2001, descents(Thread.getAllStackTraces().get(platform)));
        Check.equal(2001, descents(info(platform).getStackTrace()));
        Thread shallow = waiting(Thread.ofPlatform().daemon(), StacksOfThreads::rest);
        Check.that(!names(shallow.getStackTrace()).contains("runWith"), "a trace has no hidden frames");
        Check.that(names(info(platform).getStackTrace()).contains("runWith"), "a dump has hidden frames");
        // JDK 25 uses a stack walker for a suspended thread.
        int length = waiting(Thread.ofVirtual(), task).getStackTrace().length;
        Check.that(Runtime.version().feature() == 25 ? length > 2000 : length == 1024, "the depth of a virtual thread");
        descend(2000, () -> Check.equal(1024, new Throwable().getStackTrace().length));
    }

    static void suspended() throws Exception {
        Thread parked = waiting(Thread.ofVirtual(), StacksOfThreads::rest);
        Check.equal(List.of("park", "parkVirtualThread", "park", "rest", "run"), names(parked.getStackTrace()));
        Thread waiter = waiting(Thread.ofVirtual(), () -> {
            Object awaited = new Awaited();
            synchronized (new Held()) {
                synchronized (awaited) {
                    Check.thrown(InterruptedException.class, awaited::wait);
                }
            }
        });
        Check.equal("wait0", names(waiter.getStackTrace()).getFirst());
        Path file = Files.createTempDirectory(Path.of("").toAbsolutePath(), "dump").resolve("threads");
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class)
                .dumpThreads(file.toString(), HotSpotDiagnosticMXBean.ThreadDumpFormat.TEXT_PLAIN);
        Check.contains("- waiting on <StacksOfThreads$Awaited@", Files.readString(file));
        Check.contains("- locked <StacksOfThreads$Held@", Files.readString(file));
        waiter.interrupt();
    }

    static synchronized void spin() {
        for (isSpinning = true; isSpinning; ) {}
    }

    static void mounted() throws Exception {
        Thread virtual = Thread.startVirtualThread(StacksOfThreads::spin);
        Task.until(() -> isSpinning);
        Check.equal(List.of("spin", "run"), names(virtual.getStackTrace()));
        var all = Thread.getAllStackTraces();
        Thread carrier = all.keySet().stream().filter(it -> virtual.toString().endsWith("@" + it.getName())).findAny().get();
        for (var trace : List.of(all.get(carrier), carrier.getStackTrace(), info(carrier).getStackTrace())) {
            Check.equal(List.of("run", "runContinuation"), names(trace).subList(0, 2));
        }
        Check.equal(Thread.State.WAITING, info(carrier).getThreadState());
        Check.equal(virtual.threadId(), info(carrier).getLockOwnerId());
        Check.equal(0, info(carrier).getLockedMonitors().length);
        isSpinning = false;
        virtual.join();
    }

    static void inNativeCode() throws Throwable {
        Pipe pipe = Pipe.open();
        Task reader = new Task(() -> pipe.source().read(ByteBuffer.allocate(1)));
        Task.until(() -> info(reader).isInNative());
        Check.that(!info(Thread.currentThread()).isInNative(), "the asking thread is in the VM");
        pipe.sink().write(ByteBuffer.allocate(1));
        reader.finish();
    }

    static void sizes() throws Exception {
        long[][] depthsBySize = {{0, 5000}, {-1, 5000}, {Long.MIN_VALUE, 5000}, {1, 100}, {64 << 20, 300_000}};
        for (long[] row : depthsBySize) {
            boolean[] reached = {false};
            Thread thread = new Thread(null, () -> descend((int) row[1], () -> reached[0] = true), "sized", row[0]);
            thread.start();
            thread.join();
            Check.that(reached[0], "room in a stack of " + row[0]);
        }
        for (long size : new long[] {1L << 60, Long.MAX_VALUE}) {
            Thread thread = new Thread(null, () -> {}, "huge", size);
            Check.thrown(OutOfMemoryError.class, thread::start);
            Check.equal(Thread.State.NEW, thread.getState());
        }
    }
}
