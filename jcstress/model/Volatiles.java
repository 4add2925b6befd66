package model;

import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;

/** Volatile fields are sequentially consistent and atomic (JLS 17.4 and 17.7). */
public class Volatiles {
    @JCStressTest
    @JCStressMeta(Outcomes.StoreBuffering.class)
    @State
    public static class StoreBuffering {
        volatile int x, y;

        @Actor public void first(II_Result r) { x = 1; r.r1 = y; }
        @Actor public void second(II_Result r) { y = 1; r.r2 = x; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.StoreBuffering.class)
    @State
    public static class StoreBufferingOfReferences {
        volatile Object x, y;

        @Actor public void first(II_Result r) { x = this; r.r1 = y == null ? 0 : 1; }
        @Actor public void second(II_Result r) { y = this; r.r2 = x == null ? 0 : 1; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.MessagePassing.class)
    @State
    public static class MessagePassing {
        int data;
        volatile int flag;

        @Actor public void writer() { data = 1; flag = 1; }
        @Actor public void reader(II_Result r) { r.r1 = flag; r.r2 = data; }
    }

    /** The first load of the data must not stand in for the second. */
    @JCStressTest
    @JCStressMeta(Outcomes.MessagePassing.class)
    @State
    public static class NoReuseOfEarlierLoad {
        int data, early;
        volatile int flag;

        @Actor public void writer() { data = 1; flag = 1; }
        @Actor public void reader(II_Result r) { early = data; r.r1 = flag; r.r2 = data; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Coherence.class)
    @State
    public static class Coherence {
        volatile int x;

        @Actor public void writer() { x = 1; }
        @Actor public void reader(II_Result r) { r.r1 = x; r.r2 = x; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.AllBitsOrNone.class)
    @State
    public static class LongIsAtomic {
        volatile long x;

        @Actor public void writer() { x = -1; }
        @Actor public void reader(J_Result r) { r.r1 = x; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.AllBitsOrNone.class)
    @State
    public static class DoubleIsAtomic {
        volatile double x;

        @Actor public void writer() { x = Double.longBitsToDouble(-1); }
        @Actor public void reader(J_Result r) { r.r1 = Double.doubleToRawLongBits(x); }
    }

    @JCStressTest(Mode.Termination)
    @JCStressMeta(Outcomes.Ends.class)
    @State
    public static class NotHoisted {
        volatile boolean isDone;

        @Signal public void signal() { Spinners.letCompile(); isDone = true; }
        @Actor public void spinner() { while (!isDone) {} }
    }
}
