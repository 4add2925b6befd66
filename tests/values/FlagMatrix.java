// Values take every route through calls under each flag, and the counters show that the flag has had its effect.
// hotspot: no
// flags: --enable-preview -Xbatch -XX:CompileThreshold=40 -XX:CompileCommand=dontinline,FlagMatrix*::opaque*
// flags: -XX:CompileCommand=compileonly,FlagMatrix*::* -XX:CompileCommand=compileonly,java.lang.invoke.*::invoke*
// flags: -XX:+PrintCounters --add-exports=java.base/jdk.internal.perf=ALL-UNNAMED
// flags: -Djava.lang.invoke.MethodHandle.CUSTOMIZE_THRESHOLD=-1
// also: -Xint -Dnever=NormalEntry,NormalAdapter,Deoptimization
// also: -Xcomp -Dsome=CompiledBeforeFirstRun,ClassCheckingEntry,InlineCacheMiss
// also: -XX:-ValueTypePassFieldsAsArgs -Dsome=PackedResult -Dnever=ReceiverOnlyEntry,StackExtension,PackedArguments
// also: -XX:-ValueTypeReturnedAsFields -Dsome=StackExtension -Dnever=PackedResult
// also: -XX:+StressValueTypePassFieldsAsArgs -XX:+StressValueTypeReturnedAsFields -Dsome=AllReferencesEntry,PackedResult
// also: -XX:-UseCompactObjectHeaders -Xcomp -Dsome=ClassCheckingEntry
// also: -XX:-UseCompressedClassPointers -XX:-UseCompressedOops -Xcomp -Dsome=ClassCheckingEntry
// also: -XX:+StressFlatStorage -Dsome=PackedResult
// also: -XX:+DeoptimizeALot -Dsome=ExtendedFrameDeoptimized
// also: -XX:+ScavengeALot -XX:+VerifyAfterGC -Dsome=CollectionInAdapter
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

public class FlagMatrix {
    value record Tag(String text, byte low, float weight) {}

    value record Load(long a, int b, double c, char d, Tag tag, long e) {
        static Load of(int n) {
            Tag tag = n % 3 == 0 ? null : new Tag(n % 2 == 0 ? "even" : "odd", (byte) n, n);
            return n % 7 == 0 ? null : new Load(n, -n, n / 2.0, (char) n, tag, ~n);
        }

        /** Says without any call that passes a value whether this is what {@link #of} makes. */
        static boolean opaqueIs(Object object, int n) {
            if (!(object instanceof Load it)) {
                return n % 7 == 0;
            }
            boolean hasTag = it.tag == null ? n % 3 == 0
                    : it.tag.low == (byte) n && it.tag.weight == n && it.tag.text.length() == 4 - n % 2;
            return hasTag && it.a == n && it.b == -n && it.c == n / 2.0 && it.d == (char) n && it.e == ~n;
        }
    }

    interface Relay {
        /** Answers {@code second} for even {@code n}, and else {@code first}. */
        Load opaquePick(Load first, int n, Load second, double check);
    }

    static Load opaqueChoose(Load first, int n, Load second, double check) {
        if (n % 101 == 100) {
            throw new IllegalArgumentException();
        }
        return check != n ? null : n % 2 == 0 ? second : first;
    }

    abstract static value class Base implements Relay {
        long inherited = 5;
    }

    static value class Wide extends Base {
        long a = 1, b = 2, c = 3;
        String text = "wide";

        public Load opaquePick(Load first, int n, Load second, double check) {
            Load chosen = opaqueChoose(first, n, second, check);
            return n % 50 == 1 ? Cold.pass(chosen, Load.of(n)) : inherited + a + b + c + text.length() == 15 ? chosen : null;
        }
    }

    /** Stays interpreted for long, so that its callers' values are packed. */
    static class Cold {
        static Load pass(Load load, Load same) {
            return Rare.opaqueSame(load, same) ? same : null;
        }
    }

    static class Rare {
        static boolean opaqueSame(Load a, Load b) { return a == b; }
    }

    value record Empty() implements Relay {
        public Load opaquePick(Load first, int n, Load second, double check) { return opaqueChoose(first, n, second, check); }
    }

    static final Relay[] RELAYS = {new Wide(), new Empty(), FlagMatrix::opaqueChoose};
    static final Load[] ON_HEAP = new Load[2];
    static MethodHandle handle;

    static Load opaqueRoute(int route, int n) throws Throwable {
        Load first = Load.of(n), second = n % 4 == 0 ? ON_HEAP[0] : Load.of(n + 1);
        return switch (route) {
            case 0 -> new Wide().opaquePick(first, n, second, n);
            case 1 -> (Load) handle.invokeExact(RELAYS[n % 3], first, n, second, (double) n);
            case 2 -> ((Base) RELAYS[0]).opaquePick(first, n, second, n);
            default -> RELAYS[n % 3].opaquePick(first, n, second, n);
        };
    }

    public static void main(String[] args) throws Throwable {
        var type = MethodType.methodType(Load.class, Load.class, int.class, Load.class, double.class);
        handle = MethodHandles.lookup().findVirtual(Relay.class, "opaquePick", type);
        for (int n = 0; n < 1000; n++) {
            ON_HEAP[0] = Load.of(n + 1);
            for (int route = 0; route < 4; route++) {
                try {
                    Check.that(Load.opaqueIs(opaqueRoute(route, n), n % 2 == 0 ? n + 1 : n), "the value arrives whole");
                    Check.that(n % 101 != 100, "the exception arrives");
                } catch (IllegalArgumentException expected) {
                    Check.equal(100, n % 101);
                }
            }
        }
        for (String counter : System.getProperty("some", "").split(",")) {
            Check.that(counter.isEmpty() || Counters.total(counter) > 0, counter.concat(" has counted"));
        }
        for (String counter : System.getProperty("never", "").split(",")) {
            Check.that(counter.isEmpty() || Counters.total(counter) == 0, counter.concat(" has not counted"));
        }
        Check.done();
    }
}
