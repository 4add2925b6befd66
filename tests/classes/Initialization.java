// When and in which order classes are initialized, and what a failure leaves behind (JVMS 5.5).
// also: -Xcomp
// jdk: 25 28
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

public class Initialization {
    static final List<String> log = new ArrayList<>();

    static int note(String name) {
        log.add(name);
        return 1;
    }

    static void expectLog(String... names) {
        Check.equal(List.of(names), log);
        log.clear();
    }

    interface Plain { int MARK = note("Plain"); }
    interface WithDefault { int MARK = note("WithDefault"); default void method() {} }
    static class Base { static int inherited = note("Base"); }
    static class Derived extends Base implements Plain, WithDefault {
        static final String CONSTANT = "constant";
        static { note("Derived"); }
    }

    static void onlyActiveUseInitializes() throws Exception {
        Check.equal(0, new Derived[0].length);
        Check.equal("constant", Derived.CONSTANT);
        Check.that(!((Object) log instanceof Derived), "a list is no Derived");
        Class.forName(Derived.class.getName(), false, Derived.class.getClassLoader());
        expectLog();
        Check.equal(1, Derived.inherited);
        expectLog("Base");
        new Derived();
        expectLog("WithDefault", "Derived");
        Check.equal(1, Plain.MARK);
        expectLog("Plain");
    }

    static class Chicken { static int value = Egg.value + 1; }
    static class Egg { static int value = Chicken.value + 10; }

    static void aCycleSeesDefaults() {
        Check.equal(11, Chicken.value);
        Check.equal(10, Egg.value);
    }

    static class Failing { static int value = Integer.parseInt("x"); }
    static class Heir extends Failing {}
    static class Erring { static { if (true) throw new StackOverflowError("as it is"); } }

    static void aFailureIsFinal() {
        // First, so that the cause is the program's first ExceptionInInitializerError.
        Check.equal("as it is", Check.thrown(StackOverflowError.class, () -> new Erring()).getMessage());
        Throwable summary = Check.thrown(NoClassDefFoundError.class, () -> new Erring()).getCause();
        Check.contains("as it is", summary.toString());
        summary.addSuppressed(new Error());
        Check.equal(1, summary.getSuppressed().length);

        Throwable cause = Check.thrown(ExceptionInInitializerError.class, () -> Failing.value++).getCause();
        Check.equal(NumberFormatException.class, cause.getClass());
        Throwable later = Check.thrown(NoClassDefFoundError.class, () -> Failing.value++);
        Check.equal("Could not initialize class Initialization$Failing", later.getMessage());
        Check.contains("NumberFormatException", later.getCause().getMessage());
        Check.thrown(NoClassDefFoundError.class, () -> new Heir());
    }

    static final CountDownLatch entered = new CountDownLatch(1);
    static volatile boolean mayFinish;

    static class Slow {
        static int value;

        static {
            entered.countDown();
            while (!mayFinish) {
                Thread.yield();
            }
            // A call from the initializing thread must not open the way for others.
            read();
            value = note("Slow");
        }

        static int read() { return value; }
    }

    static void otherThreadsWait() throws Throwable {
        Task first = new Task(() -> Slow.read());
        entered.await();
        CountDownLatch arriving = new CountDownLatch(1);
        Task second = new Task(() -> {
            arriving.countDown();
            Check.equal(1, Slow.read());
        });
        arriving.await();
        System.gc();
        mayFinish = true;
        first.finish();
        second.finish();
        expectLog("Slow");
    }

    public static void main(String[] args) throws Throwable {
        onlyActiveUseInitializes();
        aCycleSeesDefaults();
        aFailureIsFinal();
        otherThreadsWait();
        Check.done();
    }
}
