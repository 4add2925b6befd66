// hotspot: no
// flags: --enable-preview -Xbatch -XX:CompileCommand=dontinline,ValuesInHandles::opaque*
import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/** Constant handles and lambdas over values allocate nothing, although they are erased to {@code Object}. */
public class ValuesInHandles {
    value record Point(long x, long y) {
        Point plus(Point other) { return new Point(x + other.x, y + other.y); }

        boolean isLeft() { return x % 2 == 0; }
    }

    static final int TRIPS = 100;
    static final MethodHandle CHAIN;
    static final UnaryOperator<Point> FLIP = point -> new Point(point.y, point.x);
    static final BinaryOperator<Point> ADD = Point::plus;
    static final Function<Point, Point> BOTH = FLIP.andThen(ValuesInHandles::opaqueFlip);

    static Point opaqueFlip(Point point) { return new Point(point.y, point.x); }

    static {
        try {
            var lookup = MethodHandles.lookup();
            var plus = lookup.findVirtual(Point.class, "plus", methodType(Point.class, Point.class));
            var flip = lookup.findStatic(ValuesInHandles.class, "opaqueFlip", methodType(Point.class, Point.class));
            var make = lookup.findConstructor(Point.class, methodType(void.class, long.class, long.class));
            var isLeft = lookup.findVirtual(Point.class, "isLeft", methodType(boolean.class));
            var step = MethodHandles.guardWithTest(isLeft, MethodHandles.insertArguments(plus, 1, new Point(1, 0)),
                    MethodHandles.insertArguments(plus, 1, new Point(1, 2)));
            var twiceFlipped = MethodHandles.filterReturnValue(MethodHandles.filterReturnValue(step, flip), flip);
            var sum = MethodHandles.collectArguments(MethodHandles.filterArguments(plus, 0, twiceFlipped), 1, make);
            CHAIN = sum.asType(methodType(Object.class, Object.class, long.class, long.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static long chained() {
        Point point = new Point(0, 0);
        try {
            for (int trip = 0; trip < TRIPS; trip++) {
                point = (Point) (Object) CHAIN.invokeExact((Object) point, 2L, 0L);
            }
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
        return point.x + point.y;
    }

    static long lambdas() {
        Point point = new Point(0, 0);
        for (int trip = 0; trip < TRIPS; trip++) {
            point = BOTH.apply(ADD.apply(FLIP.apply(point), new Point(1, 2)));
        }
        return point.x + point.y;
    }

    static long capturing() {
        Point point = new Point(0, 0);
        for (int trip = 0; trip < TRIPS; trip++) {
            Point captured = new Point(trip, 1 - trip);
            UnaryOperator<Point> move = it -> it.plus(captured);
            point = move.apply(point);
        }
        return point.x + point.y;
    }

    public static void main(String[] args) {
        Check.equal(0, Allocations.whenHot(4 * TRIPS, ValuesInHandles::chained));
        Check.equal(0, Allocations.whenHot(3 * TRIPS, ValuesInHandles::lambdas));
        Check.equal(0, Allocations.whenHot(TRIPS, ValuesInHandles::capturing));
        Check.done();
    }
}
