// Locking, waiting and notifying.
// also: -Xint
// also: -XX:+ScavengeALot -XX:ScavengeALotInterval=200 -XX:+DeoptimizeALot
// jdk: 25 28
import java.lang.Thread.State;
import java.util.ArrayDeque;

public class Monitors {
    static long counter;

    static void locksExclude() throws Throwable {
        Object lock = new Object();
        int hash = lock.hashCode();
        Task.together(4, () -> {
            for (int i = 0; i < 100_000; i++) {
                synchronized (lock) {
                    synchronized (lock) {
                        counter++;
                    }
                    if (i % 25_000 == 0) {
                        System.gc();
                    }
                }
            }
        });
        Check.equal(400_000, counter);
        Check.equal(hash, lock.hashCode());
    }

    static void nest(Object[] locks, int depth) throws InterruptedException {
        if (depth == 3 * locks.length) {
            locks[0].wait(1);
            return;
        }
        Object lock = locks[depth % locks.length];
        synchronized (lock) {
            nest(locks, depth + 1);
            Check.that(Thread.holdsLock(lock), "an inner exit leaves the outer hold");
        }
        Check.that(Thread.holdsLock(lock) == depth >= locks.length, "the last exit releases");
    }

    static void waitingNeedsTheLockAndGivesItUp() throws Throwable {
        Object lock = new Object();
        Check.thrown(IllegalMonitorStateException.class, lock::wait);
        Check.thrown(IllegalMonitorStateException.class, lock::notify);
        Check.thrown(IllegalArgumentException.class, () -> { synchronized (lock) { lock.wait(-1); } });
        Task waiter = new Task(() -> {
            synchronized (lock) {
                Check.thrown(InterruptedException.class, () -> { while (true) lock.wait(); });
                Check.that(Thread.holdsLock(lock) && !Thread.interrupted(), "the lock is back and the flag clear");
            }
        }).reaching(State.WAITING);
        synchronized (lock) {
            waiter.interrupt();
            waiter.reaching(State.BLOCKED);
        }
        waiter.finish();
    }

    static void noNotificationIsLost() throws Throwable {
        ArrayDeque<Integer> queue = new ArrayDeque<>();
        Task producers = new Task(() -> Task.together(3, () -> {
            for (int i = 1; i <= 1000; i++) {
                synchronized (queue) {
                    while (queue.size() == 2) {
                        queue.wait();
                    }
                    queue.add(i);
                    queue.notifyAll();
                }
            }
        }));
        long sum = 0;
        for (int i = 0; i < 3000; i++) {
            synchronized (queue) {
                while (queue.isEmpty()) {
                    queue.wait();
                }
                sum += queue.remove();
                queue.notifyAll();
            }
        }
        producers.finish();
        Check.equal(3 * 500_500, sum);
    }

    public static void main(String[] args) throws Throwable {
        locksExclude();
        Object[] locks = new Object[50];
        java.util.Arrays.setAll(locks, i -> new Object());
        nest(locks, 0);
        waitingNeedsTheLockAndGivesItUp();
        noNotificationIsLost();
        Check.done();
    }
}
