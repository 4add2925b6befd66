// hotspot: no
// flags: -Xint
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;

/**
 * A thread has the stack that it asks for, even if the C library gives it the larger one of a thread that has ended. So a
 * virtual thread that fills one carrier's stack fits into another's.
 */
public class RecycledStacks {
    static int depth(int reached) {
        try {
            return depth(reached + 1);
        } catch (StackOverflowError full) {
            return reached;
        }
    }

    /** The thread stays, so that its stack is not the next one's. */
    static int depthOfNewThread() {
        var depth = new CompletableFuture<Integer>();
        Thread.ofPlatform().daemon().stackSize(1 << 20).start(() -> {
            depth.complete(depth(0));
            while (true) LockSupport.park();
        });
        return depth.join();
    }

    public static void main(String[] args) throws Exception {
        int usual = depthOfNewThread();
        for (int round = 0; round < 10; round++) {
            Thread.ofPlatform().stackSize(3 << 20).start(() -> {}).join();
            int depth = depthOfNewThread();
            Check.that(Math.abs(depth - usual) < usual / 50, depth + " frames, and not " + usual);
        }
        Check.done();
    }
}
