// Each entry and adapter runs where it should, and frames that extend the stack survive what can happen to them.
// hotspot: no
// flags: --enable-preview -Xbatch -Xmn1m -XX:-TieredCompilation -XX:CompileThreshold=40
// flags: -XX:+PrintCounters --add-exports=java.base/jdk.internal.perf=ALL-UNNAMED
// flags: -XX:CompileCommand=compileonly,Entries*::* -XX:CompileCommand=compileonly,java.lang.invoke.*::invoke*
// flags: -XX:CompileCommand=dontinline,Entries::* -XX:CompileCommand=dontinline,Entries*::compiled
// flags: -XX:CompileCommand=exclude,Entries*::interpreted*
// flags: -Djava.lang.invoke.MethodHandle.CUSTOMIZE_THRESHOLD=-1
// also: -XX:+StressValueTypePassFieldsAsArgs -Dentry=AllReferencesEntry
// also: -XX:+StressValueTypeReturnedAsFields -Dunpacks=true
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Arrays;

public class Entries {
    static final int CALLS = 300;

    value record Wide(long a, long b, long c, long d, long e, long f, String text) {}

    interface Stage {
        long compiled(Wide wide, int event);

        long interpreted(Wide wide, int event);
    }

    /** Both of its other entries extend the stack, by different amounts. */
    value record Big(long a, long b, long c, long d, String text) implements Stage {
        public long compiled(Wide wide, int event) {
            if (event == COLD) {
                return -(a + d + wide.a + wide.f + wide.text.length());
            }
            return happen(event) + a + d + text.length() + wide.a + wide.f + wide.text.length();
        }

        public long interpreted(Wide wide, int event) {
            return a + d + text.length() + wide.a + wide.f + wide.text.length();
        }
    }

    static final int NOTHING = 0, COLD = 1, THROW = 2, COLLECT = 3;
    static final Big BIG = new Big(1, 2, 3, 4, "big");
    static final Wide KEPT = new Wide(10, 0, 0, 0, 0, 20, "kept");
    static final long SUM = 1 + 4 + 3 + 10 + 20 + 4;
    static Wide stored = KEPT;
    static MethodHandle handle;

    static class Idle implements Stage {
        public long compiled(Wide wide, int event) { return 0; }

        public long interpreted(Wide wide, int event) { return 0; }
    }

    static int happen(int event) {
        return interpretedEvent(event);
    }

    static int interpretedEvent(int event) {
        if (event == THROW) {
            throw new IllegalStateException();
        } else if (event == COLLECT) {
            System.gc();
        }
        return 0;
    }

    static long direct(boolean toCompiled, String text) {
        Wide wide = new Wide(10, 0, 0, 0, 0, 20, text);
        return toCompiled ? BIG.compiled(wide, NOTHING) : BIG.interpreted(wide, NOTHING);
    }

    static long dispatched(Stage stage, boolean toCompiled, int event, String text) {
        Wide wide = new Wide(10, 0, 0, 0, 0, 20, text);
        // What lies in this frame shows whether the callee has repaired the stack.
        long canary = System.identityHashCode(text);
        long result = toCompiled ? stage.compiled(wide, event) : stage.interpreted(wide, event);
        return result + canary - System.identityHashCode(text);
    }

    static long throughHandle(int event) throws Throwable {
        return (long) handle.invokeExact(BIG, KEPT, event);
    }

    static Wide compiledCopy() { return stored; }

    static Wide interpretedCopy() { return stored; }

    static Wide fresh(long a) { return new Wide(a, 0, 0, 0, 0, 0, "fresh"); }

    static void storeResults() {
        stored = compiledCopy();
        stored = interpretedCopy();
    }

    static void interpretedRepeat(Check.Action action) throws Throwable {
        for (int call = 0; call < CALLS; call++) {
            action.run();
        }
    }

    /** What each of many runs adds to the counter, once the code is compiled. */
    static long interpretedRate(String counter, Check.Action action) throws Throwable {
        interpretedRepeat(action);
        return Counters.during(counter, new Repeated(action)) / CALLS;
    }

    record Repeated(Check.Action action) implements Check.Action {
        public void run() throws Throwable { interpretedRepeat(action); }
    }

