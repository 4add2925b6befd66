package values;

import static values.Values.read;

import java.lang.invoke.VarHandle;
import model.Outcomes;
import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;
import values.Values.*;

/** A value in a plain field never tears. The writer goes from one value to null and on to another. */
public class FlatFields {
    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class OfPacked {
        Packed v = new Packed(1);

        @Actor public void writer() { v = null; VarHandle.storeStoreFence(); v = new Packed(2); }
        @Actor public void reader(I_Result r) { r.r1 = read(v); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class OfEight {
        Eight v = new Eight(1);

        @Actor public void writer() { v = null; VarHandle.storeStoreFence(); v = new Eight(2); }
        @Actor public void reader(I_Result r) { r.r1 = read(v); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class OfSixteen {
        Sixteen v = new Sixteen(1);

        @Actor public void writer() { v = null; VarHandle.storeStoreFence(); v = new Sixteen(2); }
        @Actor public void reader(I_Result r) { r.r1 = read(v); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class OfLarge {
        Large v = new Large(1);

        @Actor public void writer() { v = null; VarHandle.storeStoreFence(); v = new Large(2); }
        @Actor public void reader(I_Result r) { r.r1 = read(v); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class OfNamed {
        Named v = new Named(1);

        @Actor public void writer() { v = null; VarHandle.storeStoreFence(); v = new Named(2); }
        @Actor public void reader(I_Result r) { r.r1 = read(v); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class TwoWriters {
        Large v;

        @Actor public void first() { v = new Large(1); }
        @Actor public void second() { v = new Large(2); }
        @Arbiter public void after(I_Result r) { r.r1 = v == null ? -1 : read(v); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.BothKept.class)
    @State
    public static class Neighbours {
        Packed a;
        Eight b;

        @Actor public void first() { a = new Packed(1); }
        @Actor public void second() { b = new Eight(1); }
        @Arbiter public void after(II_Result r) { r.r1 = read(a); r.r2 = read(b); }
    }

    /** A flat final field has no lock, and relies on the end of its holder's constructor. */
    @JCStressTest
    @JCStressMeta(Outcomes.Publication.class)
    @State
    public static class Published {
        record Holder(Large v) {}

        int one = 1;
        Holder shared;

        @Actor public void writer() { shared = new Holder(new Large(one)); }

        @Actor
        public void reader(I_Result r) {
            var seen = shared;
            r.r1 = seen == null ? -1 : read(seen.v) == 1 ? 1 : 0;
        }
    }

    /** A value that is stored as an Object is copied to the heap, and published by a race. */
    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class HeapCopy {
        int one = 1;
        Object shared;

        @Actor public void writer() { shared = new Large(one); }
        @Actor public void reader(I_Result r) { r.r1 = read((Large) shared); }
    }
}
