package model;

import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;

/** What a final field holds, and all that it reached when its constructor ended, survives unsafe publication (JLS 17.5). */
public class Finals {
    @JCStressTest
    @JCStressMeta(Outcomes.Publication.class)
    @State
    public static class Fields {
        static class Holder {
            final int a;
            final long b;
            final byte c;

            Holder(int n) { a = n; b = n; c = (byte) n; }
        }

        int one = 1;
        Holder shared;

        @Actor public void writer() { shared = new Holder(one); }

        @Actor
        public void reader(I_Result r) {
            var seen = shared;
            r.r1 = seen == null ? -1 : (int) (seen.a & seen.b & seen.c);
        }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Publication.class)
    @State
    public static class Array {
        static class Holder {
            final int[] numbers = new int[9];

            Holder(int n) { java.util.Arrays.fill(numbers, n); }
        }

        int one = 1;
        Holder shared;

        @Actor public void writer() { shared = new Holder(one); }

        @Actor
        public void reader(I_Result r) {
            var seen = shared;
            r.r1 = seen == null ? -1 : seen.numbers[0] & seen.numbers[8];
        }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Publication.class)
    @State
    public static class ReachedObject {
        static class Mutable {
            int n;

            Mutable(int n) { this.n = n; }
        }

        record Holder(Mutable inner) {}

        int one = 1;
        Holder shared;

        @Actor public void writer() { shared = new Holder(new Mutable(one)); }

        @Actor
        public void reader(I_Result r) {
            var seen = shared;
            r.r1 = seen == null ? -1 : seen.inner.n;
        }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.Publication.class)
    @State
    public static class Inherited {
        static class Base {
            final int n;

            Base(int n) { this.n = n; }
        }

        static class Derived extends Base {
            Derived(int n) { super(n); }
        }

        int one = 1;
        Base shared;

        @Actor public void writer() { shared = new Derived(one); }

        @Actor
        public void reader(I_Result r) {
            var seen = shared;
            r.r1 = seen == null ? -1 : seen instanceof Derived ? seen.n : 0;
        }
    }

    /** An array's length is final, and its elements never show what the memory held before. */
    @JCStressTest
    @JCStressMeta(Outcomes.Publication.class)
    @State
    public static class BareArray {
        int one = 1;
        long[] shared;

        @Actor public void writer() { shared = new long[one]; }

        @Actor
        public void reader(I_Result r) {
            var seen = shared;
            r.r1 = seen == null ? -1 : seen[0] == 0 ? seen.length : 0;
        }
    }
}
