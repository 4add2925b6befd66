// flags: -Djdk.virtualThreadScheduler.parallelism=2 -Djdk.virtualThreadScheduler.maxPoolSize=2
// also: -Xint
// also: -XX:CompileThreshold=50 -XX:+ScavengeALot -XX:ScavengeALotInterval=200 -XX:+DeoptimizeALot
// jdk: 25 28
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.*;

/** Virtual threads give up their two carriers wherever they block, and come back with their frames and their monitors. */
public class VirtualThreads {
    static final Object MONITOR = new Object();
    static long counter;

    public static void main(String[] args) throws Exception {
        framesSurvive();
        contention();
        waiting();
        invalidatedWhileSuspended();
        traces();
        Check.done();
    }

    interface Work {
        long run(int index) throws Exception;
    }

    static long sumOf(int threads, Work work) throws Exception {
        try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
            List<Future<Long>> results = new ArrayList<>();
            for (int i = 0; i < threads; i++) {
                int index = i;
                results.add(executor.submit(() -> work.run(index)));
            }
            long sum = 0;
            for (Future<Long> result : results) {
                sum += result.get();
            }
            return sum;
        }
    }

    static long descend(int depth, double half, CyclicBarrier all) throws Exception {
        long[] local = {depth};
        if (depth == 0) {
            Thread self = Thread.currentThread();
            all.await();
            return self == Thread.currentThread() ? 0 : Long.MIN_VALUE;
        }
        return descend(depth - 1, half, all) + local[0] + (long) (2 * half);
    }

    static void framesSurvive() throws Exception {
        CyclicBarrier all = new CyclicBarrier(2000, System::gc);
        Check.equal(2000 * (55 + 10), sumOf(2000, _ -> descend(10, 0.5, all)));
    }

    static synchronized void countAcrossYield() {
        long seen = counter;
        Thread.yield();
        counter = seen + 1;
    }

    static void contention() throws Exception {
        Check.equal(50 * (99 * 100 / 2), sumOf(50, _ -> {
            long kept = 0;
            for (int round = 0; round < 100; round++) {
                Object own = new Object();
                synchronized (own) {
                    synchronized (VirtualThreads.class) {
                        countAcrossYield();
                    }
                    countAcrossYield();
                    kept += Thread.holdsLock(own) ? round : -1;
                }
            }
            return kept;
        }));
        Check.equal(2 * 50 * 100, counter);
    }

    static void waiting() throws Exception {
        counter = 0;
        Check.equal(100, sumOf(100, index -> {
            synchronized (MONITOR) {
                synchronized (MONITOR) {
                    while (counter != 99 - index) {
                        MONITOR.wait(index % 2 * 3);
                    }
                    counter++;
                    MONITOR.notifyAll();
                }
                return Thread.holdsLock(MONITOR) ? 1 : 0;
            }
        }));

        FutureTask<Boolean> task = new FutureTask<>(() -> {
            synchronized (MONITOR) {
                Check.thrown(InterruptedException.class, () -> {
                    while (true) {
                        MONITOR.wait();
                    }
                });
                return Thread.holdsLock(MONITOR) && !Thread.interrupted();
            }
        });
        Thread waiter = reach(Thread.startVirtualThread(task), Thread.State.WAITING);
        synchronized (MONITOR) {
            waiter.interrupt();
            reach(waiter, Thread.State.BLOCKED);
        }
        Check.that(task.get(), "the interrupted thread has the monitor again");
    }

    static Thread reach(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) {
            Thread.sleep(1);
        }
        return thread;
    }

    static class Base {
        int answer() {
            return 1;
        }
    }

    static class Late extends Base {
        @Override
        int answer() {
            return 2;
        }
    }

    static Base oracle = new Base();

    static int askAfter(Semaphore permits) {
        permits.acquireUninterruptibly();
        return oracle.answer();
    }

    static void invalidatedWhileSuspended() throws Exception {
        int rounds = 30_000;
        Semaphore permits = new Semaphore(rounds);
        FutureTask<Integer> task = new FutureTask<>(() -> {
            int sum = 0;
            for (int i = 0; i <= rounds; i++) {
                sum += askAfter(permits);
            }
            return sum;
        });
        reach(Thread.startVirtualThread(task), Thread.State.WAITING);
        oracle = (Base) Class.forName("VirtualThreads$Late").getDeclaredConstructor().newInstance();
        permits.release();
        Check.equal(rounds + 2, (int) task.get());
    }

    static void traces() throws Exception {
        CountDownLatch go = new CountDownLatch(1);
        FutureTask<StackTraceElement[]> task = new FutureTask<>(() -> {
            go.await();
            return new Throwable().getStackTrace();
        });
        Thread thread = reach(Thread.startVirtualThread(task), Thread.State.WAITING);
        Check.contains("CountDownLatch.await", Arrays.toString(thread.getStackTrace()));
        go.countDown();
        Check.equal("java.lang.VirtualThread", task.get()[task.get().length - 1].getClassName());
    }
}
