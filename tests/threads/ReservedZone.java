// hotspot: no
// flags: -Xss300k -Djdk.virtualThreadScheduler.parallelism=2
// also: -Xint
// also: -Xbatch -XX:CompileThreshold=50
// jdk: 25 28
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Critical sections finish at the very end of the stack, and marked ones throw the error afterwards. */
public class ReservedZone {
    public static void main(String[] args) throws Throwable {
        new Task(ReservedZone::delayedError).finish();
        suspending();
        wakingOthers();
        Check.done();
    }

    /** Tries the action in each frame from the end of the stack, until it has worked so often. Answers what is left. */
    static int atTheEnd(int times, Check.Action action) throws Throwable {
        try {
            times = atTheEnd(times, action);
        } catch (StackOverflowError e) {
            // Nothing deeper has worked.
        }
        if (times > 0) {
            try {
                action.run();
                times--;
            } catch (StackOverflowError e) {
                // The next frame has more room.
            }
        }
        return times;
    }

    /** Waiting for a lock takes calls that are never inlined, so some attempts end in the zone. */
    static void delayedError() throws Throwable {
        ReentrantLock lock = new ReentrantLock();
        lock.lock();
        Throwable[] errors = new Throwable[1000];
        int[] count = {0};
        Task other = new Task(() -> {
            Check.Action attempt = () -> {
                try {
                    lock.tryLock(100, TimeUnit.MICROSECONDS);
                } catch (StackOverflowError e) {
                    errors[count[0]++] = e;
                    throw e;
                }
            };
            for (int i = 0; i < 500; i++) {
                attempt.run();
            }
            atTheEnd(1, attempt);
        });
        other.finish();
        // The last attempt that failed was short of room only for the deepest of its calls.
        Check.equal("tryLockNanos", errors[count[0] - 1].getStackTrace()[0].getMethodName());
        Check.contains("Delayed", errors[count[0] - 1].getMessage());
        Check.that(!lock.hasQueuedThreads(), "no attempt is left in the queue");
    }

    static void finish(Thread thread) throws InterruptedException {
        Check.that(thread.join(Duration.ofSeconds(120)), "the thread ends");
    }

    static void suspending() throws Throwable {
        Object monitor = new Object();
        Check.Action[] ways = {Thread::yield, () -> LockSupport.parkNanos(1000), () -> Thread.sleep(1), () -> {
            synchronized (monitor) {
                Thread.yield();
                monitor.wait(1);
            }
        }};
        for (Check.Action way : ways) {
            int[] left = {-1, -1};
            Thread[] threads = new Thread[left.length];
            for (int i = 0; i < threads.length; i++) {
                int index = i;
                threads[i] = Thread.startVirtualThread(() -> {
                    try {
                        way.run();
                        left[index] = atTheEnd(40, way);
                    } catch (Throwable e) {
                        throw new AssertionError(e);
                    }
                });
            }
            for (Thread thread : threads) {
                finish(thread);
            }
            Check.equal(new int[] {0, 0}, left);
        }
    }

    static volatile boolean isReleased;

    static void wakingOthers() throws Throwable {
        for (int round = 0; round < 20; round++) {
            isReleased = false;
            Thread parked = Thread.startVirtualThread(() -> {
                while (!isReleased) {
                    LockSupport.park();
                }
            });
            Task.until(() -> parked.getState() == Thread.State.WAITING);
            isReleased = true;
            Check.Action wake = round % 2 == 0 ? () -> LockSupport.unpark(parked) : parked::interrupt;
            new Task(round < 2 ? wake : () -> atTheEnd(1, wake)).finish();
            finish(parked);
        }
    }
}
