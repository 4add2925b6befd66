package values;

import static values.Values.read;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import model.Handles;
import model.Outcomes;
import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;
import values.Values.*;

/** The access modes of VarHandle, on flat fields and elements. */
public class FlatHandles {
    static final VarHandle X = Handles.of(Places.class, "x"), Y = Handles.of(Places.class, "y");
    static final VarHandle PACKED = Handles.of(Places.class, "packed");
    static final VarHandle LARGE = MethodHandles.arrayElementVarHandle(Large[].class);
    static final VarHandle NAMED = MethodHandles.arrayElementVarHandle(Named[].class);

    public static class Places {
        Sixteen x, y;
        Packed packed;
        int early;
    }

    @JCStressTest
    @JCStressMeta(Outcomes.OneWinner.class)
    @State
    public static class CompareAndSetOfField extends Places {
        @Actor public void first(III_Result r) { r.r1 = X.compareAndSet(this, null, new Sixteen(1)) ? 1 : 0; }
        @Actor public void second(III_Result r) { r.r2 = X.compareAndSet(this, null, new Sixteen(2)) ? 1 : 0; }
        @Arbiter public void after(III_Result r) { r.r3 = read(x); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.OneWinner.class)
    @State
    public static class CompareAndSetOfPacked extends Places {
        @Actor public void first(III_Result r) { r.r1 = PACKED.compareAndSet(this, null, new Packed(1)) ? 1 : 0; }
        @Actor public void second(III_Result r) { r.r2 = PACKED.compareAndSet(this, null, new Packed(2)) ? 1 : 0; }
        @Arbiter public void after(III_Result r) { r.r3 = read(packed); }
    }

    /** The expected value is made anew, so it matches by its fields alone. */
    @JCStressTest
    @JCStressMeta(Outcomes.Increments.class)
    @State
    public static class CompareAndSetOfElement {
        final Large[] a = new Large[1];

        int next() {
            while (true) {
                int found = read((Large) LARGE.getVolatile(a, 0));
                if (LARGE.compareAndSet(a, 0, found == 0 ? null : new Large(found), new Large(found + 1))) return found;
            }
        }

        @Actor public void first(III_Result r) { r.r1 = next(); }
        @Actor public void second(III_Result r) { r.r2 = next(); }
        @Arbiter public void after(III_Result r) { r.r3 = read(a[0]); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Exchanges.class)
    @State
    public static class GetAndSetOfElement {
        final Named[] a = new Named[1];

        @Actor public void first(III_Result r) { r.r1 = read((Named) NAMED.getAndSet(a, 0, new Named(1))); }
        @Actor public void second(III_Result r) { r.r2 = read((Named) NAMED.getAndSet(a, 0, new Named(2))); }
        @Arbiter public void after(III_Result r) { r.r3 = read(a[0]); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.StoreBuffering.class)
    @State
    public static class Volatile extends Places {
        @Actor public void first(II_Result r) { X.setVolatile(this, new Sixteen(1)); r.r1 = read((Sixteen) Y.getVolatile(this)); }
        @Actor public void second(II_Result r) { Y.setVolatile(this, new Sixteen(1)); r.r2 = read((Sixteen) X.getVolatile(this)); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.MessagePassing.class)
    @State
    public static class AcquireAndRelease extends Places {
        @Actor public void writer() { x = new Sixteen(1); Y.setRelease(this, new Sixteen(1)); }
        @Actor public void reader(II_Result r) { early = read(x); r.r1 = read((Sixteen) Y.getAcquire(this)); r.r2 = read(x); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class BesidePlainLoad extends Places {
        @Actor public void writer() { X.getAndSet(this, new Sixteen(1)); X.getAndSet(this, new Sixteen(2)); }
        @Actor public void reader(I_Result r) { r.r1 = read(x); }
    }
}
