// The errors of a full heap say where they were thrown, and one that is shared says nothing of any throw.
// flags: -Xmx8m
// also: -Xint
// jdk: 25 28
public class OutOfMemoryReports {
    static Object[] hoard;

    static void leak() {
        while (true) {
            hoard = new Object[] {hoard, new int[8]};
        }
    }

    static void leakAgain() {
        while (true) {
            hoard = new Object[] {hoard};
        }
    }

    /** A deep stack makes for a large trace. */
    static OutOfMemoryError fail(int depth, boolean isFirst) {
        if (depth > 0) {
            return fail(depth - 1, isFirst);
        }
        try {
            if (isFirst) {
                leak();
            }
            leakAgain();
            return null;
        } catch (OutOfMemoryError e) {
            return e;
        }
    }

    public static void main(String[] args) {
        OutOfMemoryError[] errors = new OutOfMemoryError[400];
        int count = 0;
        while (count < 4 || errors[count - 1] != errors[count - 2]) {
            errors[count] = fail(1000, count == 0);
            count++;
        }
        hoard = null;
        for (int i = 0; i < 3; i++) {
            Check.equal("Java heap space", errors[i].getMessage());
            Check.equal(i == 0 ? "leak" : "leakAgain", errors[i].getStackTrace()[0].getMethodName());
        }

        OutOfMemoryError shared = errors[count - 1];
        shared.addSuppressed(new Exception());
        shared.setStackTrace(errors[0].getStackTrace());
        shared.fillInStackTrace();
        Check.thrown(IllegalStateException.class, () -> shared.initCause(new Exception()));
        Check.equal(0, shared.getSuppressed().length + shared.getStackTrace().length);
        Check.equal("Java heap space", shared.getMessage());
        Check.done();
    }
}
