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

    static long bytesOfSwitch(int depth) {
        Continuation continuation = deep(INNER, depth, () -> yieldOften(INNER));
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
        Check.that(bytesOfSwitch(2000) < 2048, "a switch at a depth of 2,000 copies a few frames");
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
