// hotspot: no
// flags: --enable-preview -Xbatch -XX:CompileCommand=dontinline,ValuesInCalls*::opaque*

/** Values that cross calls which are not inlined travel as fields, and so are never allocated. */
public class ValuesInCalls {
    value record Point(long x, long y) {
        Point opaquePlus(Point other) {
            return new Point(x + other.x, y + other.y);
        }
    }

    value record Segment(Point from, Point to, double weight) {}

    /** More parts than there are argument registers. */
    value record Wide(long a, long b, long c, long d, long e, long f, long g, long h) {}

    interface Mover {
        Point opaqueMove(Point point);
    }

    static final class Right implements Mover {
        public Point opaqueMove(Point point) {
            return new Point(point.x + 1, point.y);
        }
    }

    static final class Up implements Mover {
        public Point opaqueMove(Point point) {
            return new Point(point.x, point.y + 1);
        }
    }

    value record Shift(long dx, long dy) implements Mover {
        public Point opaqueMove(Point point) {
            return new Point(point.x + dx, point.y + dy);
        }
    }

    value record Mirror() implements Mover {
        public Point opaqueMove(Point point) {
            return new Point(point.y, point.x);
        }
    }

    static final int TRIPS = 100;
    static final Mover[] MOVERS = {new Right(), new Up(), new Shift(3, 3), new Mirror()};
    static Object sink;

    static Segment opaqueExtend(Segment segment, Point by) {
        return new Segment(segment.from, segment.to.opaquePlus(by), segment.weight + 1);
    }

    static Point opaqueOrNull(Point point, int trip) {
        return trip % 2 == 0 ? null : new Point(point == null ? trip : -1, 0);
    }

    static Wide opaqueRotate(Wide w) {
        return new Wide(w.b, w.c, w.d, w.e, w.f, w.g, w.h, w.a + 1);
    }

    static Object opaqueErase(Object value) {
        return value;
    }

    static long direct() {
        Segment segment = new Segment(new Point(5, 0), new Point(0, 0), 0);
        for (int trip = 0; trip < TRIPS; trip++) {
            segment = opaqueExtend(segment, new Point(1, 2));
        }
        return segment.from.x + segment.to.x + segment.to.y + (long) segment.weight;
    }

    static long throughInterface() {
        Point point = new Point(0, 0);
        for (int trip = 0; trip < TRIPS; trip++) {
            point = MOVERS[trip % MOVERS.length].opaqueMove(point);
        }
        return point.x + point.y;
    }

    static long nullable() {
        Point point = null;
        for (int trip = 0; trip < TRIPS; trip++) {
            point = opaqueOrNull(point, trip);
        }
        return point.x;
    }

    static long onTheStack() {
        Wide wide = new Wide(0, 0, 0, 0, 0, 0, 0, 0);
        for (int trip = 0; trip < TRIPS; trip++) {
            wide = opaqueRotate(wide);
        }
        return wide.a + wide.b + wide.c + wide.d + wide.e + wide.f + wide.g + wide.h;
    }

    static long erased(int trips) {
        Point point = new Point(trips, 1);
        for (int trip = 0; trip < trips; trip++) {
            sink = opaqueErase(point);
        }
        return ((Point) sink).y;
    }

    public static void main(String[] args) {
        Check.equal(0, Allocations.whenHot(5 + 4 * TRIPS, ValuesInCalls::direct));
        Check.equal(0, Allocations.whenHot(2 * TRIPS, ValuesInCalls::throughInterface));
        Check.equal(0, Allocations.whenHot(TRIPS - 1, ValuesInCalls::nullable));
        Check.equal(0, Allocations.whenHot(TRIPS, ValuesInCalls::onTheStack));

        long once = Allocations.whenHot(1, () -> erased(1));
        Check.that(once > 0, "a value that escapes is counted");
        Check.equal(once, Allocations.whenHot(1, () -> erased(TRIPS)));
        Check.done();
    }
}
