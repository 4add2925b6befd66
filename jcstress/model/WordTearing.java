package model;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Arrays;
import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;

/** A store to an element leaves its neighbours alone (JLS 17.6). */
public class WordTearing {
    @JCStressTest
    @JCStressMeta(Outcomes.BothKept.class)
    @State
    public static class Booleans {
        final boolean[] a = new boolean[2];

        @Actor public void first() { a[0] = true; }
        @Actor public void second() { a[1] = true; }
        @Arbiter public void after(II_Result r) { r.r1 = a[0] ? 1 : 0; r.r2 = a[1] ? 1 : 0; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.BothKept.class)
    @State
    public static class Bytes {
        final byte[] a = new byte[2];

        @Actor public void first() { a[0] = 1; }
        @Actor public void second() { a[1] = 1; }
        @Arbiter public void after(II_Result r) { r.r1 = a[0]; r.r2 = a[1]; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.BothKept.class)
    @State
    public static class Chars {
        final char[] a = new char[2];

        @Actor public void first() { a[0] = 1; }
        @Actor public void second() { a[1] = 1; }
        @Arbiter public void after(II_Result r) { r.r1 = a[0]; r.r2 = a[1]; }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.BothKept.class)
    @State
    public static class References {
        final Object[] a = new Object[2];

        @Actor public void first() { a[0] = this; }
        @Actor public void second() { a[1] = this; }
        @Arbiter public void after(II_Result r) { r.r1 = a[0] == this ? 1 : 0; r.r2 = a[1] == this ? 1 : 0; }
    }

    /** The library updates a byte by a compare-and-set of the word around it. */
    @JCStressTest
    @JCStressMeta(Outcomes.BothKept.class)
    @State
    public static class AtomicBytes {
        static final VarHandle BYTES = MethodHandles.arrayElementVarHandle(byte[].class);

        final byte[] a = new byte[2];

        @Actor public void first() { BYTES.getAndAdd(a, 0, (byte) 1); }
        @Actor public void second() { a[1] = 1; }
        @Arbiter public void after(II_Result r) { r.r1 = a[0]; r.r2 = a[1]; }
    }

    /** Vector stores stay within their range. */
    @JCStressTest
    @JCStressMeta(Outcomes.BothKept.class)
    @State
    public static class BulkStores {
        static final byte[] ONES = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

        final byte[] a = new byte[48];

        @Actor public void first() { System.arraycopy(ONES, 0, a, 0, ONES.length); }
        @Actor public void second() { Arrays.fill(a, ONES.length, a.length, (byte) 1); }
        @Arbiter public void after(II_Result r) { r.r1 = a[ONES.length - 1]; r.r2 = a[ONES.length]; }
    }
}
