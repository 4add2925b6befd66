// flags: -Xbatch
// jdk: 25 28
// graph mix: 0 Deoptimize

/** A class's static methods are compiled while it is initialized. Its finals still change, and other threads wait. */
public class HotInitializers {
    static final int TRIPS = 100_000;
    static final long EARLY;
    static final long LATE;
    static final int STEP;
    static final Thread READER = new Thread(new Reader());

    static final class Reader implements Runnable {
        static volatile long seen = -1;

        public void run() {
            seen = mix(0);
        }
    }

    static long mix(long sum) {
        return sum + STEP + 1;
    }

    static long sum() {
        long sum = 0;
        for (int trip = 0; trip < TRIPS; trip++) {
            sum = mix(sum);
        }
        return sum;
    }

    static {
        EARLY = sum();
        READER.start();
        sum();
        STEP = 2;
        LATE = sum();
    }

    public static void main(String[] args) throws InterruptedException {
        READER.join();
        Check.equal(TRIPS, EARLY);
        Check.equal(3 * TRIPS, LATE);
        Check.equal(3, Reader.seen);
        Check.done();
    }
}
