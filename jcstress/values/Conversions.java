package values;

import static values.Values.read;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Arrays;
import model.Outcomes;
import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;
import values.Values.*;

/**
 * A flat {@code Object[]} is given a string, and so takes the way back, while the other actor uses it. Without
 * {@code -XX:+StressFlatStorage}, a class stops having such arrays after some hundreds of conversions.
 */
public class Conversions {
    static final VarHandle ELEMENT = MethodHandles.arrayElementVarHandle(Object[].class);

    /** A longer copy of a short array of values is flat. Its later elements are null. */
    static Object[] flat(Object value) {
        Object[] model = new Object[16];
        Arrays.fill(model, value);
        return Arrays.copyOf(model, 64);
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class WithReader {
        final Object[] a = flat(new Large(1));

        @Actor public void converter() { a[0] = null; a[1] = "text"; a[0] = new Large(2); }
        @Actor public void reader(I_Result r) { r.r1 = read((Large) a[0]); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.BothKept.class)
    @State
    public static class WithWriter {
        final Object[] a = flat(new Named(2));

        @Actor public void converter() { a[1] = "text"; }
        @Actor public void writer() { a[0] = new Named(1); }
        @Arbiter public void after(II_Result r) { r.r1 = read((Named) a[0]); r.r2 = a[1] == "text" ? 1 : 0; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.OneWinner.class)
    @State
    public static class WithCompareAndSet {
        final Object[] a = flat(new Sixteen(2));

        @Actor public void writer(III_Result r) { r.r1 = ELEMENT.compareAndSet(a, 0, new Sixteen(2), new Sixteen(1)) ? 1 : 0; }
        @Actor public void converter(III_Result r) { r.r2 = ELEMENT.compareAndSet(a, 0, new Sixteen(2), "text") ? 1 : 0; }
        @Arbiter public void after(III_Result r) { r.r3 = a[0] == "text" ? 2 : read((Sixteen) a[0]); }
    }
}
