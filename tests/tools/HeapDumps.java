// flags: --enable-preview
// also: -XX:-UseCompressedOops -XX:-UseCompactObjectHeaders
// hotspot: no
import com.sun.management.HotSpotDiagnosticMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;

/** Heap dumps: their objects, flat values, threads and roots, and their files. */
public class HeapDumps {
    value record Small(byte low, short high) {}

    abstract static value class Weighed {
        double weight;

        Weighed(double weight) {
            this.weight = weight;
        }
    }

    static value class Named extends Weighed {
        Small small;
        int[] data;

        Named(Small small, int... data) {
            this.small = small;
            this.data = data;
            super(0.5);
        }
    }

    value record Pair(char mark, Named first, Named second) {}

    static class Holder {
        Small packed = new Small((byte) -1, (short) 300), absent;
        Pair guarded = new Pair('é', new Named(new Small((byte) 2, (short) -3), 7, -8), null);
        float plain = 1.5f;
    }

    static final class OnStack {}

    static final class Parked {}

    static final class Garbage {}

    static final class Leaf {}

    static Holder holder = new Holder();
    static Small[] smalls = {null, new Small((byte) 4, (short) 5)};
    static Named[] names = {new Named(null, 9), null, new Named(new Small((byte) 6, (short) 7))};
    static long[] large = new long[300_000];
    /** More than the mark stack holds. */
    static Object[] wide = new Object[70_000];

    public static class Leak {
        static void leak() {
            List<long[]> kept = new ArrayList<>();
            while (true) {
                kept.add(new long[1000]);
            }
        }

        public static void main(String[] args) throws Exception {
            Thread other = new Thread(Leak::leak);
            other.setUncaughtExceptionHandler((_, _) -> {});
            other.start();
            try {
                leak();
            } catch (OutOfMemoryError expected) {
                other.join();
                System.out.println("goes on");
            }
        }
    }

    public static class ChangedLayouts {
        value record Span(long from, long to) {}

        static class Base {
            Span first, unused;
        }

        static final class Derived extends Base {
            long plain = 9;
            Span second;
        }

        static Derived shortened = new Derived();
        static Object[] flat, converted;

        public static void main(String[] args) throws Exception {
            shortened.first = new Span(1, 2);
            shortened.second = new Span(3, 4);
            Layouts.shorten(Derived::new);
            flat = Layouts.flat(i -> 1000L + i);
            converted = flat.clone();
            converted[0] = new Object[0];
            ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpHeap("layouts.hprof", true);
        }
    }

    static void park() {
        Object local = new Parked();
        while (true) {
            LockSupport.park();
            Reference.reachabilityFence(local);
        }
    }

    static void values(Hprof dump) {
        Check.equal(Map.of("low", (byte) -1, "high", (short) 300), dump.contents(dump.at(HeapDumps.class, "holder", "packed")));
        Check.equal(null, dump.at(HeapDumps.class, "holder", "absent"));
        Check.equal((Object) 1.5f, dump.at(HeapDumps.class, "holder", "plain"));
        Check.equal((Object) 'é', dump.at(HeapDumps.class, "holder", "guarded", "mark"));
        Check.equal(null, dump.at(HeapDumps.class, "holder", "guarded", "second"));
        Check.equal((Object) 0.5, dump.at(HeapDumps.class, "holder", "guarded", "first", "weight"));
        Check.equal((Object) (short) -3, dump.at(HeapDumps.class, "holder", "guarded", "first", "small", "high"));
        Object data = dump.contents(dump.at(HeapDumps.class, "holder", "guarded", "first", "data"));
        Check.equal(ByteBuffer.allocate(8).putInt(7).putInt(-8).array(), data);
        Check.equal(null, dump.at(HeapDumps.class, "smalls", 0));
        Check.equal((Object) (byte) 4, dump.at(HeapDumps.class, "smalls", 1, "low"));
        Check.equal(null, dump.at(HeapDumps.class, "names", 0, "small"));
        Check.equal(null, dump.at(HeapDumps.class, "names", 1));
        Check.equal((Object) (short) 7, dump.at(HeapDumps.class, "names", 2, "small", "high"));
        Check.equal("[LHeapDumps$Named;", dump.className(((Hprof.Ref) dump.at(HeapDumps.class, "names")).id()));
        Check.equal(4, dump.count(Small.class));
    }

    /** The methods whose frames hold an instance. */
    static List<String> holders(Hprof dump, String className) {
        return dump.roots.stream().filter(root -> root.tag() == 3 && className.equals(dump.className(root.id())))
                .map(root -> dump.traces.get(root.thread()).get(root.frame())).distinct().toList();
    }

