// flags: -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,FailedChecks::attempt
// flags: -XX:-OmitStackTraceInFastThrow
// jdk: 25 28
// graph attempt: 0 Unreachable
// graph attempt: 8 CallRuntime.MakeException

/** Checks that keep failing under a handler are caught in compiled code, with the interpreter's messages and traces. */
public class FailedChecks {
    static final Object LOCK = new Object();
    static int finished;

    static int element(int[] numbers, int index) {
        synchronized (LOCK) {
            return numbers[index];
        }
    }

    static Object attempt(int kind, int[] numbers, Object[] strings, Object thing) {
        try {
            return switch (kind) {
                case 0 -> element(numbers, 7);
                case 1 -> 1 / (numbers.length - 3);
                case 2 -> (String) thing;
                case 3 -> strings[0] = thing;
                case 4 -> ((int[]) strings[0]).length;
                default -> thing;
            };
        } catch (RuntimeException e) {
            return e;
        } finally {
            finished++;
        }
    }

    static String describe(int kind) {
        if (!(attempt(kind, new int[3], new String[1], LOCK) instanceof RuntimeException e)) {
            return "nothing";
        }
        return e.toString().concat(e.getStackTrace()[0].toString());
    }

    public static void main(String[] args) {
        String[] interpreted = new String[6];
        java.util.Arrays.setAll(interpreted, FailedChecks::describe);
        Check.contains("Index 7 out of bounds for length 3FailedChecks.element", interpreted[0]);
        for (int call = 0; call < 6_000; call++) {
            Check.equal(interpreted[call % 6], describe(call % 6));
        }
        Check.equal(6_006, finished);
        Check.that(!Thread.holdsLock(LOCK), "every exception has released the lock");
        Check.done();
    }
}
