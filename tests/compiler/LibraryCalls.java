// These methods of the library run without a native frame, and a pipeline of ints is one loop.
// hotspot: no
// flags: -Xbatch -XX:CompileCommand=dontinline,LibraryCalls::use* -XX:+PrintCounters
// flags: --add-exports=java.base/jdk.internal.perf=ALL-UNNAMED --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED
// graph useClocks: 0 Call
// graph useClassQueries: 0 Call
// graph useClear: 0 Call|CallLeaf
// graph useStream: 0 Call in loops
// graph useStream: some Binary in loops
import java.lang.ref.WeakReference;
import java.util.stream.IntStream;
import jdk.internal.misc.Unsafe;

public class LibraryCalls {
    static final int CALLS = 20_000;
    static final ScopedValue<String> USER = ScopedValue.newInstance();
    static final Unsafe UNSAFE = Unsafe.getUnsafe();

    static class Part implements Cloneable {
        int size = 7;

        Part useClone() throws CloneNotSupportedException { return (Part) clone(); }
    }

    static class Wheel extends Part {}

    static boolean useClocks() { return System.nanoTime() <= System.nanoTime() && System.currentTimeMillis() > 0; }

    static boolean useClassQueries(Class<?> type, Object object) {
        return type.isInstance(object) && type.getSuperclass().isAssignableFrom(type) && !type.isHidden() && !type.isInterface();
    }

    static void useClear(WeakReference<?> reference) { reference.clear(); }

    static Object useAllocation(Class<?> type) throws InstantiationException { return UNSAFE.allocateInstance(type); }

    static String useInterning(String text) { return text.intern(); }

    static String useScopedValue() { return USER.get(); }

    static int useStream(int end) { return IntStream.range(0, end).filter(n -> n % 3 == 0).map(n -> n * n).sum(); }

    static void useAll() throws Exception {
        String text = new String("interned");
        for (int call = 0; call < CALLS; call++) {
            Part part = call % 2 == 0 ? new Part() : new Wheel();
            var reference = new WeakReference<>(part);
            useClear(reference);
            Check.that(useClocks() && useClassQueries(part.getClass(), part) && reference.refersTo(null), "right answers");
            Check.that(part.useClone().size == 7 && ((Part) useAllocation(part.getClass())).size == 0, "right fields");
            Check.that(useInterning(text) == "interned" && useScopedValue() == "user", "the same strings");
            Check.equal(112761, useStream(100));
        }
    }

    public static void main(String[] args) throws Throwable {
        ScopedValue.where(USER, "user").call(() -> {
            useAll();
            // A stub declines once for each full TLAB.
            for (String counter : new String[] {"WrappedBuiltin", "WrappedJniCall", "AllReferencesAdapter", "NormalAdapter"}) {
                long calls = Counters.during(counter, LibraryCalls::useAll);
                Check.that(calls < CALLS / 10, calls + " of " + counter);
            }
            return null;
        });
        Check.done();
    }
}
