package model;

import static org.openjdk.jcstress.annotations.Expect.*;

import org.openjdk.jcstress.annotations.*;
import org.openjdk.jcstress.infra.results.*;

/** Tests of the run itself. `cargo xtask jcstress` always includes them. */
public class Controls {
    /** Store buffering on plain fields. Two zeros show only if the actors really run at once, and must be seen. */
    @JCStressTest
    @Outcome(id = {"0, 1", "1, 0", "1, 1"}, expect = ACCEPTABLE, desc = "Some interleaving")
    @Outcome(id = "0, 0", expect = ACCEPTABLE_INTERESTING, desc = "A load passed a store")
    @State
    public static class SeesRaces {
        int x, y;

        @Actor public void first(II_Result r) { x = 1; r.r1 = y; }
        @Actor public void second(II_Result r) { y = 1; r.r2 = x; }
    }

    @JCStressTest
    @Outcome(id = "true, true", expect = ACCEPTABLE, desc = "Flatwhite")
    @Outcome(expect = FORBIDDEN, desc = "The forked VM is another")
    @State
    public static class RunsOnFlatwhite {
        static final boolean IS_OURS = System.getProperty("java.vm.name").startsWith("Flatwhite");

        @Actor public void first(ZZ_Result r) { r.r1 = IS_OURS; }
        @Actor public void second(ZZ_Result r) { r.r2 = IS_OURS; }
    }
}
