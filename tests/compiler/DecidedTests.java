// flags: --enable-preview -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,DecidedTests::sum*
// flags: -XX:+IgnoreUnrecognizedVMOptions -XX:DisablePass=vectors
// graph sumOfHalves: 2 Branch in loops
// graph sumOfLinks: 0 Allocate|AllocateArray
// graph sumOfMatches: 0 Allocate|AllocateArray
// graph sumOfMatches: 0 Call|CallLeaf|CallRuntime

/** What one path into a merge knows decides the tests after it, and values stay fields on the way. */
public class DecidedTests {
    value record Half(int number, long square) {}

    value record Link(long sum, Half last) {}

    static Half half(int number) {
        return number % 2 == 0 ? new Half(number / 2, (long) number * number) : null;
    }

    static long sumOfHalves(int limit) {
        long sum = 0;
        for (int number = 0; number < limit; number++) {
            Half half = half(number);
            if (half != null) {
                sum += (half.number + half.square) * 3;
            }
        }
        return sum;
    }

    static Link link(int number) {
        return number % 3 == 0 ? new Link(1, new Half(number, 0)) : new Link(2, new Half(-number, 0));
    }

    /** The inner value reaches each merge only through a field of the value that the one before has merged. */
    static long sumOfLinks(int limit) {
        Link chain = link(limit);
        for (int number = 0; number < limit; number++) {
            Link next = link(number);
            chain = number % 2 == 0 ? null : new Link(next.sum + 5, next.last);
        }
        return chain.sum + chain.last.number;
    }

    /** A record's methods are method handles, which read its fields by their offsets. */
    static long sumOfMatches(int limit) {
        long sum = 0;
        for (int number = 0; number < limit; number++) {
            Half half = new Half(number, 7);
            sum += half.equals(new Half(limit - (limit - number), 7)) ? half.hashCode() : -1;
        }
        return sum;
    }

    public static void main(String[] args) {
        long matches = sumOfMatches(20);
        for (int call = 0; call < 2_000; call++) {
            Check.equal(3 * (45 + 4 * 285), sumOfHalves(20));
            Check.equal(7 - 19, sumOfLinks(20));
            Check.equal(matches, sumOfMatches(20));
        }
        Check.done();
    }
}
