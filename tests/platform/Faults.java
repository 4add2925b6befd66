// hotspot: no
// A shrunken file is an error, a crash is a report, and a fault of the compiler costs only speed.
// also: -Xint
// also: -Xbatch -XX:CompileThreshold=20
// jdk: 25 28
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.HexFormat;
import java.util.List;
import java.util.function.Consumer;

public class Faults {
    static final int SIZE = 1 << 16;
    static final int ABORTED = 128 + 6, SEGMENTATION_FAULT = 128 + 11;
    static long sum;

    static void shrunkenFile() throws Exception {
        Path path = Files.write(Path.of("mapped"), new byte[SIZE]);
        try (FileChannel file = FileChannel.open(path, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            ByteBuffer mapped = file.map(FileChannel.MapMode.READ_WRITE, 0, SIZE);
            List<Consumer<ByteBuffer>> accesses = List.of(
                    buffer -> sum += buffer.getLong(SIZE / 2),
                    buffer -> buffer.put(SIZE - 1, (byte) 7),
                    buffer -> buffer.get(0, new byte[9000]),
                    buffer -> buffer.put(100, new byte[300]),
                    buffer -> MemorySegment.ofBuffer(buffer).asSlice(0, 5000).fill((byte) 1));
            for (int i = 0; i < 2000; i++) {
                accesses.forEach(access -> access.accept(mapped));
            }
            file.truncate(0);
            for (Consumer<ByteBuffer> access : accesses) {
                // Compiled code may throw late, but not after its next call of a native method.
                Check.thrown(InternalError.class, () -> {
                    access.accept(mapped);
                    Thread.yield();
                });
            }
            file.write(ByteBuffer.wrap(new byte[] {42}), SIZE - 1);
            Check.equal(42, mapped.get(SIZE - 1));
        }
    }

    public static class WildRead {
        static byte peek(MemorySegment memory) {
            return memory.get(ValueLayout.JAVA_BYTE, 0);
        }

        public static void main(String[] args) {
            MemorySegment good = Arena.global().allocate(1), bad = MemorySegment.ofAddress(8).reinterpret(1);
            for (int i = 0; i < 5000; i++) {
                sum += peek(good);
            }
            sum += peek(bad);
        }
    }

    public static class WildCall {
        public static void main(String[] args) throws Throwable {
            Libc.call("strlen", 8);
        }
    }

    /** The store that faults is below the stack pointer, which is then still within the stack. */
    public static class EndlessRecursion {
        static final int READ_WRITE_EXECUTE = 7, PRIVATE_ANONYMOUS = 0x22;
        /** {@code call .} */
        static final String X86_64 = "e8fbffffff";
        /** {@code stp x29, x30, [sp, #-496]!; bl .-4} */
        static final String AARCH64 = "fd7ba1a9ffffff97";

        public static void main(String[] args) throws Throwable {
            byte[] code = HexFormat.of().parseHex(System.getProperty("os.arch").equals("aarch64") ? AARCH64 : X86_64);
            long page = Libc.call("mmap", 0, code.length, READ_WRITE_EXECUTE, PRIVATE_ANONYMOUS, -1, 0);
            MemorySegment.ofAddress(page).reinterpret(code.length).copyFrom(MemorySegment.ofArray(code));
            Libc.call(page);
        }
    }

    public static class WildCrowd {
        static volatile MemorySegment memory = Arena.global().allocate(1);

        public static void main(String[] args) throws InterruptedException {
            for (int i = 0; i < 4; i++) {
                new Thread(() -> {
                    while (true) sum += WildRead.peek(memory);
                }).start();
            }
            Thread.sleep(100);
            memory = MemorySegment.ofAddress(8).reinterpret(1);
        }
    }

    static void crashes() throws Exception {
        for (String mode : List.of("-Xint", "-Xbatch")) {
            String output = Child.output(SEGMENTATION_FAULT, WildRead.class, mode, "-XX:ErrorFile=report");
            for (String part : List.of("SIGSEGV", "for address 0x8", "Faults$WildRead.peek", "Faults$WildRead.main")) {
                Check.contains(part, output);
                Check.contains(part, Files.readString(Path.of("report")));
            }
        }
        Check.contains("Faults$WildCall.main", Child.output(SEGMENTATION_FAULT, WildCall.class));
        Check.contains("Faults$EndlessRecursion.main", Child.output(SEGMENTATION_FAULT, EndlessRecursion.class));
        Check.contains("Faults$WildRead.peek", Child.output(SEGMENTATION_FAULT, WildCrowd.class, "-Xint"));
    }

    public static class Hot {
        static int square(int x) {
            return x * x;
        }

        static int cube(int x) {
            return x * x * x;
        }

        public static void main(String[] args) {
            for (int i = 0; i < 1000; i++) {
                sum += square(i);
            }
            for (int i = 0; i < 1000; i++) {
                sum += cube(i % 3);
            }
            System.out.println(sum);
        }
    }

    static void compilerFailures() throws Exception {
        String fail = "-XX:CompileCommand=fail,*::square";
        String output = Child.output(0, Hot.class, "-Xbatch", fail, "-XX:-AbortVMOnCompilationFailure", "-XX:+PrintCompilation");
        Check.that(output.matches("(?s).*square #\\d+: not compiled: the compiler failed.*cube #\\d+: tier \\d, \\d+ bytes.*"), output);
        Check.contains("332836497", output);
        Check.contains("A fatal error", Child.output(ABORTED, Hot.class, "-Xbatch", fail, "-XX:+AbortVMOnCompilationFailure"));
    }

    public static void main(String[] args) throws Exception {
        shrunkenFile();
        crashes();
        compilerFailures();
        Check.done();
    }
}
