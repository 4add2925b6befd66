// jdk: 25 28
// hotspot: no
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.ReentrantLock;
import javax.management.MBeanOperationInfo;
import javax.management.ObjectName;
import javax.management.RuntimeMBeanException;

/** Diagnostic commands, through their bean. */
public class DiagnosticCommands {
    static class Base {}

    static final class Left extends Base implements Cloneable {}

    static final class Right extends Base {}

    static final class Pinning {}

    static final Object PINNING = new Pinning();
    static final CountDownLatch NEVER = new CountDownLatch(1);
    static volatile boolean spins = true, isSpinning;

    static ObjectName bean() throws Exception {
        return new ObjectName("com.sun.management:type=DiagnosticCommand");
    }

    static String run(String operation, String... arguments) throws Exception {
        String[] signature = {String[].class.getName()};
        return (String) ManagementFactory.getPlatformMBeanServer().invoke(bean(), operation, new Object[] {arguments}, signature);
    }

    static void refused(String reason, String operation, String... arguments) {
        Throwable cause = Check.thrown(RuntimeMBeanException.class, () -> run(operation, arguments)).getCause();
        Check.contains("IllegalArgumentException: " + reason, cause.toString());
    }

    static void containsAll(String text, String... parts) {
        for (String part : parts) {
            Check.contains(part, text);
        }
    }

    static void descriptions() throws Exception {
        MBeanOperationInfo[] operations = ManagementFactory.getPlatformMBeanServer().getMBeanInfo(bean()).getOperations();
        for (MBeanOperationInfo operation : operations) {
            Check.contains("Syntax : " + operation.getDescriptor().getFieldValue("dcmd.name"), (String) operation.getDescriptor().getFieldValue("dcmd.help"));
        }
        containsAll(run("help"), "\nThread.print\n", "\nJFR.start\n", "\nVM.explain_values\n");
        Check.that(!run("help").contains("GC.heap_dump"), "remote clients write no heap dump by a command");
        Check.contains("-format : [optional]", run("threadDumpToFile", "-h"));
        refused("Unknown argument '-x'", "vmUptime", "-x");
        refused("The argument 'filepath' is mandatory", "threadDumpToFile");
        refused("The format must be", "threadDumpToFile", "-format=xml", "file");
    }

    static void facts() throws Exception {
        List.of(new Left(), new Right());
        Check.contains("java_command: DiagnosticCommands\n", run("vmCommandLine"));
        Check.contains("java.vm.name=Flatwhite 64-Bit VM for OpenJDK\n", run("vmSystemProperties"));
        Check.contains("libjvm.so", run("vmDynlibs"));
        containsAll(run("vmInfo"), "pid " + ProcessHandle.current().pid(), "Metaspace used", "CodeCache: size=");
        Check.equal("", run("vmSetFlag", "HeapDumpPath", "'a b'"));
        Check.contains("-XX:HeapDumpPath=a b ", run("vmFlags"));
        Check.contains("cannot be set to '10'", run("vmSetFlag", "HeapDumpGzipLevel", "10"));
        String tree = run("vmClassHierarchy", "-s", "-i", Base.class.getName()).replaceAll("/0x\\w+", "");
        Check.equal("""
                java.lang.Object/null
                |--DiagnosticCommands$Base
                |  |--DiagnosticCommands$Left
                |  |  implements java.lang.Cloneable/null (declared intf)
                |  |--DiagnosticCommands$Right
                """, tree);
        containsAll(run("vmClassloaders", "show-classes"), "+-- <bootstrap>\n", "\n            +-- \"app\", ", " DiagnosticCommands$Left\n");
        containsAll(run("vmClassloaderStats"), "<boot class loader>", "AppClassLoader");
        Check.contains("fully_initialized     DiagnosticCommands\n", run("vmClasses"));
        Check.contains("No instances waiting", run("gcFinalizerInfo"));
        Check.contains("Running", run("threadVthreadScheduler"));
        Check.contains("java.lang.String.", run("compilerCodelist"));

        String[] interned = new String[50_000];
        java.util.Arrays.setAll(interned, index -> Integer.toString(-index).intern());
        Check.that(literals() > interned.length, "the table has them");
        java.lang.ref.Reference.reachabilityFence(interned);
    }

    static long literals() throws Exception {
        return Long.parseLong(run("vmStringtable").replaceAll("(?s).*literals +: +(\\d+).*", "$1"));
    }

