package model;

import static org.openjdk.jcstress.annotations.Expect.*;

import org.openjdk.jcstress.annotations.Outcome;

/** What each litmus test allows. A test names one of these in {@code @JCStressMeta}. */
public class Outcomes {
    /** Each actor writes its variable, and then reads the other's. */
    @Outcome(id = {"0, 1", "1, 0", "1, 1"}, expect = ACCEPTABLE, desc = "Some interleaving")
    @Outcome(expect = FORBIDDEN, desc = "A load passed a store")
    public static class StoreBuffering {}

    /** The writer sets the data and then a flag. The result is the flag and then the data, as they were read. */
    @Outcome(id = {"0, 0", "0, 1", "1, 1"}, expect = ACCEPTABLE, desc = "Some interleaving")
    @Outcome(expect = FORBIDDEN, desc = "The flag came before the data")
    public static class MessagePassing {}

    /** One variable is read twice while it goes from 0 to 1. */
    @Outcome(id = {"0, 0", "0, 1", "1, 1"}, expect = ACCEPTABLE, desc = "In the order of the writes")
    @Outcome(expect = FORBIDDEN, desc = "The variable went back")
    public static class Coherence {}

    /** A variable is read while all its bits are set. */
    @Outcome(id = {"0", "-1"}, expect = ACCEPTABLE, desc = "Before or after")
    @Outcome(expect = FORBIDDEN, desc = "Torn")
    public static class AllBitsOrNone {}

    /** Each actor adds one. The result is what each found, and the sum. */
    @Outcome(id = {"0, 1, 2", "1, 0, 2"}, expect = ACCEPTABLE, desc = "One after the other")
    @Outcome(expect = FORBIDDEN, desc = "An update was lost")
    public static class Increments {}

    /** Each actor tries to put its number in an empty place. The result is who succeeded, and what is there. */
    @Outcome(id = {"1, 0, 1", "0, 1, 2"}, expect = ACCEPTABLE, desc = "One won")
    @Outcome(expect = FORBIDDEN, desc = "Both won, or neither")
    public static class OneWinner {}

    /** Each actor swaps its number in. The result is what each took out, and what is left. */
    @Outcome(id = {"0, 1, 2", "2, 0, 1"}, expect = ACCEPTABLE, desc = "One after the other")
    @Outcome(expect = FORBIDDEN, desc = "A number was lost or doubled")
    public static class Exchanges {}

    /** The actors write 1 to neighbouring places. */
    @Outcome(id = "1, 1", expect = ACCEPTABLE, desc = "Both stores stand")
    @Outcome(expect = FORBIDDEN, desc = "A store undid its neighbour")
    public static class BothKept {}

    /** An object that holds 1 is published by a race. The result is -1 if it was not seen. */
    @Outcome(id = {"-1", "1"}, expect = ACCEPTABLE, desc = "Absent or complete")
    @Outcome(expect = FORBIDDEN, desc = "Seen before its constructor's stores")
    public static class Publication {}

    /** A value is read while it is replaced. The result is its number, 0 for null, or -1 for a mixture. */
    @Outcome(id = {"0", "1", "2"}, expect = ACCEPTABLE, desc = "Null, or a value that was stored")
    @Outcome(expect = FORBIDDEN, desc = "Torn")
    public static class Whole {}

    /** One thread spins or waits until another lets it go. */
    @Outcome(id = "TERMINATED", expect = ACCEPTABLE, desc = "It saw the signal")
    @Outcome(expect = FORBIDDEN, desc = "It never saw the signal")
    public static class Ends {}
}
