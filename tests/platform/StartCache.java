// hotspot: no
// The start cache fills itself, spares the building of the boot layer, and changes no result whatever state it is in.
// jdk: 25 28
import java.lang.reflect.InaccessibleObjectException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.ServiceLoader;
import java.util.TreeSet;
import java.util.spi.ToolProvider;

public class StartCache {
    /** Prints what a program can see of the boot layer. */
    public static class Probe {
        public static void main(String[] args) throws Exception {
            System.out.println(new Object().hashCode());
            List<Module> modules = new ArrayList<>(ModuleLayer.boot().modules());
            modules.sort(Comparator.comparing(Module::getName));
            for (Module module : modules) {
                ClassLoader loader = module.getClassLoader();
                System.out.println(module.getDescriptor().toNameAndVersion() + " " + (loader == null ? null : loader.getName()));
                System.out.println(module.isNativeAccessEnabled() + " " + (module.getName() == module.getName().intern()));
                System.out.println(modules.stream().filter(module::canRead).toList());
                for (String name : new TreeSet<>(module.getPackages())) {
                    System.out.print(modules.stream().filter(other -> module.isExported(name, other)).count() + " ");
                }
            }
            System.out.println(ModuleLayer.boot().parents().getFirst() == ModuleLayer.empty());
            System.out.println(ServiceLoader.load(ToolProvider.class).stream().map(it -> it.type().getName()).sorted().toList());
            System.out.println(new TreeSet<>(System.getProperties().stringPropertyNames()));
            System.out.println(Class.forName("java.sql.Date").getModule() + " " + Object.class.getResource("Object.class"));
            try {
                Integer.valueOf(Probe.class.getName());
            } catch (NumberFormatException thrown) {
                System.out.println(thrown.getStackTrace()[0].getModuleVersion());
            }
            try {
                String.class.getDeclaredField("value").setAccessible(true);
                System.out.println("opened");
            } catch (InaccessibleObjectException thrown) {
                System.out.println("closed");
            }
        }
    }

    public static class Empty {
        public static void main(String[] args) {}
    }

    static Path cache = Path.of("my caché").toAbsolutePath();

    static Process start(String... flags) throws Exception {
        ProcessBuilder builder = Child.builder(Probe.class, flags);
        builder.environment().put("FLATWHITE_CACHE", cache.toString());
        return builder.start();
    }

    static String output(String... flags) throws Exception {
        return Child.output(0, start(flags));
    }

    static boolean buildsTheLayer(String... flags) throws Exception {
        String[] verbose = Arrays.copyOf(flags, flags.length + 1);
        verbose[flags.length] = "-verbose:class";
        return output(verbose).contains("jdk.internal.module.SystemModulesMap ");
    }

    /** Those that hold a layer. */
    static List<Path> files() throws Exception {
        List<Path> layers = new ArrayList<>();
        try (var listing = Files.list(cache.resolve("starts"))) {
            for (Path file : listing.toList()) {
                Check.equal("rw-------", PosixFilePermissions.toString(Files.getPosixFilePermissions(file)));
                if (Files.readString(file, StandardCharsets.ISO_8859_1).contains("jrt:/java.sql")) {
                    layers.add(file);
                }
            }
        }
        return layers;
    }

    static void fillsItself(String expected) throws Exception {
        List<Process> racing = new ArrayList<>();
        for (int count = 0; count < 4; count++) {
            racing.add(start());
        }
        for (Process process : racing) {
            Check.equal(expected, Child.output(0, process));
        }
        Check.equal(1, files().size());
        Check.that(!buildsTheLayer(), "a later start uses the cache");
        Check.that(buildsTheLayer("-Xshare:off"), "-Xshare:off bypasses it");
        Check.equal(expected, output());
        String[] stress = {"-XX:+ScavengeALot", "-XX:ScavengeALotInterval=100", "-XX:+VerifyAfterGC"};
        Check.equal(expected, output(stress));
        Check.that(!buildsTheLayer(stress), "a collection that is due does not spoil the image");
    }

    static void keepsAnImageForEachLayout(String expected) throws Exception {
        int before = files().size();
        for (String layout : List.of("-XX:-UseCompressedOops", "-XX:-UseCompactObjectHeaders")) {
            Check.equal(expected, output(layout));
            Check.equal(expected, output(layout, "-Xmn1m", "-XX:+VerifyAfterGC"));
            Check.that(!buildsTheLayer(layout), "the image of " + layout + " is used");
        }
        Check.equal(before + 2, files().size());
        Check.that(!buildsTheLayer(), "the usual one is still there");
    }

    static void compilesNothingToStart() throws Exception {
        ProcessBuilder builder = Child.builder(Empty.class, "-XX:+PrintCompilation");
        builder.environment().put("FLATWHITE_CACHE", cache.toString());
        Check.equal("", Child.output(0, builder.start()));
    }

    static void mendsDamage(String expected) throws Exception {
        Path file = files().getFirst();
        byte[] whole = Files.readAllBytes(file), flipped = whole.clone();
        flipped[whole.length / 2] ^= 1;
        for (byte[] damaged : List.of(flipped, Arrays.copyOf(whole, whole.length / 2), new byte[0])) {
            Files.write(file, damaged);
            Check.equal(expected, output());
            Check.that(Files.size(file) > whole.length * 0.9 && !buildsTheLayer(), "the file is written anew");
        }
    }

    static void followsTheOptions() throws Exception {
        String[] adjusting = {"--add-opens=java.base/java.lang=ALL-UNNAMED", "--add-reads=java.sql=java.desktop,absent",
            "--add-exports=java.base/jdk.internal.misc=java.sql", "--enable-native-access=java.sql"};
        Check.that(!buildsTheLayer(adjusting), "options that adjust the layer use the plain one");
        for (String[] flags : List.of(adjusting, new String[] {"--add-modules=java.se"}, new String[] {"--enable-preview"},
                new String[] {"--add-modules=jdk.incubator.vector"}, new String[] {"--limit-modules=java.sql"})) {
            String[] off = Arrays.copyOf(flags, flags.length + 1);
            off[flags.length] = "-Xshare:off";
            String expected = output(off);
            Check.equal(expected, output(flags));
            Check.equal(expected, output(flags));
        }
        Check.equal(3, files().size());
    }

    public static void main(String[] args) throws Exception {
        String expected = output("-Xshare:off");
        Check.that(Files.notExists(cache), "-Xshare:off writes nothing");
        Check.contains("opened", output("--add-opens=java.base/java.lang=ALL-UNNAMED"));
        fillsItself(expected);
        compilesNothingToStart();
        mendsDamage(expected);
        followsTheOptions();
        keepsAnImageForEachLayout(expected);

        Files.setPosixFilePermissions(cache.resolve("starts"), PosixFilePermissions.fromString("rwxrwxrwx"));
        Check.that(buildsTheLayer(), "a folder that others can write is not trusted");
        cache = Files.createFile(Path.of("no folder")).toAbsolutePath();
        Check.equal(expected, output());
        Check.done();
    }
}
