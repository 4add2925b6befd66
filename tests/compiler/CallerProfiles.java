// A call that sees many classes is inlined for each caller that brings few.
// hotspot: no
// flags: -Xbatch -XX:CompileThreshold=50 -XX:CompileCommand=dontinline,CallerProfiles::of*
// also: -XX:-TieredCompilation
// graph ofSquares: 0 Call|LookupSelector|CallRuntime
// graph ofTwoKinds: 0 Call|LookupSelector|CallRuntime
// graph ofBetrayed: 1 LookupSelector
// graph ofAllKinds: 0 CallRuntime
import java.lang.ref.WeakReference;
import java.util.Arrays;
import java.util.function.IntSupplier;

public class CallerProfiles {
    record Square(int side) implements IntSupplier {
        public int getAsInt() { return side * side; }
    }

    record Line(int length) implements IntSupplier {
        public int getAsInt() { return length; }
    }

    public static class Plugin implements IntSupplier {
        public int getAsInt() { return 7; }
    }

    static final int CALLS = 20_000;
    static final IntSupplier[] ALL_KINDS = {() -> 1, () -> 2, () -> 3, () -> 4, () -> 5, () -> 6, () -> 7, () -> 8, new Square(3), new Line(5)};

    static int sum(IntSupplier[] items) {
        int sum = 0;
        for (IntSupplier item : items) {
            sum += item.getAsInt();
        }
        return sum;
    }

    static int ofAllKinds(IntSupplier[] items) { return sum(items); }

    static int ofSquares(IntSupplier[] items) { return sum(items); }

    static int ofTwoKinds(IntSupplier[] items) { return sum(items); }

    static int ofBetrayed(IntSupplier[] items) { return sum(items); }

    static int ofPlugins(IntSupplier[] items) { return sum(items); }

    static void repeat(int calls, int expected, IntSupplier work) {
        for (int call = 0; call < calls; call++) {
            Check.equal(expected, work.getAsInt());
        }
    }

    /** The samples of a class that is too rare to be inlined. */
    static WeakReference<Object> samplePlugin() throws Throwable {
        Class<?> plugin = new Definer().define(Definer.bytesOf(Plugin.class));
        IntSupplier[] items = Arrays.copyOf(ALL_KINDS, 11);
        items[10] = (IntSupplier) plugin.getConstructor().newInstance();
        repeat(CALLS, 57, () -> ofPlugins(items));
        return new WeakReference<>(plugin);
    }

    public static void main(String[] args) throws Throwable {
        IntSupplier[] squares = {new Square(2), new Square(3), new Square(4)}, twoKinds = {new Square(2), new Line(3), new Line(4)};
        repeat(CALLS, 50, () -> ofAllKinds(ALL_KINDS));
        repeat(CALLS, 29, () -> ofSquares(squares));
        repeat(CALLS, 11, () -> ofTwoKinds(twoKinds));
        repeat(CALLS, 29, () -> ofBetrayed(squares));
        repeat(CALLS, 50, () -> ofBetrayed(ALL_KINDS));

        WeakReference<Object> plugin = samplePlugin();
        System.gc();
        Check.that(plugin.refersTo(null), "samples keep no class alive");
        repeat(CALLS, 29, () -> ofPlugins(squares));
        Check.done();
    }
}
