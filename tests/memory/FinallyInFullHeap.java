// hotspot: no
// Handlers run in a full heap, though compiled code has left out objects that they need.
// flags: -Xmx16m -Xbatch -XX:-TieredCompilation
// flags: -XX:CompileCommand=dontinline,FinallyInFullHeap::opaque* -XX:CompileCommand=exclude,FinallyInFullHeap::main
// jdk: 25 28
import java.util.concurrent.locks.ReentrantLock;

public class FinallyInFullHeap {
    static final ReentrantLock LOCK = new ReentrantLock();
    static Object[] hoard;
    static Object kept;

    static void opaqueLeakIf(boolean leaks) {
        while (leaks) {
            hoard = new Object[] {hoard};
        }
    }

    static long opaqueGuarded(int x, boolean leaks) {
        long[] local = {x, 2, 3, 4, 5, 6};
        LOCK.lock();
        try {
            opaqueLeakIf(leaks);
            return local[0];
        } finally {
            LOCK.unlock();
            if (leaks) {
                kept = local;
            }
        }
    }

    public static void main(String[] args) {
        for (int i = 0; i < 30_000; i++) {
            Check.equal(i, opaqueGuarded(i, false));
        }
        try {
            opaqueGuarded(7, true);
        } catch (OutOfMemoryError e) {
            hoard = null;
        }
        Check.that(!LOCK.isLocked(), "the lock is free");
        Check.equal(7, ((long[]) kept)[0]);
        Check.done();
    }
}
