// Throwing, catching and unwinding, and the exceptions that instructions raise.
// also: -Xint
// also: -Xbatch -XX:CompileThreshold=30
// jdk: 25 28
import java.util.Arrays;
import java.util.List;

public class Exceptions {
    int field;
    static int zero;
    static int unwound;

    static void says(Class<? extends Throwable> type, String message, Check.Action action) {
        Check.contains(message, Check.thrown(type, action).getMessage());
    }

    static void instructionsRaise() {
        int[] ints = new int[3];
        Object[] strings = new String[1];
        Object text = "text";
        says(ArithmeticException.class, "/ by zero", () -> ints[0] /= zero);
        says(ArithmeticException.class, "/ by zero", () -> Long.valueOf(1L % zero));
        says(ArrayIndexOutOfBoundsException.class, "Index 3 out of bounds for length 3", () -> ints[3]++);
        says(ArrayIndexOutOfBoundsException.class, "Index -1 out of bounds for length 1", () -> strings[-1] = ints);
        says(ArrayStoreException.class, "java.lang.Integer", () -> strings[0] = 1);
        says(NegativeArraySizeException.class, "-2", () -> Arrays.hashCode(new int[0][zero - 2]));
        says(ClassCastException.class, "class java.lang.String cannot be cast to class java.util.List",
                () -> ((List<?>) text).size());
    }

    static void nullPointersAreExplained() {
        Exceptions absent = null;
        long[][] rows = new long[1][];
        says(NullPointerException.class, "Cannot assign field \"field\" because \"absent\" is null", () -> absent.field = 1);
        says(NullPointerException.class, "Cannot invoke \"Object.hashCode()\"", () -> absent.hashCode());
        says(NullPointerException.class, "Cannot load from long array because \"rows[0]\" is null", () -> rows[0][0]++);
        says(NullPointerException.class, "Cannot throw exception", () -> { throw null; });
        says(NullPointerException.class, "Cannot enter synchronized block", () -> { synchronized (absent) { zero = 0; } });
        Check.equal(null, new NullPointerException().getMessage());
    }

    static synchronized long descend(int depth) {
        try {
            if (depth == 0) {
                throw new IllegalStateException();
            }
            return depth + descend(depth - 1);
        } catch (IllegalArgumentException other) {
            return -1;
        } finally {
            unwound++;
        }
    }

    static void unwindingRunsHandlersAndUnlocks() {
        for (int round = 1; round <= 2000; round++) {
            double kept = round * 0.5;
            try {
                descend(10);
            } catch (IllegalStateException expected) {
                Check.equal(round * 0.5, kept);
            }
            Check.equal(round * 11, unwound);
            Check.that(!Thread.holdsLock(Exceptions.class), "the lock is released");
        }
    }

    static void tracesNameTheFrames() {
        StackTraceElement[] trace = Check.thrown(IllegalStateException.class, () -> descend(2)).getStackTrace();
        Check.equal(List.of("descend", "descend", "descend"),
                Arrays.stream(trace).limit(3).map(StackTraceElement::getMethodName).toList());
        Check.equal("Exceptions.java", trace[0].getFileName());
        Check.equal(trace[0].getLineNumber() + 2, trace[1].getLineNumber());
        Check.equal("thrown", trace[4].getMethodName());
        Check.equal("main", trace[trace.length - 1].getMethodName());
        Check.equal(1024, Check.thrown(IllegalStateException.class, () -> descend(1500)).getStackTrace().length);

        StackTraceElement top = Check.thrown(NullPointerException.class, () -> System.arraycopy(null, 0, null, 0, 0))
                .getStackTrace()[0];
        Check.equal("java.base/java.lang.System.arraycopy(Native Method)", top.toString());
    }

    public static void main(String[] args) {
        instructionsRaise();
        nullPointersAreExplained();
        unwindingRunsHandlersAndUnlocks();
        tracesNameTheFrames();
        Check.done();
    }
}
