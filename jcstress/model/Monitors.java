package model;

import static org.openjdk.jcstress.annotations.Expect.*;

import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;

/** Monitors exclude, order, and lose no notification (JLS 17.1 and 17.2). */
public class Monitors {
    @JCStressTest
    @JCStressMeta(Outcomes.Increments.class)
    @State
    public static class Blocks {
        final Object lock = new Object();
        int count;

        @Actor public void first(III_Result r) { synchronized (lock) { r.r1 = count++; } }
        @Actor public void second(III_Result r) { synchronized (lock) { r.r2 = count++; } }
        @Arbiter public void after(III_Result r) { r.r3 = count; }
    }

    /** The inner exit must not release the monitor. */
    @JCStressTest
    @JCStressMeta(Outcomes.Increments.class)
    @State
    public static class RecursiveMethods {
        int count;

        synchronized int get() { return count; }
        synchronized int next() { int found = get(); count = found + 1; return found; }

        @Actor public void first(III_Result r) { r.r1 = next(); }
        @Actor public void second(III_Result r) { r.r2 = next(); }
        @Arbiter public void after(III_Result r) { r.r3 = count; }
    }

    /** Hashing and locking race for the object's header. */
    @JCStressTest
    @Outcome(id = "true, 2", expect = ACCEPTABLE, desc = "One hash, and both updates")
    @Outcome(expect = FORBIDDEN, desc = "The hash changed, or an update was lost")
    @State
    public static class WhileHashed {
        final Object lock = new Object();
        int count, inside, outside;

        @Actor public void first() { synchronized (lock) { inside = lock.hashCode(); count++; } }
        @Actor public void second() { outside = lock.hashCode(); synchronized (lock) { count++; } }
        @Arbiter public void after(ZI_Result r) { r.r1 = inside == outside && inside == lock.hashCode(); r.r2 = count; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.MessagePassing.class)
    @State
    public static class HappensBefore {
        int data, flag, early;

        @Actor public void writer() { data = 1; synchronized (this) { flag = 1; } }
        @Actor public void reader(II_Result r) { early = data; synchronized (this) { r.r1 = flag; } r.r2 = data; }
    }

    /** A lost notification shows as a timeout. */
    @JCStressTest
    @Outcome(id = "1", expect = ACCEPTABLE, desc = "Woken, with the data")
    @Outcome(expect = FORBIDDEN, desc = "Woken without the data")
    @State
    public static class WaitAndNotify {
        int data;
        boolean isReady;

        @Actor public void writer() { data = 1; synchronized (this) { isReady = true; notify(); } }

        @Actor
        public void reader(I_Result r) {
            synchronized (this) {
                try {
                    while (!isReady) wait();
                } catch (InterruptedException e) {
                    throw new IllegalStateException(e);
                }
            }
            r.r1 = data;
        }
    }

    @JCStressTest(Mode.Termination)
    @JCStressMeta(Outcomes.Ends.class)
    @State
    public static class NotHoisted {
        boolean isDone;

        synchronized boolean isDone() { return isDone; }

        @Signal public void signal() { Spinners.letCompile(); synchronized (this) { isDone = true; } }
        @Actor public void spinner() { while (!isDone()) {} }
    }
}
