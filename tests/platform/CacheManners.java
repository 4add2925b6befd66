// hotspot: no
// The cache keeps no input and repeats no seed, and it takes neither the last of a disk nor another user's home.
import static java.lang.classfile.ClassFile.ACC_PUBLIC;
import static java.lang.constant.ConstantDescs.*;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.LongUnaryOperator;
import java.util.jar.JarOutputStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;

public class CacheManners {
    static final long SECRET = 0x5ec2_e75e_7abc_1234L;

    /** Compiles a number from the environment into classes in a folder, in a jar and on the boot class path, as an expression compiler would. */
    public static class Rules {
        static final long NUMBER = Long.parseLong(System.getenv("NUMBER"));

        static byte[] rule(String name) {
            return Definer.build(name, type -> type.withInterfaceSymbols(ClassDesc.of(LongUnaryOperator.class.getName()))
                    .withMethodBody("<init>", MTD_void, ACC_PUBLIC, code -> code.aload(0).invokespecial(CD_Object, "<init>", MTD_void).return_())
                    .withMethodBody("applyAsLong", MethodTypeDesc.of(CD_long, CD_long), ACC_PUBLIC, code -> code.lload(1).ldc(NUMBER).lxor().lreturn()));
        }

        public static void main(String[] args) throws Exception {
            Path folder = Files.createDirectories(Path.of("my rulés")), jar = Path.of("my rulés.jar");
            if (Boolean.getBoolean("writes")) {
                Files.write(folder.resolve("InFolder.class"), rule("InFolder"));
                Files.write(Path.of("boot/OnBootPath.class"), rule("OnBootPath"));
                try (var entries = new JarOutputStream(Files.newOutputStream(jar))) {
                    entries.putNextEntry(new ZipEntry("InJar.class"));
                    entries.write(rule("InJar"));
                }
            }
            var loader = new URLClassLoader(new URL[] {folder.toUri().toURL(), jar.toUri().toURL(), Path.of("boot").toUri().toURL()});
            long sum = 0;
            for (String name : List.of("InFolder", "InJar", "OnBootPath")) {
                var rule = (LongUnaryOperator) loader.loadClass(name).getConstructor().newInstance();
                for (int count = 0; count < 20_000; count++) {
                    sum += rule.applyAsLong(count) * NUMBER;
                }
            }
            System.out.println(sum);
        }
    }

    /** Prints what must vary from run to run, and last what must not. */
    public static class Seeds {
        public static void main(String[] args) throws Exception {
            System.out.println(Set.of(IntStream.range(0, 500).boxed().toArray()));
            System.out.println(new Random().nextLong());
            System.out.println(ThreadLocalRandom.current().nextLong());
            System.out.println(Math.random());
            Thread other = new Thread(() -> System.out.println(new Object().hashCode()));
            other.start();
            other.join();
        }
    }

    static ProcessBuilder builder(String cache, Class<?> main, String... flags) {
        ProcessBuilder builder = Child.builder(main, flags);
        builder.environment().put("FLATWHITE_CACHE", Path.of(cache).toAbsolutePath().toString());
        builder.environment().put("NUMBER", Long.toString(SECRET));
        return builder;
    }

    static String output(String cache, Class<?> main, String... flags) throws Exception {
        return Child.output(0, builder(cache, main, flags).start());
    }

    static List<Path> files(String cache) throws Exception {
        try (Stream<Path> all = Files.walk(Path.of(cache))) {
            return all.filter(Files::isRegularFile).sorted().toList();
        }
    }

    static void keepsNoInput() throws Exception {
        Files.createDirectory(Path.of("boot"));
        output("inputs", Rules.class, "-Xbatch", "-Dwrites=true", "-Xbootclasspath/a:boot");
        String half = new String(ByteBuffer.allocate(4).order(ByteOrder.LITTLE_ENDIAN).putInt((int) SECRET).array(), ISO_8859_1);
        Check.that(files("inputs").stream().anyMatch(file -> file.startsWith("inputs/code")), "other code is saved");
        for (Path file : files("inputs")) {
            String contents = Files.readString(file, ISO_8859_1);
            Check.that(!contents.contains(half) && !contents.contains(Long.toString(SECRET)), "no input in " + file);
        }
        // To a run that finds them there, they are files like any other.
        output("older", Rules.class, "-Xbatch");
        List<String> log = output("older", Rules.class, "-Xbatch", "-XX:+PrintCompilation").lines().toList();
        for (String method : List.of("InFolder::applyAsLong", "InJar::applyAsLong")) {
            Check.that(log.stream().anyMatch(line -> line.contains(method) && line.endsWith(", saved")), method + " is saved");
        }
    }

