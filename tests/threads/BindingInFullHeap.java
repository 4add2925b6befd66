// flags: -Xmx32m -Xbatch -XX:CompileCommand=dontinline,BindingInFullHeap::fill
// flags: -Xss16m -XX:CompileCommand=dontinline,Reserve::*
// jdk: 25 28

/** A binding ends with its scope, also when there is no memory for the objects that compiled code left out. */
public class BindingInFullHeap {
    static final ScopedValue<String> VALUE = ScopedValue.newInstance();
    static final ScopedValue.Carrier INNER = ScopedValue.where(VALUE, "inner");
    static Object[] hoard;
    static Object kept;
    static boolean fills;

    static final Runnable OPERATION = BindingInFullHeap::fill;

    static void fill() {
        for (int size = 1 << 16; fills && VALUE.get() == "inner"; ) {
            try {
                Object[] next = new Object[size];
                next[0] = hoard;
                hoard = next;
            } catch (OutOfMemoryError e) {
                if ((size >>= 2) == 0) {
                    Reserve.drain();
                    throw e;
                }
            }
        }
    }

    static long work(int seed) {
        long[] local = {seed, 2, 3, 4, 5, 6};
        INNER.run(OPERATION);
        if (seed < 0) {
            kept = local;
        }
        return local[0];
    }

    static void warm() {
        for (int i = 0; i < 300_000; i++) {
            work(i);
        }
    }

    public static void main(String[] args) {
        ScopedValue.where(VALUE, "outer").run(() -> {
            warm();
            Reserve.prepare();
            fills = true;
            try {
                work(1);
            } catch (OutOfMemoryError e) {
                hoard = null;
            }
            Check.equal("outer", VALUE.get());
        });
        Check.that(hoard == null && !VALUE.isBound(), "the heap was full, and no binding is left");
        Check.done();
    }
}