    static void logs() throws Exception {
        run("vmLog", "output=gc.log", "what=gc", "decorators=none");
        refused("Invalid tag 'gcc'", "vmLog", "output=gc.log", "what=gc=off,gcc");
        Check.contains("#2: file=gc.log all=off,gc=info", run("vmLog", "list"));
        run("gcRun");
        run("vmLog", "rotate");
        run("vmLog", "disable");
        run("gcRun");
        Check.contains("Pause Full (Diagnostic Command)", Files.readString(Path.of("gc.log.0")));
        Check.that(!Files.readString(Path.of("gc.log")).contains("Diagnostic Command"), "the log is off");
    }

    static Thread virtual(String name, Thread.State awaited, Check.Action action) throws Exception {
        Thread thread = Thread.ofVirtual().name(name).start(() -> {
            try {
                action.run();
            } catch (Throwable failure) {
                failure.printStackTrace();
            }
        });
        await(thread, awaited);
        return thread;
    }

    static void await(Thread thread, Thread.State state) throws Exception {
        while (thread.getState() != state) {
            Thread.sleep(1);
        }
    }

    static void both(Object first, CountDownLatch go, Object second) throws Exception {
        synchronized (first) {
            go.await();
            synchronized (second) {
                NEVER.await();
            }
        }
    }

    /** The lines of one thread. */
    static String entry(String dump, String start) {
        Check.contains(start, dump);
        return dump.substring(dump.indexOf(start), dump.indexOf("\n\n", dump.indexOf(start)));
    }

    static void virtualThreads() throws Exception {
        Object left = new Left(), right = new Right();
        ReentrantLock lock = new ReentrantLock();
        CountDownLatch go = new CountDownLatch(1);
        List<Thread> stuck = List.of(
                virtual("one", Thread.State.WAITING, () -> both(left, go, right)),
                virtual("other", Thread.State.WAITING, () -> both(right, go, left)));
        virtual("idle", Thread.State.WAITING, NEVER::await);
        virtual("locker", Thread.State.WAITING, () -> {
            lock.lock();
            NEVER.await();
        });
        go.countDown();
        for (Thread thread : stuck) {
            await(thread, Thread.State.BLOCKED);
        }
        virtual("busy", Thread.State.RUNNABLE, () -> {
            synchronized (PINNING) {
                for (isSpinning = true; spins; ) {
                    Thread.onSpinWait();
                }
            }
        });
        while (!isSpinning) {
            Thread.sleep(1);
        }

        String dump = run("threadPrint");
        Check.that(entry(dump, "\"main\"").matches(
                "(?s)\"main\" #\\d+ \\[(\\d+)] prio=5 os_prio=-?\\d+ cpu=[\\d.]+ms elapsed=[\\d.]+s tid=0x\\w{16} nid=\\1 runnable .*"), dump);
        containsAll(entry(dump, "Mounted virtual thread"), "- locked <0x", "(a DiagnosticCommands$Pinning)");
        Check.that(entry(dump, "\"one\" #").matches("(?s).*BLOCKED.*- waiting to lock <\\w+> \\(a \\S+Right\\)\n\t- locked <\\w+> \\(a \\S+Left\\).*"), dump);
        containsAll(dump, "which is held by \"other\"", "Found 1 deadlock.");
        Check.that(!dump.contains("\"idle\"") && !dump.contains("\"locker\""), dump);
        dump = run("threadPrint", "-l", "-e");
        containsAll(dump.substring(dump.indexOf("\"locker\"")), "Locked ownable synchronizers:\n\t- <0x");
        Check.contains(" allocated=", entry(dump, "\"main\""));

        Check.contains("Created", run("threadDumpToFile", "threads.txt"));
        Check.contains("use -overwrite", run("threadDumpToFile", "threads.txt"));
        dump = Files.readString(Path.of("threads.txt"));
        containsAll(entry(dump, "\"one\""), "- waiting to lock <DiagnosticCommands$Right@", "- locked <DiagnosticCommands$Left@");
        Check.contains("- locked <DiagnosticCommands$Pinning@", entry(dump, "\"busy\""));
        spins = false;
    }

    public static void main(String[] args) throws Exception {
        descriptions();
        facts();
        logs();
        virtualThreads();
        Check.done();
    }
}
