// flags: -Xbatch -XX:CompileThreshold=100
// also: -Xint
// also: --finalization=disabled -Ddisabled=true
// jdk: 25 28

import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.concurrent.atomic.AtomicInteger;

/** An object is finalizable once {@code Object}'s constructor has completed for it, and not before (JLS 12.6.1). */
@SuppressWarnings("removal")
public class Finalization {
    static final AtomicInteger FINALIZED = new AtomicInteger();
    static final IllegalStateException REFUSAL = new IllegalStateException();
    static final int EARLY = 1, LATE = 2, COUNT = 6000;

    static class Base implements Cloneable {
        Base(int failure) {
            this(failure, failIf(failure == EARLY));
        }

        Base(int failure, Void checked) {
            failIf(failure == LATE);
        }

        static Void failIf(boolean fails) {
            if (fails) {
                throw REFUSAL;
            }
            return null;
        }

        Object copy() throws CloneNotSupportedException {
            return clone();
        }
    }

    static class Mortal extends Base {
        Mortal(int failure) {
            super(failure);
        }

        @Override
        protected void finalize() {
            FINALIZED.incrementAndGet();
        }
    }

    static void expectFinalized(int each, Check.Action action) throws Throwable {
        for (int i = 0; i < COUNT; i++) {
            try {
                action.run();
            } catch (IllegalStateException refused) {
                Check.that(refused == REFUSAL, "the constructor refused");
            }
        }
        int expected = Boolean.getBoolean("disabled") ? 0 : each * COUNT;
        for (int rounds = 0; rounds < 2 || FINALIZED.get() < expected && rounds < 500; rounds++) {
            System.gc();
            Thread.sleep(10);
            System.runFinalization();
        }
        Check.equal(expected, FINALIZED.getAndSet(0));
    }

    public static void main(String[] args) throws Throwable {
        // The shared constructor is compiled before it meets a finalizer.
        expectFinalized(0, () -> new Base(0));
        expectFinalized(0, () -> new Mortal(EARLY));
        expectFinalized(1, () -> new Mortal(LATE));
        expectFinalized(1, () -> new Mortal(0));
        expectFinalized(2, () -> new Mortal(0).copy());
        var constructor = MethodHandles.lookup().findConstructor(Mortal.class, MethodType.methodType(void.class, int.class));
        expectFinalized(0, () -> constructor.invoke(EARLY));
        expectFinalized(1, () -> constructor.invoke(0));
        Check.done();
    }
}
