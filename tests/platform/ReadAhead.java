// hotspot: no
// Class files that are inflated ahead give what zlib gives, however a program reads them, and whatever the jar has become.
// jdk: 25 28
import static java.lang.constant.ConstantDescs.*;

import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.lang.classfile.ClassFile;
import java.lang.classfile.attribute.ConstantValueAttribute;
import java.lang.constant.ClassDesc;
import java.lang.reflect.Modifier;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.*;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.*;

public class ReadAhead {
    static final int CLASSES = 200;
    static final Path JAR = Path.of("my lib.jar");

    public static class Probe {
        /** Each stream takes over the inflater of the one before, which may have been closed halfway. */
        static void readInPieces(ZipFile jar, ZipEntry entry) throws Exception {
            for (int piece : new int[] {1, 100, (int) entry.getSize(), 1 << 20}) {
                try (InputStream given = jar.getInputStream(entry)) {
                    Check.equal(10, given.skip(10));
                }
                try (InputStream in = jar.getInputStream(entry)) {
                    CRC32 checksum = new CRC32();
                    byte[] buffer = new byte[piece + 2];
                    for (int count, left = (int) entry.getSize(); (count = in.read(buffer, 1, piece)) >= 0; ) {
                        checksum.update(buffer, 1, count);
                        Check.equal(left -= count, in.available());
                    }
                    Check.that(checksum.getValue() == entry.getCrc() && buffer[0] == 0 && buffer[piece + 1] == 0, "the file comes out, and nothing else");
                }
            }
        }

        /** A program's own inflater is zlib's, even on the input of a file that has been read ahead. */
        static void cutsInput(byte[] file) throws Exception {
            var deflated = new ByteArrayOutputStream();
            try (var out = new DeflaterOutputStream(deflated, new Deflater(Deflater.DEFAULT_COMPRESSION, true))) {
                out.write(file);
            }
            Inflater own = new Inflater(true);
            own.setInput(deflated.toByteArray());
            own.inflate(new byte[10]);
            own.setInput(new byte[0]);
            Check.that(own.inflate(new byte[file.length]) < 300, "no output comes without input");
        }

        /** The kernel prefers the thread whose id a signal is sent to. */
        static void signalsEachThread() throws Throwable {
            Semaphore received = new Semaphore(0);
            sun.misc.Signal.handle(new sun.misc.Signal("USR1"), signal -> received.release());
            for (String id : new java.io.File("/proc/self/task").list()) {
                if ((int) Libc.call("kill", Long.parseLong(id), new sun.misc.Signal("USR1").getNumber()) == 0) {
                    Check.that(received.tryAcquire(1, TimeUnit.MINUTES), "no signal is lost");
                }
            }
        }

        static long openJars() throws Exception {
            try (var descriptors = Files.list(Path.of("/proc/self/fd"))) {
                return descriptors.filter(it -> {
                    try { return Files.isSameFile(it, JAR); } catch (java.io.IOException closed) { return false; }
                }).count();
            }
        }

        public static void main(String[] args) throws Throwable {
            try (var loader = new URLClassLoader(new URL[] {JAR.toUri().toURL()}, null)) {
                for (int number = 0; number < CLASSES; number++) {
                    try {
                        System.out.println(loader.loadClass("p.C" + number).getField("TEXT").get(null).hashCode());
                    } catch (LinkageError | ClassNotFoundException error) {
                        System.out.println(error);
                    }
                    if (number == 0) {
                        Thread.sleep(300);
                        Check.equal(1, openJars());
                        try (ZipFile jar = new ZipFile(JAR.toFile())) {
                            for (String name : List.of("p/C41.class", "p/C190.class", "p/C49.class")) {
                                readInPieces(jar, jar.getEntry(name));
                            }
                            cutsInput(jar.getInputStream(jar.getEntry("p/C41.class")).readAllBytes());
                        }
                        signalsEachThread();
                    }
                }
            }
        }
    }

    /** Every version has the same time stamp. A class's text is its number's, turned by the version. */
    static void writeJar(int version) throws Exception {
        try (var jar = new ZipOutputStream(Files.newOutputStream(JAR))) {
            for (int number = 0; number < CLASSES; number++) {
                Random random = new Random(number + 1000L * version);
                String text = random.ints(number * 30, 'a', 'z').collect(StringBuilder::new, StringBuilder::appendCodePoint, StringBuilder::append).toString();
                byte[] file = ClassFile.of().build(ClassDesc.of("p.C" + number), type -> type.withFlags(Modifier.PUBLIC).withField("TEXT", CD_String,
                        field -> field.withFlags(Modifier.PUBLIC | Modifier.STATIC | Modifier.FINAL).with(ConstantValueAttribute.of(text))));
                file[0] ^= (byte) (version > 0 && number == 50 ? 1 : 0);
                jar.setLevel(number % 10 == 9 ? Deflater.NO_COMPRESSION : Deflater.DEFAULT_COMPRESSION);
                jar.putNextEntry(new ZipEntry((version > 0 && number == 60 ? "q/C" : "p/C") + number + ".class"));
                jar.write(file);
            }
        }
        Files.setLastModifiedTime(JAR, FileTime.fromMillis(0));
    }

    static String output(String... flags) throws Exception {
        ProcessBuilder builder = Child.builder(Probe.class, flags);
        builder.command().addAll(1, List.of("-XX:ActiveProcessorCount=2", "--enable-native-access=ALL-UNNAMED"));
        builder.environment().put("FLATWHITE_CACHE", Path.of("cache").toAbsolutePath().toString());
        return Child.output(0, builder.start());
    }

    static long inflatedAhead(String flag) throws Exception {
        Matcher line = Pattern.compile("(\\d+) InflatedAhead\n").matcher(output("-XX:+PrintCounters", flag));
        Check.that(line.find(), "the counter is printed");
        return Long.parseLong(line.group(1));
    }

    public static void main(String[] args) throws Exception {
        writeJar(0);
        String expected = output("-Xshare:off");
        Check.equal(0, inflatedAhead("-Xshare:auto"));
        Check.equal(expected, output());
        // On a busy machine the helper may come too late.
        for (int run = 0; inflatedAhead("-Xshare:auto") < CLASSES / 2; run++) {
            Check.that(run < 20, "classes are inflated ahead");
        }
        Check.equal(0, inflatedAhead("-Xshare:off"));
        Check.equal(0, inflatedAhead("-XX:ActiveProcessorCount=1"));

        writeJar(1);
        String changed = output("-Xshare:off");
        Check.contains("ClassFormatError", changed);
        Check.contains("ClassNotFoundException", changed);
        Check.equal(changed, output());
        Check.done();
    }
}
