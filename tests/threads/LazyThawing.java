// hotspot: no
// flags: --add-exports=java.base/jdk.internal.vm=ALL-UNNAMED
// jdk: 25 28

import jdk.internal.vm.Continuation;
import jdk.internal.vm.ContinuationScope;

/** A switch copies only the innermost frames, so what it allocates does not grow with the depth of the stack. */
public class LazyThawing {
    static final ContinuationScope INNER = new ContinuationScope("inner"), OUTER = new ContinuationScope("outer");
    static final int SWITCHES = 50;

    static int descend(int depth, Runnable bottom) {
        if (depth == 0) {
            bottom.run();
            return 0;
        }
        return descend(depth - 1, bottom) + 1;
    }

    static Continuation deep(ContinuationScope scope, int depth, Runnable bottom) {
        return new Continuation(scope, () -> Check.equal(depth, descend(depth, bottom)));
    }

    static void yieldOften(ContinuationScope scope) {
        for (int i = 0; i < SWITCHES; i++) {
            Continuation.yield(scope);
        }
    }

    /** What the last of many rounds allocates, each of which yields once. */
    static long bytesOfRound(int depth, Runnable round) {
        Continuation continuation = deep(INNER, depth, () -> {
            for (int i = 0; i < SWITCHES; i++) {
                round.run();
            }
        });
        long bytes = 0;
        for (int i = 0; i < SWITCHES; i++) {
            bytes = Allocations.once(0, () -> {
                continuation.run();
                return 0;
            });
        }
        continuation.run();
        Check.that(continuation.isDone(), "all frames have returned");
        return bytes;
    }

    public static void main(String[] args) {
        Runnable pause = () -> Continuation.yield(INNER);
        Check.that(bytesOfRound(2000, pause) < 2048, "a switch at a depth of 2,000 copies a few frames");
        Check.that(bytesOfRound(2000, () -> descend(20, pause)) < 256, "frames that come and go reuse one segment");
        Check.that(bytesOfRound(2000, () -> {
            Check.equal("LazyThawing", StackWalker.getInstance().walk(frames -> frames.findFirst()).get().getClassName());
            pause.run();
        }) < 4096, "a walk that reads one frame thaws few");
        // Each of two nested continuations has its own frozen frames.
        Continuation outer = deep(OUTER, 100, () -> deep(INNER, 100, () -> yieldOften(OUTER)).run());
        int runs = 0;
        for (; !outer.isDone(); runs++) {
            outer.run();
        }
        Check.equal(SWITCHES + 1, runs);
        Check.done();
    }
}
