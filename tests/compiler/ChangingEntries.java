// flags: -XX:+DeoptimizeALot -XX:CompileThreshold=50 -XX:CompileCommand=dontinline,ChangingEntries::callee*
// also: -XX:CompileCommand=exclude,ChangingEntries::caller

/** A method is called, by compiled or by interpreted code, all the while that it gains and loses its own code. */
public class ChangingEntries {
    static final long NANOS = 500_000_000;

    static int calleeOfOne(int number) {
        return number + 1;
    }

    static long calleeOfTwo(long sum, int number) {
        return sum + calleeOfOne(number);
    }

    static long caller(int count) {
        long sum = 0;
        for (int number = 0; number < count; number++) {
            sum = calleeOfTwo(sum, number);
        }
        return sum;
    }

    public static void main(String[] args) {
        long start = System.nanoTime();
        do {
            Check.equal(500_500L, caller(1000));
        } while (System.nanoTime() - start < NANOS);
        Check.done();
    }
}
