// flags: -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,MergedObjects::*
// hotspot: no
// jdk: 25 28

/** Objects and boxes that meet at merges and in loops are not allocated, and keep their identities where those show. */
public class MergedObjects {
    static final class Point {
        long x, y;

        Point(long x, long y) {
            this.x = x;
            this.y = y;
        }
    }

    static Object kept, keptAgain;
    static int rare = -1;

    static long merged(int count) {
        long sum = 0;
        for (int i = 0; i < count; i++) {
            Point point = i % 3 == 0 ? new Point(i, 1) : new Point(2, i);
            int[] pair = i % 2 == 0 ? new int[] {i, 5} : new int[2];
            if (i == rare) {
                kept = point;
            }
            sum += point.x * point.y + pair[1] + pair.length;
        }
        return sum;
    }

    static long carried(int count) {
        Point point = new Point(0, 1);
        for (int i = 0; i < count; i++) {
            point = i % 2 == 0 ? new Point(point.y, point.x + point.y) : point;
        }
        return point.x;
    }

    static long secondName(int count) {
        Point first = new Point(1, 1), either = count % 2 == 0 ? first : new Point(2, 2);
        either.x += 10;
        return first.x;
    }

    static long boxed(int count) {
        Long sum = 1000L;
        Integer small = 0;
        for (int i = 0; i < count; i++) {
            sum += i;
            small = i % 2 == 0 ? Integer.valueOf(i) : Integer.valueOf(-i);
            if (i == rare) {
                kept = sum;
                keptAgain = new Object[] {sum, small};
            }
        }
        return sum + small;
    }

    public static void main(String[] args) {
        Check.equal(0, Allocations.whenHot(merged(30), () -> merged(30)));
        Check.equal(0, Allocations.whenHot(610, () -> carried(30)));
        Check.equal(0, Allocations.whenHot(1435 - 29, () -> boxed(30)));
        for (int call = 0; call < 2000; call++) {
            Check.equal(call % 2 == 0 ? 11 : 1, secondName(call));
        }
        rare = 7;
        merged(30);
        Check.that(kept instanceof Point point && point.x == 2 && point.y == 7, "deoptimization builds the merged object");
        boxed(30);
        Object[] both = (Object[]) keptAgain;
        Check.that(kept == both[0] && kept.equals(1028L), "one box has one identity");
        Check.that(both[1] == Integer.valueOf(-7), "a small box is the library's");
        Check.done();
    }
}
