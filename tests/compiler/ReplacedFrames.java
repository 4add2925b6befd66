// flags: --enable-preview -Xbatch -XX:CompileCommand=dontinline,ReplacedFrames*::opaque* -XX:+DeoptimizeALot
// also: -XX:-TieredCompilation
// also: -XX:+ScavengeALot -XX:ScavengeALotInterval=20 -XX:+VerifyBeforeGC -XX:+VerifyAfterGC

import java.util.Arrays;
import java.util.List;

/** A compiled frame becomes interpreter frames, or lets an exception pass, with its results, objects and locks intact. */
public class ReplacedFrames {
    static final int HOT = 3_000;
    static boolean isArmed;

    value record Name(String text, double weight) {}

    value record Wide(long a, long b, long c, long d, long e, long f, long g, Name name) {
        long sum() {
            return a + b + c + d + e + f + g + (name == null ? 0 : name.text.length());
        }
    }

    interface Source {
        long opaqueDraw(Wide wide, int extra);
    }

    /** Its entry for dispatch extends the stack. */
    value record Tap(long a, long b, long c, long d, long e, long f) implements Source {
        public long opaqueDraw(Wide wide, int extra) {
            opaqueCollect();
            return a + f + wide.sum() + extra;
        }
    }

    static final class Cell {
        int count;
        Cell self = this;
    }

    static void opaqueCollect() {
        if (isArmed) {
            System.gc();
        }
    }

    static double opaqueHalf(double number) {
        opaqueCollect();
        return number / 2;
    }

    static Name opaqueName(int length) {
        opaqueCollect();
        return new Name("n".repeat(length), length);
    }

    static long opaqueDispatch(Source source, Wide wide) {
        return source.opaqueDraw(wide, 100) + wide.sum();
    }

    static double opaqueResults(int length) {
        Name name = opaqueName(length);
        return opaqueHalf(name.weight) + name.text.length();
    }

    static int opaqueLockedCell(int start) {
        Cell cell = new Cell();
        cell.count = start;
        synchronized (cell) {
            synchronized (cell.self) {
                opaqueCollect();
                cell.self.count++;
            }
        }
        return cell.count;
    }

    synchronized int opaqueDivide(int divisor) {
        return inlinedDivide(divisor) + 1;
    }

    static synchronized int inlinedDivide(int divisor) {
        return opaqueQuotient(divisor);
    }

    /** Needs no frame until its guard fails. */
    static int opaqueQuotient(int divisor) {
        return 12 / divisor;
    }

    static int opaqueCatch(ReplacedFrames holder, int divisor) {
        Cell cell = new Cell();
        cell.count = 5;
        try {
            return holder.opaqueDivide(divisor);
        } catch (ArithmeticException e) {
            List<String> methods = Arrays.stream(e.getStackTrace()).map(StackTraceElement::getMethodName).toList();
            Check.equal(List.of("opaqueQuotient", "inlinedDivide", "opaqueDivide", "opaqueCatch"), methods.subList(0, 4));
            return -cell.self.count;
        }
    }

    static void checkAll(ReplacedFrames holder, Source[] sources, int round) {
        Wide wide = new Wide(1, 2, 3, 4, 5, 6, round, round % 5 == 4 ? null : new Name("abc", 0));
        Source source = sources[round % sources.length];
        Check.equal(source instanceof Tap ? 107 + 2 * wide.sum() : wide.sum(), opaqueDispatch(source, wide));
        Check.equal(6.0, opaqueResults(4));
        Check.equal(round + 1, opaqueLockedCell(round));
        Check.equal(isArmed ? -5 : 5, opaqueCatch(holder, isArmed ? 0 : 3));
        Check.that(!Thread.holdsLock(holder) && !Thread.holdsLock(ReplacedFrames.class), "the locks are released");
    }

    public static void main(String[] args) {
        Source[] sources = {new Tap(1, 2, 3, 4, 5, 6), (wide, extra) -> 0, (wide, extra) -> extra - 100};
        ReplacedFrames holder = new ReplacedFrames();
        for (int round = 0; round < HOT + 15; round++) {
            isArmed = round >= HOT;
            checkAll(holder, sources, round);
        }
        Check.done();
    }
}
