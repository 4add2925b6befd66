// hotspot: no
// What a run remembers of its classes spares the next one work, and changes nothing that a program or a log can see.
// jdk: 25 28
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.ClassFile;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.reflect.Modifier;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.security.CodeSigner;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

public class LastRun {
    static final int USERS = 20;
    static final String SECRET = "hunter-two";

    /** Links the classes in the working folder, and prints each request that their loader gets. */
    public static class Probe extends ClassLoader {
        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            System.out.println("asked for " + name);
            try {
                byte[] bytes = Files.readAllBytes(Path.of(name + ".bin"));
                // A class without a code source counts as generated, and is not remembered.
                CodeSource source = new CodeSource(Path.of(".").toUri().toURL(), (CodeSigner[]) null);
                return defineClass(name, bytes, 0, bytes.length, new ProtectionDomain(source, null));
            } catch (java.io.IOException absent) {
                return super.loadClass(name, resolve);
            }
        }

        public static void main(String[] args) throws Exception {
            Probe loader = new Probe();
            for (int number = 0; number < USERS; number++) {
                try {
                    Class.forName("User" + number, true, loader);
                } catch (LinkageError error) {
                    System.out.println(error.toString().lines().findFirst().get());
                }
            }
            Thread other = new Thread(() -> System.out.println(new Object().hashCode()));
            other.start();
            other.join();
        }
    }

    static final Path cache = Path.of("cache").toAbsolutePath();

    static String output(String... flags) throws Exception {
        ProcessBuilder builder = Child.builder(Probe.class, flags);
        builder.command().add(SECRET);
        builder.command().add(1, "-Xint");
        builder.environment().put("FLATWHITE_CACHE", cache.toString());
        return Child.output(0, builder.start());
    }

    static long count(String counter, String... flags) throws Exception {
        List<String> all = new ArrayList<>(List.of(flags));
        all.add("-XX:+PrintCounters");
        Matcher line = Pattern.compile("(\\d+) " + counter + "\n").matcher(output(all.toArray(String[]::new)));
        Check.that(line.find(), counter);
        return Long.parseLong(line.group(1));
    }

    /** Every version of a file has the same time stamp. */
    static void write(String name, byte[] bytes) throws Exception {
        Files.setLastModifiedTime(Files.write(Path.of(name + ".bin"), bytes), FileTime.fromMillis(0));
    }

    static void writeClass(String name, String superclass, int flags) throws Exception {
        write(name, ClassFile.of().build(ClassDesc.of(name), type -> type
                .withFlags(flags)
                .withSuperclass(ClassDesc.of(superclass))
                .withMethod("guarded", MTD_void, Modifier.PUBLIC | Modifier.ABSTRACT, method -> {})));
    }

    /** It returns a `Kid` as a `Parent`, or with another opcode it is ill typed. */
    static byte[] user(int number, boolean isWellTyped) {
        MethodTypeDesc upcast = MethodTypeDesc.of(ClassDesc.of("Parent"), ClassDesc.of("Kid"));
        return ClassFile.of().build(ClassDesc.of("User" + number), type -> type
                .withMethodBody("upcast", upcast, Modifier.STATIC, code -> (isWellTyped ? code.aload(0) : code.iload(0)).areturn()));
    }

    static void writeAll() throws Exception {
        writeClass("Parent", "java.lang.Object", Modifier.ABSTRACT);
        writeClass("Nobody", "java.lang.Object", Modifier.ABSTRACT);
        writeClass("Kid", "Parent", Modifier.ABSTRACT);
        for (int number = 0; number < USERS; number++) {
            write("User" + number, user(number, true));
        }
    }

    /** The cache knows the files of {@link #writeAll}, and now some differ. */
    static void noticesChange(String expected) throws Exception {
        String uncached = output("-Xshare:off");
        Check.contains(expected, uncached);
        Check.equal(uncached, output());
        Check.equal(uncached, output());
        writeAll();
        output();
        Check.that(count("RememberedVerification") >= USERS, "the original files are remembered");
    }

    static void isNeverStale() throws Exception {
        write("User3", user(3, false));
        noticesChange("VerifyError: Bad local variable type");

        String text = new String(user(3, true), StandardCharsets.ISO_8859_1);
        write("User3", text.replace("upcast", "up;ast").getBytes(StandardCharsets.ISO_8859_1));
        noticesChange("ClassFormatError");

        writeClass("Kid", "Nobody", Modifier.ABSTRACT);
        noticesChange("VerifyError: Bad return type");

        // Now the verifier need not load `Kid`.
        writeClass("Parent", "java.lang.Object", Modifier.ABSTRACT | Modifier.INTERFACE);
        Check.that(!output().contains("Kid"), "only what the verifier would load is loaded");
        noticesChange("asked for Parent");

        Files.delete(Path.of("Kid.bin"));
        noticesChange("NoClassDefFoundError: Kid");
    }

    /** Without the addresses of hidden classes, and without the classes that the library's other threads may load first. */
    static String loadedClasses(String... flags) throws Exception {
        return output(flags).replaceAll("/0x\\p{XDigit}+|(?m)^.*(Thread|\\.ref\\.|\\.concurrent\\.).*\n", "");
    }

    static void preparesBootClasses() throws Exception {
        String log = "-Xlog:class+load:stdout:none";
        String alone = loadedClasses(log, "-XX:ActiveProcessorCount=1");
        Check.equal(0, count("PreparedClass", "-XX:ActiveProcessorCount=1"));
        long prepared = 0;
        // On a busy machine the helper may come too late.
        for (int run = 0; run < 3 || prepared < 100 && run < 50; run++) {
            Check.equal(alone, loadedClasses(log, "-XX:ActiveProcessorCount=2"));
            prepared += count("PreparedClass", "-XX:ActiveProcessorCount=2");
        }
        Check.that(prepared >= 100, "classes are built ahead");
    }

    /** Holds as many MiB as a property says, and then allocates 12 MiB of garbage. */
    public static class Sized {
        static Object kept, garbage;

        public static void main(String[] args) throws Exception {
            for (int count = 0; count < 12 << 4; count++) {
                garbage = new byte[64 << 10];
            }
            System.out.println("end of the garbage");
            byte[][] all = new byte[Integer.getInteger("held")][1 << 20];
            List.of(all).forEach(array -> java.util.Arrays.fill(array, (byte) 1));
            kept = all;
            System.out.println(Files.readString(Path.of("/proc/self/maps")));
        }
    }

    static String sized(String cache, int held) throws Exception {
        ProcessBuilder builder = Child.builder(Sized.class, "-Dheld=" + held, "-Xmx1g", "-Xlog:gc");
        builder.environment().put("FLATWHITE_CACHE", Path.of(cache).toAbsolutePath().toString());
        return Child.output(0, builder.start());
    }

    static boolean collectsEarly(int held) throws Exception {
        return sized("sizes", held).split("end of the garbage")[0].contains("Pause");
    }

    /** The advice against huge pages splits the heap's mapping. */
    static void startsWithSmallPages() throws Exception {
        boolean isAdvised = Files.exists(Path.of("/sys/kernel/mm/transparent_hugepage"));
        Check.equal(isAdvised, sized("pages", 100).contains("80000000-80200000"));
        Check.that(!sized("pages", 0).contains("80000000-80200000"), "the last run filled a huge page");
    }

    static void followsTheLastSize() throws Exception {
        Check.that(collectsEarly(0) && collectsEarly(0) && collectsEarly(200), "a small program has a small eden");
        Check.that(!collectsEarly(0), "the last run could afford more");
        Check.that(collectsEarly(0), "only the last run counts");
    }

    public static class Resident {
        public static void main(String[] args) throws Exception {
            try (var mappings = new java.io.FileInputStream("/proc/self/smaps")) {
                System.out.write(mappings.readAllBytes());
            }
            System.out.flush();
        }
    }

    static long residentImage() throws Exception {
        ProcessBuilder builder = Child.builder(Resident.class);
        builder.environment().put("FLATWHITE_CACHE", Path.of("copies").toAbsolutePath().toString());
        Matcher entry = Pattern.compile("(?s)lib/modules\n.*?Rss: +(\\d+)").matcher(Child.output(0, builder.start()));
        Check.that(entry.find(), "the image is mapped");
        return Long.parseLong(entry.group(1));
    }

    /** The second run finds the boot layer, and so remembers fewer classes. It must keep the places of those that it has copied. */
    static void copiesFewClasses() throws Exception {
        long first = residentImage();
        residentImage();
        Check.that(residentImage() < first / 2 && residentImage() < first / 2, "the classes' pages of the image are not touched");
    }

    static List<Path> files() throws Exception {
        try (var listing = Files.list(cache.resolve("starts"))) {
            return listing.toList();
        }
    }

    public static void main(String[] args) throws Exception {
        followsTheLastSize();
        startsWithSmallPages();
        copiesFewClasses();
        writeAll();
        String expected = output("-Xshare:off");
        Check.equal(0, count("RememberedFormat"));
        Check.equal(expected, output());
        Check.equal(expected, output());
        Check.that(count("RememberedFormat") >= USERS && count("RememberedVerification") >= USERS, "classes are remembered");
        Check.equal(0, count("RememberedFormat", "-Xshare:off"));

        List<Object> inodes = new ArrayList<>(), later = new ArrayList<>();
        for (List<Object> list : List.of(inodes, later)) {
            output();
            for (Path file : files()) {
                list.add(Files.getAttribute(file, "unix:ino"));
                Check.that(!Files.readString(file, StandardCharsets.ISO_8859_1).contains(SECRET), "no argument is saved");
            }
        }
        Check.equal(inodes, later);

        preparesBootClasses();
        isNeverStale();

        for (Path file : files()) {
            byte[] bytes = Files.readAllBytes(file);
            bytes[bytes.length / 2] ^= 1;
            Files.write(file, bytes);
        }
        Check.equal(expected, output());
        Check.that(count("RememberedVerification") >= USERS, "a damaged file is written anew");
        Check.done();
    }
}
