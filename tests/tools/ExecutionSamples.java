// Samples fall where the time goes: in an inlined method that has no poll, in the interpreter, in an intrinsic stub and in
// native code. Every stack that a sample shows is one that the program can have, wherever the thread was interrupted.
// flags: --enable-preview -XX:CompileCommand=quiet -XX:CompileCommand=exclude,ExecutionSamples::interpreted
// flags: -XX:CompileCommand=dontinline,ExecutionSamples::leaf -XX:CompileCommand=dontinline,ExecutionSamples::polls
// flags: -XX:CompileCommand=dontinline,ExecutionSamples::counted -Xbatch -XX:-TieredCompilation
// graph counted: 0 Poll in loops
// also: -XX:+DeoptimizeALot -XX:+ScavengeALot
// hotspot: no
import java.io.InputStream;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.zip.CRC32;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;

public class ExecutionSamples {
    value record Wide(long a, long b, long c, long d, long e, long f, long g, long h) {}

    /** Who may call whom. */
    static final Map<String, Set<String>> CALLERS = Map.of(
            "mix", Set.of("counted"), "counted", Set.of("hotLoop"), "polls", Set.of("hotLoop"),
            "leaf", Set.of("interpreted", "calls"), "interpreted", Set.of("calls"), "widen", Set.of("interpreted", "calls"),
            "fail", Set.of("calls"), "checksum", Set.of("stubs"));
    static final byte[] BYTES = new byte[1 << 16];
    static volatile long sink;

    static long mix(long x) {
        x = (x ^ x >>> 31) * 0x9e3779b97f4a7c15L;
        x = (x ^ x >>> 29) * 0xbf58476d1ce4e5b9L;
        return x ^ x >>> 32;
    }

    /** So short a loop has no poll. */
    static long counted(long x) {
        for (int i = 0; i < 200; i++) {
            x = mix(x);
        }
        return x;
    }

    /** A sampler that waits for safepoints would blame this, or the loop that calls it. */
    static void polls(long x) {
        sink = x;
    }

    static void hotLoop() {
        for (int i = 0; i < 1000; i++) {
            polls(counted(i));
        }
    }

    static int leaf(int x) {
        return x + 1;
    }

    static Wide widen(Wide wide) {
        return new Wide(wide.h, wide.a, wide.b, wide.c, wide.d, wide.e, wide.f, wide.g + 1);
    }

    static int interpreted(int x) {
        return leaf(x) + (int) widen(new Wide(x, 0, 0, 0, 0, 0, 0, 0)).b;
    }

    static void fail(int x) {
        if (x % 500 == 0) {
            throw new IllegalStateException();
        }
    }

    static void calls() {
        for (int i = 0; i < 5000; i++) {
            try {
                sink = interpreted(leaf(i));
                fail(i);
            } catch (IllegalStateException expected) {
                sink = 0;
            }
        }
        Thread.yield();
    }

    static void checksum() {
        CRC32 crc = new CRC32();
        crc.update(BYTES);
        sink = crc.getValue();
    }

    static void stubs() {
        for (int i = 0; i < 100; i++) {
            checksum();
        }
    }

    /** The samples of a thread that repeats the work, once that is compiled. It goes on until there are enough. */
    static List<RecordedEvent> sample(String type, Thread.Builder builder, Runnable work) throws Throwable {
        Thread worker = builder.start(() -> {
            while (!Thread.currentThread().isInterrupted()) {
                work.run();
            }
        });
        List<RecordedEvent> samples = List.of();
        for (int round = 0; round < 2 || samples.size() < 60; round++) {
            Recording recording = new Recording();
            recording.enable(type).withPeriod(Duration.ofMillis(1));
            long millis = 250L << Math.max(0, round - 1);
            samples = Recorded.of(recording, () -> Thread.sleep(millis)).all(type).stream()
                    .filter(it -> it.getThread("sampledThread").getJavaThreadId() == worker.threadId()).toList();
        }
        worker.interrupt();
        for (RecordedEvent sample : samples) {
            List<String> methods = Recorded.methods(sample);
            for (int i = 0; i + 1 < methods.size(); i++) {
                Set<String> callers = CALLERS.get(methods.get(i));
                Check.that(callers == null || callers.contains(methods.get(i + 1)), "a possible stack: " + methods);
            }
            Check.that(worker.isVirtual() || methods.getLast().equals("run"), "a whole stack: " + methods);
        }
        return samples;
    }

    static double share(List<RecordedEvent> samples, String method, String type) {
        return samples.stream().filter(sample -> {
            RecordedFrame top = sample.getStackTrace().getFrames().getFirst();
            return top.getMethod().getName().equals(method) && top.getType().equals(type);
        }).count() / (double) samples.size();
    }

    public static void main(String[] args) throws Throwable {
        String java = "jdk.ExecutionSample";
        for (int i = 0; i < 100; i++) {
            hotLoop();
        }
        double inlined = share(sample(java, Thread.ofPlatform(), ExecutionSamples::hotLoop), "mix", "Inlined");
        Check.that(inlined >= 0.7, "the inlined method has " + inlined + " of the samples");

        var mixed = sample(java, Thread.ofVirtual(), ExecutionSamples::calls);
        Check.that(share(mixed, "interpreted", "Interpreted") > 0, "the interpreter is sampled");
        Check.that(mixed.getFirst().getThread("sampledThread").isVirtual(), "a virtual thread is named");

        var inStub = sample(java, Thread.ofPlatform(), ExecutionSamples::stubs);
        long named = inStub.stream().filter(it -> Recorded.methods(it).contains("checksum")).count();
        Check.that(named > inStub.size() * 0.9, named + " of " + inStub.size() + " samples name the stub's caller");

        Process silent = new ProcessBuilder("cat").start();
        InputStream input = silent.getInputStream();
        var blocked = sample("jdk.NativeMethodSample", Thread.ofPlatform().daemon(), () -> {
            try {
                input.read();
            } catch (java.io.IOException closed) {
                Thread.currentThread().interrupt();
            }
        });
        Check.equal(1.0, share(blocked, "readBytes", "Native"));
        silent.getOutputStream().close();
        Check.done();
    }
}
