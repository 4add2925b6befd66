// flags: --add-exports=java.base/jdk.internal.vm=ALL-UNNAMED -Xmx64m
// also: -Xint
// also: -Xbatch
// also: -XX:+IgnoreUnrecognizedVMOptions -XX:+DeoptimizeALot -XX:CompileThreshold=20 -XX:+ScavengeALot -XX:ScavengeALotInterval=200
// jdk: 25 28

import java.lang.ref.WeakReference;
import jdk.internal.vm.Continuation;
import jdk.internal.vm.ContinuationScope;

/** A suspension that looks like an earlier one takes a shortcut, which must notice each way in which the two differ. */
public class RepeatedSuspensions {
    static final ContinuationScope SCOPE = new ContinuationScope("test");
    static final int ROUNDS = 20_000;
    static byte[] garbage;

    static void pause() {
        Check.that(Continuation.yield(SCOPE), "it has yielded");
    }

    /** The frames of its branches have one size, and a reference where the other has a number. */
    static void twoPlaces(int n) {
        if (n % 3 == 0) {
            int[] box = {n};
            long number = ~n;
            pause();
            Check.that(box[0] == n && number == ~n, "the first place keeps its locals");
        } else {
            long number = 8L * n;
            int[] box = n % 3 == 1 ? null : new int[] {n};
            pause();
            Check.that(number == 8L * n && (n % 3 == 1 ? box == null : box[0] == n), "the second place keeps its locals");
        }
    }

    static void atDepth(int depth, int n) {
        if (depth == 0) {
            twoPlaces(n);
        } else {
            int[] box = {depth};
            atDepth(depth - 1, n);
            Check.equal(depth, box[0]);
        }
    }

    /** Resumes from several depths of the carrier's stack, with young collections in between. */
    static void drive(Runnable body) {
        Continuation continuation = new Continuation(SCOPE, body);
        for (int n = 0; !continuation.isDone(); n++) {
            runAtDepth(n % 3, continuation);
            garbage = new byte[2000];
        }
    }

    static void runAtDepth(int depth, Continuation continuation) {
        if (depth == 0) {
            continuation.run();
        } else {
            runAtDepth(depth - 1, continuation);
        }
    }

    static void placesThatAlternateKeepTheirReferences() {
        drive(() -> {
            for (int n = 0; n < ROUNDS; n++) {
                twoPlaces(n);
            }
        });
        drive(() -> {
            for (int n = 0; n < ROUNDS; n++) {
                atDepth(n / 7 % 15, n);
            }
        });
    }

    static void aPinHoldsAtAKnownPlace() {
        drive(() -> {
            for (int n = 0; n < ROUNDS; n++) {
                boolean pins = n % 100 == 99, wasRefused = false;
                if (pins) {
                    Continuation.pin();
                }
                try {
                    pause();
                } catch (IllegalStateException refusal) {
                    wasRefused = true;
                }
                Check.equal(pins, wasRefused);
                if (pins) {
                    Continuation.unpin();
                }
            }
        });
    }

    static WeakReference<Object> holdAcrossPause() {
        Object held = new Object();
        pause();
        return new WeakReference<>(held);
    }

    static void thawedFramesKeepNothingAlive() {
        drive(() -> {
            WeakReference<Object> last = null;
            for (int n = 0; n < 10; n++) {
                last = holdAcrossPause();
            }
            System.gc();
            Check.that(last.refersTo(null), "the object has gone with its frame");
        });
    }

    static void anExceptionEndsAResumedContinuation() {
        for (int n = 0; n < ROUNDS / 10; n++) {
            Check.thrown(ArithmeticException.class, () -> drive(() -> {
                pause();
                pause();
                throw new ArithmeticException();
            }));
        }
    }

    public static void main(String[] args) {
        placesThatAlternateKeepTheirReferences();
        aPinHoldsAtAKnownPlace();
        thawedFramesKeepNothingAlive();
        anExceptionEndsAResumedContinuation();
        Check.done();
    }
}
