// flags: -Xbatch -XX:-TieredCompilation -XX:+UnlockExperimentalVMOptions -XX:CompileCommand=quiet
// flags: -XX:CompileCommand=blackhole,CompileCommands::consume -XX:CompileCommand=dontinline,CompileCommands::*er
// flags: -XX:CompileCommand=inline,CompileCommands::large
// jdk: 25 28
// graph producer: 0 Call
// graph producer: 1 Binary.Mul
// graph caller: 0 Call

/** The commands that JMH gives: a black hole makes its arguments exist without a call, and `inline` overrides size and rarity. */
public class CompileCommands {
    static long seed;

    static void consume(Object object, long number) {}

    static long producer(long seed) {
        consume(new long[] {seed, seed}, seed * seed);
        return 1;
    }

    static int large(int n) {
        return switch (n & 7) {
            case 0 -> n * n + n / 3;
            case 1 -> n * n - n / 5;
            case 2 -> n * n ^ n / 7;
            default -> n * n | n / 9;
        };
    }

    static int caller(int n) {
        return n % 300 == 0 ? large(n / 300) : 0;
    }

    static String version(String quiet) throws Exception {
        return Child.output(0, CompileCommands.class, "-XX:+UnlockExperimentalVMOptions", quiet, "-XX:CompileCommand=blackhole,some/Class.method", "-version");
    }

    public static void main(String[] args) throws Exception {
        Check.contains("CompileCommand: blackhole some/Class.method", version("-Dloud"));
        Check.that(!version("-XX:CompileCommand=quiet").contains("CompileCommand"), "a quiet VM confirms nothing");
        Check.that(Allocations.whenHot(1, () -> producer(seed++)) >= 24, "the array is allocated");
        for (int n = 0; n < 30_000; n++) {
            Check.equal(n % 300 == 0 ? large(n / 300) : 0, caller(n));
        }
        String name = System.getProperty("java.vm.name");
        Check.that(name.contains("OpenJDK") && name.contains("64-Bit"), "JMH and JOL know the name " + name);
        Check.done();
    }
}
