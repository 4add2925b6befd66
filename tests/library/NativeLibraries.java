// The JDK's own native libraries, which reach the VM through JNI: zip, files, sockets and processes.
// flags: --enable-native-access=ALL-UNNAMED
// jdk: 25 28
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import java.util.zip.DataFormatException;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;
import java.util.zip.Inflater;

public class NativeLibraries {
    static final byte[] DATA = new byte[200_000];

    /** zlib works on pinned arrays, here while other threads collect. */
    static void compression() throws Throwable {
        Task.together(3, () -> {
            for (int round = 0; round < 5; round++) {
                var packed = new ByteArrayOutputStream();
                try (var out = new GZIPOutputStream(packed)) {
                    out.write(DATA.clone());
                }
                System.gc();
                Check.equal(DATA, new GZIPInputStream(new ByteArrayInputStream(packed.toByteArray())).readAllBytes());
            }
        });
        Inflater inflater = new Inflater();
        inflater.setInput(new byte[] {1, 2, 3});
        Check.thrown(DataFormatException.class, () -> inflater.inflate(new byte[9]));
    }

    static void files() throws Exception {
        Path file = Files.write(Path.of("crème brûlée"), DATA);
        Check.that(Arrays.asList(new java.io.File(".").list()).contains("crème brûlée"), "the name survives");
        try (var in = new FileInputStream(file.toFile())) {
            Check.equal(ByteBuffer.wrap(DATA), in.getChannel().map(FileChannel.MapMode.READ_ONLY, 0, DATA.length));
            Check.equal(DATA, in.readAllBytes());
        }
        Files.delete(file);
        Check.thrown(NoSuchFileException.class, () -> Files.size(file));
        Check.contains("brûlée", Check.thrown(FileNotFoundException.class, () -> new FileInputStream(file.toFile())).getMessage());
    }

    static void sockets() throws Throwable {
        var address = UnixDomainSocketAddress.of("socket");
        try (var server = ServerSocketChannel.open(StandardProtocolFamily.UNIX).bind(address)) {
            Task receiver = new Task(() -> Check.equal(DATA, Channels.newInputStream(server.accept()).readAllBytes()));
            try (var out = Channels.newOutputStream(SocketChannel.open(address))) {
                System.gc();
                out.write(DATA);
            }
            receiver.finish();
        }
        Files.delete(address.getPath());
    }

    static void aChildRunsOnTheSameVm() throws Exception {
        Process child = new ProcessBuilder(System.getProperty("java.home") + "/bin/java", "--version").start();
        Check.contains(System.getProperty("java.vm.name"), new String(child.getInputStream().readAllBytes()));
        Check.equal(0, child.waitFor());
    }

    public static void main(String[] args) throws Throwable {
        new Random(1).nextBytes(DATA);
        compression();
        files();
        sockets();
        aChildRunsOnTheSameVm();
        Check.thrown(UnsatisfiedLinkError.class, () -> System.loadLibrary("absent"));
        Check.done();
    }
}
