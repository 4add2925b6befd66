package values;

import static values.Values.read;

import model.Outcomes;
import model.Spinners;
import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;
import values.Values.*;

/** A volatile field of a value class is as atomic and as ordered as any other. */
public class VolatileValues {
    @JCStressTest
    @JCStressMeta(Outcomes.Whole.class)
    @State
    public static class Whole {
        volatile Large v = new Large(1);

        @Actor public void writer() { v = null; v = new Large(2); }
        @Actor public void reader(I_Result r) { r.r1 = read(v); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.StoreBuffering.class)
    @State
    public static class StoreBuffering {
        volatile Sixteen x, y;

        @Actor public void first(II_Result r) { x = new Sixteen(1); r.r1 = read(y); }
        @Actor public void second(II_Result r) { y = new Sixteen(1); r.r2 = read(x); }
    }

    @JCStressTest
    @JCStressMeta(Outcomes.MessagePassing.class)
    @State
    public static class MessagePassing {
        Large data;
        int early;
        volatile Packed flag;

        @Actor public void writer() { data = new Large(1); flag = new Packed(1); }
        @Actor public void reader(II_Result r) { early = read(data); r.r1 = read(flag); r.r2 = read(data); }
    }

    @JCStressTest(Mode.Termination)
    @JCStressMeta(Outcomes.Ends.class)
    @State
    public static class NotHoisted {
        volatile Sixteen v;

        @Signal public void signal() { Spinners.letCompile(); v = new Sixteen(1); }
        @Actor public void spinner() { while (v == null) {} }
    }
}
