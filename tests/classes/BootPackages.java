// The list of packages, once the boot loader has classes that came from no file.
// flags: --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED
// jdk: 25 28
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import jdk.internal.misc.Unsafe;

public class BootPackages {
    static void inject(String name) {
        byte[] file = Definer.build(name, content -> {});
        Check.equal(null, Unsafe.getUnsafe().defineClass(name, file, 0, file.length, null, null).getClassLoader());
    }

    public static class Program {
        public static void main(String[] args) throws Exception {
            // An annotation of the JDK is a proxy class of the boot loader.
            Check.equal(null, Runnable.class.getAnnotation(FunctionalInterface.class).getClass().getClassLoader());
            for (String name : List.of("agent.Helper", "InNoPackage", "mixed.First", "mixed.Second", "mixed.Third")) inject(name);
            Class.forName("mixed.FromFile", false, null);
            Class.forName("Unpackaged", false, null);
            List<String> names = Arrays.stream(Package.getPackages()).map(Package::getName).toList();
            Check.that(names.containsAll(List.of("java.lang", "mixed")) && !names.contains("agent"), names.toString());
        }
    }

    public static void main(String[] args) throws Exception {
        Files.write(Files.createDirectories(Path.of("boot/mixed")).resolve("FromFile.class"), Definer.build("mixed.FromFile", content -> {}));
        Files.write(Path.of("boot/Unpackaged.class"), Definer.build("Unpackaged", content -> {}));
        Child.output(0, Program.class, "--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED", "-Xbootclasspath/a:boot");
        Check.done();
    }
}