    /** It outlasts all samples of receivers, in which BIG is rare. So a call on BIG stays a dispatch. */
    static void interpretedWarmUp() throws Throwable {
        Stage[] stages = {new Idle(), new Idle() {}, new Idle() {}};
        for (int call = 0; call < 20 * CALLS; call++) {
            direct(call % 2 == 0, "warm");
            dispatched(call % 16 == 0 ? BIG : stages[call % 3], call % 32 < 16, NOTHING, "warm");
        }
    }

    static void use(String name) throws Exception {
        handle = MethodHandles.lookup().findVirtual(Big.class, name, MethodType.methodType(long.class, Wide.class, int.class));
    }

    static void eachWayIn() throws Throwable {
        Check.equal(1, interpretedRate("NormalEntry", () -> Check.equal(SUM, direct(true, "four"))));
        Check.equal(1, interpretedRate("NormalAdapter", () -> Check.equal(SUM, direct(false, "four"))));
        Check.equal(1, interpretedRate("PackedArguments", () -> Check.equal(SUM, direct(false, "four"))));
        Check.equal(1, interpretedRate("ReceiverOnlyEntry", () -> Check.equal(SUM, dispatched(BIG, true, NOTHING, "four"))));
        Check.equal(1, interpretedRate("StackExtension", () -> Check.equal(SUM, dispatched(BIG, true, NOTHING, "four"))));
        Check.equal(1, interpretedRate("ReceiverOnlyAdapter", () -> Check.equal(SUM, dispatched(BIG, false, NOTHING, "four"))));
        // Only a lambda form that is compiled as a root makes these calls, as the handle is no constant.
        use("interpreted");
        Check.equal(1, interpretedRate("AllReferencesAdapter", () -> Check.equal(SUM, throughHandle(NOTHING))));
        Check.equal(0, interpretedRate("PackedArguments", () -> Check.equal(SUM, throughHandle(NOTHING))));
        use("compiled");
        Check.equal(1, interpretedRate("AllReferencesEntry", () -> Check.equal(SUM, throughHandle(NOTHING))));
        Check.equal(1, interpretedRate("AdapterToCompiled", () -> Check.equal(SUM, interpretedCaller())));
        Check.equal(1, interpretedRate(System.getProperty("entry", "NormalEntry"), () -> Check.equal(SUM, interpretedCaller())));
    }

    static long interpretedCaller() { return BIG.compiled(KEPT, NOTHING); }

    static long interpretedTaker(boolean isFresh) { return (isFresh ? fresh(10) : compiledCopy()).a; }

    static void eachWayOut() throws Throwable {
        boolean unpacks = Boolean.getBoolean("unpacks");
        Check.equal(1, interpretedRate("PackedResult", () -> Check.equal(10, interpretedTaker(true))));
        Check.equal(unpacks ? 1 : 0, interpretedRate("PackedResult", () -> Check.equal(10, interpretedTaker(false))));
        long copy = Allocations.whenHot(0, () -> (stored = fresh(10)).b);
        Check.equal(unpacks ? 2 * copy : 0, Allocations.whenHot(0, () -> { storeResults(); return 0; }));
    }

    static void extendedFrames() throws Throwable {
        Check.equal(SUM, dispatched(BIG, true, COLLECT, new String("four")));
        Check.equal(SUM, throughHandle(COLLECT));
        Check.equal(2, Counters.during("ExceptionInExtendedFrame", () -> {
            var trace = Check.thrown(IllegalStateException.class, () -> dispatched(BIG, true, THROW, "four")).getStackTrace();
            Check.equal("[interpretedEvent, happen, compiled, dispatched]",
                    Arrays.stream(trace).limit(4).map(StackTraceElement::getMethodName).toList().toString());
            Check.thrown(IllegalStateException.class, () -> throughHandle(THROW));
        }));
        Check.equal(1, Counters.during("ExtendedFrameDeoptimized", () -> Check.equal(3 - SUM, dispatched(BIG, true, COLD, "four"))));
    }

    /** Nothing but the adapter allocates much, and the text that it is passed is young. */
    static void collectionsInAdapters() throws Throwable {
        Check.that(Counters.during("CollectionInAdapter", () -> {
            for (int round = 0; round < 300; round++) {
                String text = new String("four");
                for (int call = 0; call < CALLS; call++) {
                    Check.equal(SUM, direct(false, text));
                }
            }
        }) > 0, "an adapter has met a collection");
    }

    public static void main(String[] args) throws Throwable {
        interpretedWarmUp();
        eachWayIn();
        eachWayOut();
        extendedFrames();
        collectionsInAdapters();
        Check.done();
    }
}
