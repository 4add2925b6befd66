// flags: -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,DroppedExceptions::drop*
// hotspot: no
// jdk: 25 28

/** A failed check makes no exception if its handler never looks at one. Every other handler gets a new one with its trace. */
public class DroppedExceptions {
    static final Object[][] ROWS = {{"one", 2}, {}, {3, 4}, {null, 5}, {"six", 0}, {"seven", 1}};
    static final Object[] STRINGS = new String[1];

    static int parse(Object[] row) {
        int length = ((String) row[0]).length() / (Integer) row[1];
        STRINGS[0] = row[length / 5];
        return length;
    }

    static int dropping(Object[] row) {
        try {
            return parse(row);
        } catch (IndexOutOfBoundsException e) {
            return 10;
        } catch (ClassCastException | NullPointerException e) {
            return 100;
        } catch (RuntimeException e) {
            return 1000;
        }
    }

    static int finished;

    static int parseLocked(Object[] row) {
        synchronized (STRINGS) {
            try {
                return parse(row);
            } finally {
                finished++;
            }
        }
    }

    static int droppingPassedOn(Object[] row) {
        try {
            return parseLocked(row);
        } catch (RuntimeException e) {
            return 1000;
        }
    }

    /** The inner handler only passes it on, but out of the compiled method. */
    static int dropsNothing(Object[] row) {
        return parseLocked(row);
    }

    /** The `finally` passes the exception on, and one path of the handler looks at it. */
    static Throwable dropsRarely(Object[] row, boolean looks) {
        try {
            try {
                parse(row);
            } finally {
                STRINGS[0] = null;
            }
        } catch (RuntimeException e) {
            return looks ? e : null;
        }
        return null;
    }

    public static void main(String[] args) {
        Check.equal(0, Allocations.whenHot(2211, () -> {
            int sum = 0;
            for (Object[] row : ROWS) {
                sum += dropping(row);
            }
            return sum;
        }));
        Check.equal(0, Allocations.whenHot(5001, () -> {
            int sum = finished = 0;
            for (Object[] row : ROWS) {
                sum += droppingPassedOn(row);
            }
            return finished == ROWS.length && !Thread.holdsLock(STRINGS) ? sum : -1;
        }));
        for (int call = 0; call < 5000; call++) {
            dropsRarely(ROWS[call % ROWS.length], false);
            Throwable passed = Check.thrown(ArithmeticException.class, () -> dropsNothing(ROWS[4]));
            Check.equal("parse", passed.getStackTrace()[0].getMethodName());
        }
        for (int row = 1; row < ROWS.length; row++) {
            Throwable seen = dropsRarely(ROWS[row], true);
            Check.that(seen != dropsRarely(ROWS[row], true) && seen.getMessage() != null, "a new exception with its message");
            Check.equal("parse", seen.getStackTrace()[0].getMethodName());
        }
        Check.done();
    }
}
