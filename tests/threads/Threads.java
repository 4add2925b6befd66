// The life of a thread: states, interrupts, parking, stack traces of others, pools and virtual threads.
// also: -Xint
// jdk: 25 28
import java.lang.Thread.State;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;

public class Threads {
    static volatile boolean isStopped;

    static void aThreadRunsOnce() throws Exception {
        CompletableFuture<Throwable> uncaught = new CompletableFuture<>();
        Thread thread = new Thread(() -> { throw new IllegalStateException(Thread.currentThread().getName()); }, "née");
        thread.setUncaughtExceptionHandler((failed, thrown) -> uncaught.complete(thrown));
        Check.equal(State.NEW, thread.getState());
        thread.start();
        thread.join();
        Check.equal("née", uncaught.getNow(null).getMessage());
        Check.that(thread.getState() == State.TERMINATED && !thread.isAlive(), "the thread has ended");
        Check.thrown(IllegalThreadStateException.class, thread::start);
        Check.equal("main", Thread.currentThread().getName());
        Check.equal("system", Thread.currentThread().getThreadGroup().getParent().getName());
    }

    static void aStartedThreadIsListedAtOnce() throws Exception {
        for (int round = 0; round < 100; round++) {
            ThreadGroup group = new ThreadGroup("listed");
            CompletableFuture<Void> counted = new CompletableFuture<>();
            new Thread(group, counted::join).start();
            int count = group.activeCount();
            counted.complete(null);
            Check.equal(1, count);
        }
    }

    static void interruptsEndWaits() throws Throwable {
        Task sleeper = new Task(() -> Check.thrown(InterruptedException.class, () -> Thread.sleep(Long.MAX_VALUE)));
        sleeper.reaching(State.TIMED_WAITING).interrupt();
        sleeper.finish();
        Task parked = new Task(() -> {
            while (!Thread.currentThread().isInterrupted()) {
                LockSupport.park("blocker");
            }
        }).reaching(State.WAITING);
        parked.interrupt();
        parked.finish();
        LockSupport.unpark(Thread.currentThread());
        LockSupport.park();
        Thread.currentThread().interrupt();
        Check.thrown(InterruptedException.class, () -> Thread.sleep(Long.MAX_VALUE));
    }

    static void spin() {
        while (!isStopped) {}
    }

    static void aBusyThreadCanBeStoppedAndSeen() throws Throwable {
        Task spinner = new Task(Threads::spin);
        Task.until(() -> Arrays.stream(spinner.getStackTrace()).anyMatch(frame -> frame.getMethodName().equals("spin")));
        System.gc();
        Check.that(Thread.getAllStackTraces().containsKey(spinner), "all threads are listed");
        isStopped = true;
        spinner.finish();
        Check.equal(0, spinner.getStackTrace().length);
    }

    static void poolsWork() {
        Check.equal(4_999_950_000L, LongStream.range(0, 100_000).parallel().sum());
        ScopedValue<Integer> amount = ScopedValue.newInstance();
        AtomicLong sum = new AtomicLong();
        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 200; i++) {
                ScopedValue.Carrier binding = ScopedValue.where(amount, i);
                executor.submit(() -> binding.call(() -> {
                    Thread.sleep(1);
                    return sum.addAndGet(Thread.currentThread().isVirtual() ? amount.get() : 0);
                }));
            }
        }
        Check.equal(19_900, sum.get());
    }

    public static void main(String[] args) throws Throwable {
        aThreadRunsOnce();
        aStartedThreadIsListedAtOnce();
        interruptsEndWaits();
        aBusyThreadCanBeStoppedAndSeen();
        poolsWork();
        Check.done();
    }
}
