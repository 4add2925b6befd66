package model;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;

/** The access modes and fences of VarHandle, on elements. A load into `early` tempts the compiler to reuse it. */
public class ArrayHandles {
    static final VarHandle INTS = MethodHandles.arrayElementVarHandle(int[].class);

    public static class Places {
        final int[] a = new int[2];
        int early;
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Coherence.class)
    @State
    public static class OpaqueCoherence extends Places {
        @Actor public void writer() { INTS.setOpaque(a, 0, 1); }
        @Actor public void reader(II_Result r) { r.r1 = (int) INTS.getOpaque(a, 0); r.r2 = (int) INTS.getOpaque(a, 0); }
    }

    @JCStressTest(Mode.Termination)
    @JCStressMeta(Outcomes.Ends.class)
    @State
    public static class OpaqueNotHoisted extends Places {
        @Signal public void signal() { Spinners.letCompile(); INTS.setOpaque(a, 0, 1); }
        @Actor public void spinner() { while ((int) INTS.getOpaque(a, 0) == 0) {} }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.MessagePassing.class)
    @State
    public static class AcquireAndRelease extends Places {
        @Actor public void writer() { a[0] = 1; INTS.setRelease(a, 1, 1); }
        @Actor public void reader(II_Result r) { early = a[0]; r.r1 = (int) INTS.getAcquire(a, 1); r.r2 = a[0]; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.StoreBuffering.class)
    @State
    public static class Volatile extends Places {
        @Actor public void first(II_Result r) { INTS.setVolatile(a, 0, 1); r.r1 = (int) INTS.getVolatile(a, 1); }
        @Actor public void second(II_Result r) { INTS.setVolatile(a, 1, 1); r.r2 = (int) INTS.getVolatile(a, 0); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.OneWinner.class)
    @State
    public static class CompareAndSet extends Places {
        @Actor public void first(III_Result r) { r.r1 = INTS.compareAndSet(a, 0, 0, 1) ? 1 : 0; }
        @Actor public void second(III_Result r) { r.r2 = INTS.compareAndSet(a, 0, 0, 2) ? 1 : 0; }
        @Arbiter public void after(III_Result r) { r.r3 = a[0]; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Increments.class)
    @State
    public static class GetAndAdd extends Places {
        @Actor public void first(III_Result r) { r.r1 = (int) INTS.getAndAdd(a, 0, 1); }
        @Actor public void second(III_Result r) { r.r2 = (int) INTS.getAndAdd(a, 0, 1); }
        @Arbiter public void after(III_Result r) { r.r3 = a[0]; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Exchanges.class)
    @State
    public static class GetAndSet extends Places {
        @Actor public void first(III_Result r) { r.r1 = (int) INTS.getAndSet(a, 0, 1); }
        @Actor public void second(III_Result r) { r.r2 = (int) INTS.getAndSet(a, 0, 2); }
        @Arbiter public void after(III_Result r) { r.r3 = a[0]; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.StoreBuffering.class)
    @State
    public static class FullFence extends Places {
        @Actor public void first(II_Result r) { a[0] = 1; VarHandle.fullFence(); r.r1 = a[1]; }
        @Actor public void second(II_Result r) { a[1] = 1; VarHandle.fullFence(); r.r2 = a[0]; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.MessagePassing.class)
    @State
    public static class AcquireAndReleaseFences extends Places {
        @Actor public void writer() { a[0] = 1; VarHandle.releaseFence(); a[1] = 1; }
        @Actor public void reader(II_Result r) { early = a[0]; r.r1 = a[1]; VarHandle.acquireFence(); r.r2 = a[0]; }
    }
}
