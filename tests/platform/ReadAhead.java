// hotspot: no
// Class files that are inflated ahead give what zlib gives, however a program drives its inflater, and whatever the jar has become.
// jdk: 25 28
import static java.lang.constant.ConstantDescs.*;

import java.io.ByteArrayOutputStream;
import java.lang.classfile.ClassFile;
import java.lang.classfile.attribute.ConstantValueAttribute;
import java.lang.constant.ClassDesc;
import java.lang.reflect.Modifier;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.*;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.*;

public class ReadAhead {
    static final int CLASSES = 200;
    static final Path JAR = Path.of("my lib.jar");

    static byte[] deflate(byte[] bytes) throws Exception {
        var deflated = new ByteArrayOutputStream();
        try (var out = new DeflaterOutputStream(deflated, new Deflater(Deflater.DEFAULT_COMPRESSION, true))) {
            out.write(bytes);
        }
        return deflated.toByteArray();
    }

    public static class Probe {
        /** The first call has all input. The others get it in pieces of this size, and both sides change between arrays and buffers. */
        static void inflateInPieces(Inflater inflater, byte[] file, int piece) throws Exception {
            byte[] input = deflate(file);
            ByteBuffer direct = ByteBuffer.allocateDirect(file.length + 1), heap = ByteBuffer.allocate(file.length + 1);
            var all = new ByteArrayOutputStream();
            inflater.setInput(input);
            for (int turn = 0; !inflater.finished(); turn++) {
                ByteBuffer output = (turn % 2 == 0 ? heap : direct).clear().limit(Math.min(piece, file.length + 1));
                byte[] part = new byte[inflater.inflate(output)];
                output.get(0, part);
                all.write(part);
                int read = (int) inflater.getBytesRead(), length = Math.min(piece, input.length - read);
                inflater.setInput(turn % 3 == 0 ? ByteBuffer.wrap(input, read, length) : ByteBuffer.allocateDirect(length).put(input, read, length).flip());
            }
            Check.that(Arrays.equals(file, all.toByteArray()) && inflater.getBytesRead() == input.length, "the file comes out, and all input goes in");
            inflater.setInput(input);
            Check.that(inflater.inflate(new byte[9]) == 0 && inflater.getRemaining() == input.length, "a stream that has ended takes no more");
            inflater.reset();
        }

        static void driveInflaters(byte[] file, byte[] other) throws Exception {
            Inflater raw = new Inflater(true), wrapped = new Inflater();
            for (int piece : new int[] {1, 100, file.length, 1 << 20}) {
                inflateInPieces(raw, file, piece);
            }
            raw.setInput(deflate(file));
            raw.inflate(new byte[10]);
            raw.reset();
            inflateInPieces(raw, "not on the shelf".getBytes(), 5);
            inflateInPieces(raw, other, 50);
            wrapped.setInput(deflate(file));
            Check.thrown(DataFormatException.class, () -> wrapped.inflate(new byte[file.length]));
        }

        static long openJars() throws Exception {
            try (var descriptors = Files.list(Path.of("/proc/self/fd"))) {
                return descriptors.filter(it -> {
                    try { return Files.isSameFile(it, JAR); } catch (java.io.IOException closed) { return false; }
                }).count();
            }
        }

        public static void main(String[] args) throws Exception {
            try (var loader = new URLClassLoader(new URL[] {JAR.toUri().toURL()}, null)) {
                for (int number = 0; number < CLASSES; number++) {
                    try {
                        System.out.println(loader.loadClass("p.C" + number).getField("TEXT").get(null).hashCode());
                    } catch (LinkageError | ClassNotFoundException error) {
                        System.out.println(error);
                    }
                    if (number == 0) {
                        Thread.sleep(300);
                        driveInflaters(loader.getResourceAsStream("p/C41.class").readAllBytes(), loader.getResourceAsStream("p/C42.class").readAllBytes());
                        Check.equal(1, openJars());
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
        builder.command().add(1, "-XX:ActiveProcessorCount=2");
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