    static void repeatsNoSeed() throws Exception {
        List<List<String>> runs = new ArrayList<>();
        for (int run = 0; run < 6; run++) {
            runs.add(output("seeds", Seeds.class).lines().toList());
        }
        for (int line = 0; line < 4; line++) {
            Set<String> ofWarmRuns = new HashSet<>();
            for (List<String> run : runs.subList(2, 6)) {
                ofWarmRuns.add(run.get(line));
            }
            Check.that(ofWarmRuns.size() > 1, "line " + line + " varies");
        }
        Check.equal(1, runs.stream().map(List::getLast).distinct().count());
    }

    static boolean restoresTheLayer(String cache) throws Exception {
        return !output(cache, Seeds.class, "-verbose:class").contains("jdk.internal.module.SystemModulesMap ");
    }

    static void servesWhenReadOnly() throws Exception {
        Path starts = Path.of("seeds/starts");
        Files.setPosixFilePermissions(starts, PosixFilePermissions.fromString("r-xr-xr-x"));
        FileState before = FileState.of(starts);
        Check.that(restoresTheLayer("seeds"), "the layer is read");
        output("seeds", Rules.class);
        Check.equal(before, FileState.of(starts));
        Files.setPosixFilePermissions(starts, PosixFilePermissions.fromString("rwx------"));
    }

    record FileState(List<Path> files, Object time) {
        static FileState of(Path folder) throws Exception {
            return new FileState(CacheManners.files(folder.toString()), Files.getLastModifiedTime(folder));
        }
    }

    static void opensNoPipe() throws Exception {
        for (Path file : files("seeds")) {
            Files.delete(file);
            Child.output(0, new ProcessBuilder("mkfifo", "-m600", file.toString()).start());
        }
        Check.that(!restoresTheLayer("seeds") && restoresTheLayer("seeds"), "a pipe is replaced");
    }

    /** Needs the right to mount in a namespace. A size of zero means no limit. */
    static void leavesASmallDiskAlone() throws Exception {
        Files.createDirectory(Path.of("small"));
        List<String> mount = List.of("unshare", "-rm", "sh", "-c", "mount -t tmpfs -o size=4m none small && \"$@\" && find small -type f", "sh");
        if (new ProcessBuilder(Stream.concat(mount.stream(), Stream.of("true")).toList()).start().waitFor() != 0) {
            System.out.println("No small disk can be mounted here");
            return;
        }
        ProcessBuilder builder = builder("small/cache", Rules.class, "-Xbatch");
        builder.command().addAll(0, mount);
        Check.equal(output("inputs", Rules.class), Child.output(0, builder.start()));
        builder.command().replaceAll(word -> word.replace("size=4m", "size=0"));
        Check.contains("small/cache/starts/", Child.output(0, builder.start()));
    }

    static void leavesAnotherUsersHomeAlone() throws Exception {
        Path home = Files.createDirectory(Path.of("home")).toAbsolutePath();
        ProcessBuilder builder = Child.builder(Seeds.class);
        builder.environment().keySet().removeAll(List.of("FLATWHITE_CACHE", "XDG_CACHE_HOME"));
        builder.environment().put("HOME", home.toString());
        if (Files.getAttribute(home, "unix:uid").equals(0)) {
            Files.setAttribute(home, "unix:uid", 65534);
            Child.output(0, builder.start());
            Check.that(Files.notExists(home.resolve(".cache")), "root makes nothing there");
            Files.setAttribute(home, "unix:uid", 0);
        }
        Child.output(0, builder.start());
        Check.that(Files.exists(home.resolve(".cache/flatwhite/starts")), "its owner does");
    }

    public static void main(String[] args) throws Exception {
        keepsNoInput();
        repeatsNoSeed();
        servesWhenReadOnly();
        opensNoPipe();
        leavesASmallDiskAlone();
        leavesAnotherUsersHomeAlone();
        Check.done();
    }
}
