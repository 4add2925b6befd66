package model;

import java.lang.invoke.VarHandle;
import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;

/** The access modes and fences of VarHandle, on fields. A load into `early` tempts the compiler to reuse it. */
public class FieldHandles {
    static final VarHandle X = Handles.of(Places.class, "x"), Y = Handles.of(Places.class, "y");
    static final VarHandle WIDE = Handles.of(Places.class, "wide"), NAME = Handles.of(Places.class, "name");

    public static class Places {
        int x, y, early;
        long wide;
        String name;
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Coherence.class)
    @State
    public static class OpaqueCoherence extends Places {
        @Actor public void writer() { X.setOpaque(this, 1); }
        @Actor public void reader(II_Result r) { r.r1 = (int) X.getOpaque(this); r.r2 = (int) X.getOpaque(this); }
    }

    @JCStressTest(Mode.Termination)
    @JCStressMeta(Outcomes.Ends.class)
    @State
    public static class OpaqueNotHoisted extends Places {
        @Signal public void signal() { Spinners.letCompile(); X.setOpaque(this, 1); }
        @Actor public void spinner() { while ((int) X.getOpaque(this) == 0) {} }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.MessagePassing.class)
    @State
    public static class AcquireAndRelease extends Places {
        @Actor public void writer() { x = 1; Y.setRelease(this, 1); }
        @Actor public void reader(II_Result r) { early = x; r.r1 = (int) Y.getAcquire(this); r.r2 = x; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.StoreBuffering.class)
    @State
    public static class Volatile extends Places {
        @Actor public void first(II_Result r) { X.setVolatile(this, 1); r.r1 = (int) Y.getVolatile(this); }
        @Actor public void second(II_Result r) { Y.setVolatile(this, 1); r.r2 = (int) X.getVolatile(this); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.OneWinner.class)
    @State
    public static class CompareAndSet extends Places {
        @Actor public void first(III_Result r) { r.r1 = X.compareAndSet(this, 0, 1) ? 1 : 0; }
        @Actor public void second(III_Result r) { r.r2 = X.compareAndSet(this, 0, 2) ? 1 : 0; }
        @Arbiter public void after(III_Result r) { r.r3 = x; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Increments.class)
    @State
    public static class GetAndAdd extends Places {
        @Actor public void first(III_Result r) { r.r1 = (int) X.getAndAdd(this, 1); }
        @Actor public void second(III_Result r) { r.r2 = (int) X.getAndAdd(this, 1); }
        @Arbiter public void after(III_Result r) { r.r3 = x; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Exchanges.class)
    @State
    public static class GetAndSet extends Places {
        @Actor public void first(III_Result r) { r.r1 = (int) X.getAndSet(this, 1); }
        @Actor public void second(III_Result r) { r.r2 = (int) X.getAndSet(this, 2); }
        @Arbiter public void after(III_Result r) { r.r3 = x; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.StoreBuffering.class)
    @State
    public static class FullFence extends Places {
        @Actor public void first(II_Result r) { x = 1; VarHandle.fullFence(); r.r1 = y; }
        @Actor public void second(II_Result r) { y = 1; VarHandle.fullFence(); r.r2 = x; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.MessagePassing.class)
    @State
    public static class AcquireAndReleaseFences extends Places {
        @Actor public void writer() { x = 1; VarHandle.releaseFence(); y = 1; }
        @Actor public void reader(II_Result r) { early = x; r.r1 = y; VarHandle.acquireFence(); r.r2 = x; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.AllBitsOrNone.class)
    @State
    public static class OpaqueLongIsAtomic extends Places {
        @Actor public void writer() { WIDE.setOpaque(this, -1L); }
        @Actor public void reader(J_Result r) { r.r1 = (long) WIDE.getOpaque(this); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.OneWinner.class)
    @State
    public static class CompareAndSetOfReference extends Places {
        @Actor public void first(III_Result r) { r.r1 = NAME.compareAndSet(this, null, "a") ? 1 : 0; }
        @Actor public void second(III_Result r) { r.r2 = NAME.compareAndSet(this, null, "bb") ? 1 : 0; }
        @Arbiter public void after(III_Result r) { r.r3 = name.length(); }
    }
}
