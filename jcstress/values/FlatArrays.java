package values;

import static values.Values.read;

import java.lang.invoke.VarHandle;
import model.Outcomes;
import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;
import values.Values.*;

/** A value in an array never tears. The writer goes from one value to null and on to another. */
public class FlatArrays {
    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class OfPacked {
        final Packed[] a = {new Packed(1)};

        @Actor public void writer() { a[0] = null; VarHandle.storeStoreFence(); a[0] = new Packed(2); }
        @Actor public void reader(I_Result r) { r.r1 = read(a[0]); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class OfEight {
        final Eight[] a = {new Eight(1)};

        @Actor public void writer() { a[0] = null; VarHandle.storeStoreFence(); a[0] = new Eight(2); }
        @Actor public void reader(I_Result r) { r.r1 = read(a[0]); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class OfSixteen {
        final Sixteen[] a = {new Sixteen(1)};

        @Actor public void writer() { a[0] = null; VarHandle.storeStoreFence(); a[0] = new Sixteen(2); }
        @Actor public void reader(I_Result r) { r.r1 = read(a[0]); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class OfLarge {
        final Large[] a = {new Large(1)};

        @Actor public void writer() { a[0] = null; VarHandle.storeStoreFence(); a[0] = new Large(2); }
        @Actor public void reader(I_Result r) { r.r1 = read(a[0]); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class OfNamed {
        final Named[] a = {new Named(1)};

        @Actor public void writer() { a[0] = null; VarHandle.storeStoreFence(); a[0] = new Named(2); }
        @Actor public void reader(I_Result r) { r.r1 = read(a[0]); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class AsObjects {
        final Object[] a = new Sixteen[] {new Sixteen(1)};

        @Actor public void writer() { a[0] = new Sixteen(2); }
        @Actor public void reader(I_Result r) { r.r1 = read((Sixteen) a[0]); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class Cloned {
        final Large[] a = {new Large(1)};

        @Actor public void writer() { a[0] = new Large(2); }
        @Actor public void reader(I_Result r) { r.r1 = read(a.clone()[0]); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class CopiedInto {
        final Named[] a = {new Named(1)}, source = {new Named(2)};

        @Actor public void writer() { System.arraycopy(source, 0, a, 0, 1); }
        @Actor public void reader(I_Result r) { r.r1 = read(a[0]); }
    }

    /** The null markers of an array lie side by side. */
    @JCStressTest
    @JCStressMeta(Outcomes.BothKept.class)
    @State
    public static class Neighbours {
        final Sixteen[] a = new Sixteen[2];

        @Actor public void first() { a[0] = new Sixteen(1); }
        @Actor public void second() { a[1] = new Sixteen(1); }
        @Arbiter public void after(II_Result r) { r.r1 = read(a[0]); r.r2 = read(a[1]); }
    }
}
