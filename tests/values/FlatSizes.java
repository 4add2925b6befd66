// A filled array or holder of values takes little more than their fields. A huge array holds references.
// hotspot: no
// flags: --enable-preview -Xmx128m
import java.lang.ref.Reference;
import java.util.Arrays;
import java.util.function.IntFunction;

public class FlatSizes {
    static final int COUNT = 200_000;

    value record Point(int x, int y) {}
    value record Complex(double re, double im) {}
    value record Vec3(double x, double y, double z) {}
    value record Box(Vec3 min, double x, double y, float z) {}
    value record Six(double a, double b, double c, double d, double e, double f) {}
    value record Eight(long a, long b, long c, long d, long e, long f, long g, String h) {}
    static final class Body { Vec3 position, velocity; }
    record Segment(Complex from, Complex to) {}

    static long liveBytes() {
        System.gc();
        return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
    }

    static <T> long bytesEach(IntFunction<T[]> array, IntFunction<T> element) {
        // The first round links the lambdas. The second is large enough for the heap's rounding not to count.
        Arrays.setAll(array.apply(1), element);
        long before = liveBytes();
        Object[][] arrays = new Object[COUNT / 100][];
        Arrays.setAll(arrays, i -> {
            T[] filled = array.apply(400);
            Arrays.setAll(filled, element);
            return filled;
        });
        long bytes = liveBytes() - before;
        Reference.reachabilityFence(arrays);
        return Math.round(bytes / (4.0 * COUNT));
    }

    public static void main(String[] args) {
        Check.equal(8, bytesEach(Integer[]::new, i -> 1000 + i));
        Check.equal(9, bytesEach(Long[]::new, i -> 1000L + i));
        Check.equal(9, bytesEach(Point[]::new, i -> new Point(i, i)));
        Check.equal(17, bytesEach(Complex[]::new, i -> new Complex(i, i)));
        Check.equal(25, bytesEach(Vec3[]::new, i -> new Vec3(i, i, i)));
        Check.equal(49, bytesEach(Six[]::new, i -> new Six(i, i, i, i, i, i)));
        Check.equal(49, bytesEach(Box[]::new, i -> new Box(new Vec3(i, i, i), i, i, i)));
        Check.equal(65, bytesEach(Eight[]::new, i -> new Eight(i, i, i, i, i, i, i, "text")));
        // A reference, a header, the fields, and 8 bytes for the markers and the owner.
        Check.equal(4 + 8 + 32 + 8, bytesEach(Segment[]::new, i -> new Segment(new Complex(i, i), new Complex(0, i))));
        Check.equal(4 + 8 + 48 + 8, bytesEach(Body[]::new, i -> {
            Body body = new Body();
            body.position = new Vec3(i, 0, 0);
            body.velocity = new Vec3(0, i, 0);
            return body;
        }));

        Six[] sparse = new Six[5_000_000];
        sparse[4_999_999] = new Six(1, 2, 3, 4, 5, 6);
        Check.equal(6.0, Arrays.copyOf(new Six[] {sparse[4_999_999]}, 5_000_000)[0].f);
        Check.done();
    }
}