    static void onRequest() throws Exception {
        Thread parked = Thread.startVirtualThread(HeapDumps::park);
        while (parked.getState() != Thread.State.WAITING) {
            Thread.sleep(1);
        }
        large[large.length - 1] = Long.MIN_VALUE + 1;
        java.util.Arrays.setAll(wide, _ -> new Object[] {new Leaf()});
        Reference<Garbage> weak = new java.lang.ref.WeakReference<>(new Garbage());
        HotSpotDiagnosticMXBean bean = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        Path file = Path.of("on request.hprof");
        Object local = new OnStack();
        synchronized (local) {
            bean.dumpHeap(file.toString(), true);
        }
        Check.equal("rw-------", PosixFilePermissions.toString(Files.getPosixFilePermissions(file)));
        Check.contains("File exists", Check.thrown(IOException.class, () -> bean.dumpHeap(file.toString(), false)).getMessage());

        Hprof dump = new Hprof(file);
        values(dump);
        Check.equal(wide.length, dump.count(Leaf.class));
        Check.that(dump.count(Garbage.class) == 0 && weak.get() == null, "a collection comes first");
        Check.equal(Long.MIN_VALUE + 1, ByteBuffer.wrap((byte[]) dump.contents(dump.at(HeapDumps.class, "large"))).getLong(8 * (large.length - 1)));
        Check.equal(List.of("onRequest"), holders(dump, "HeapDumps$OnStack"));
        Check.equal(List.of("park"), holders(dump, "HeapDumps$Parked"));
        Check.that(dump.roots.stream().anyMatch(root -> root.tag() == 7 && "HeapDumps$OnStack".equals(dump.className(root.id()))), "a monitor");
        Check.that(dump.roots.contains(new Hprof.Root(5, ((Hprof.Ref) dump.at(String.class)).id(), 0, 0)), "a system class");
    }

    static void ofChangedLayouts() throws Exception {
        Child.output(0, ChangedLayouts.class, "--enable-preview", "-Xmx16m");
        Hprof dump = new Hprof(Path.of("layouts.hprof"));
        Check.equal(Map.of("from", 1L, "to", 2L), dump.contents(dump.at(ChangedLayouts.class, "shortened", "first")));
        Check.equal(Map.of("from", 3L, "to", 4L), dump.contents(dump.at(ChangedLayouts.class, "shortened", "second")));
        Check.equal((Object) 9L, dump.at(ChangedLayouts.class, "shortened", "plain"));
        Check.equal(null, dump.at(ChangedLayouts.class, "shortened", "unused"));
        for (String array : List.of("flat", "converted")) {
            Check.equal("[Ljava/lang/Object;", dump.className(((Hprof.Ref) dump.at(ChangedLayouts.class, array)).id()));
            Check.equal((Object) 1003L, dump.at(ChangedLayouts.class, array, 3, "value"));
            Check.equal(null, dump.at(ChangedLayouts.class, array, Layouts.LENGTH - 1));
        }
        Check.equal(List.of(), dump.contents(dump.at(ChangedLayouts.class, "converted", 0)));
    }

    static void onExhaustion() throws Exception {
        Path folder = Files.createDirectory(Path.of("dumps"));
        Process leak = Child.start(Leak.class, "--enable-preview", "-Xmx16m", "-XX:+HeapDumpOnOutOfMemoryError", "-XX:HeapDumpPath=dumps", "-XX:HeapDumpGzipLevel=1");
        String output = Child.output(0, leak);
        Check.that(output.matches("java.lang.OutOfMemoryError: Java heap space\nDumping heap to .*\nHeap dump file created .*\ngoes on\n"), output);
        Hprof dump = new Hprof(folder.resolve("java_pid" + leak.pid() + ".hprof.gz"));
        Check.that(holders(dump, "java/util/ArrayList").contains("leak"), "the list is rooted in its frame");
        Check.that(dump.traces.values().stream().anyMatch(trace -> trace.contains("leak") && trace.getFirst().equals("<init>")), "the thread is marked");

        ProcessBuilder limited = Child.builder(Leak.class, "--enable-preview", "-Xmx16m", "-XX:+HeapDumpOnOutOfMemoryError", "-XX:HeapDumpPath=%p.hprof");
        limited.command().addAll(0, List.of("sh", "-c", "ulimit -f 2000; exec \"$@\"", "sh"));
        leak = limited.start();
        Check.contains(leak.pid() + ".hprof ...\nDump file is incomplete: File too large. It has been removed\ngoes on", Child.output(0, leak));
        Check.that(!Files.exists(Path.of(leak.pid() + ".hprof")), "the disk has its room back");
    }

    public static void main(String[] args) throws Exception {
        onRequest();
        ofChangedLayouts();
        onExhaustion();
        Check.done();
    }
}
