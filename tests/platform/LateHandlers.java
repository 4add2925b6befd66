// With libjsig preloaded, a handler that native code installs later gets only the faults that are not the VM's.
// jdk: 25 28
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;

public class LateHandlers {
    static final String LIBJSIG = System.getProperty("java.home") + "/lib/libjsig.so";
    static final int SIGSEGV = 11, SIGACTION_BYTES = 152;

    public static class Faulty {
        int content = 1;

        static int read(Faulty box) {
            return box.content;
        }

        public static void main(String[] args) throws Throwable {
            if (Boolean.getBoolean("installs")) {
                // The handler exits with the number of the signal.
                MemorySegment action = Arena.global().allocate(SIGACTION_BYTES, 8);
                action.set(JAVA_LONG, 0, Libc.address("_exit"));
                Libc.call(SymbolLookup.libraryLookup(LIBJSIG, Arena.global()).findOrThrow("sigaction").address(), SIGSEGV, action.address(), 0);
            }
            Faulty box = new Faulty();
            for (int i = 0; i < 50_000; i++) read(box);
            Check.thrown(NullPointerException.class, () -> read(null));
            System.out.println("null is caught");
            Libc.call("strlen", 8);
        }
    }

    static Process start(String... flags) throws Exception {
        ProcessBuilder builder = Child.builder(Faulty.class, flags);
        builder.environment().put("LD_PRELOAD", LIBJSIG);
        builder.environment().put("JAVA_TOOL_OPTIONS", "-Xbatch -XX:-TieredCompilation -XX:CompileCommand=compileonly,*::read");
        return builder.start();
    }

    public static void main(String[] args) throws Exception {
        Check.contains("null is caught", Child.output(SIGSEGV, start("-Dinstalls=true")));
        Check.contains("A fatal error", Child.output(1, start("-Dinstalls=true", "-XX:-UseSignalChaining", "-XX:-CreateCoredumpOnCrash")));
        Process unhandled = start();
        Check.contains("A fatal error", new String(unhandled.getInputStream().readAllBytes()));
        Check.that(unhandled.waitFor() > 128, "a signal ends the process");
        Check.done();
    }
}
