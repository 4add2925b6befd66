// A class of the boot class path cannot override a final method either.
// jdk: 25 28
import java.lang.constant.ConstantDescs;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;

public class BootOverrides {
    public static class Program {
        public static void main(String[] args) {
            Check.thrown(IncompatibleClassChangeError.class, () -> Class.forName("Overrider", true, null));
        }
    }

    public static void main(String[] args) throws Exception {
        byte[] file = Definer.build("Overrider", content -> content.withMethodBody("notify", ConstantDescs.MTD_void, Modifier.PUBLIC, code -> code.return_()));
        Files.write(Files.createDirectories(Path.of("boot")).resolve("Overrider.class"), file);
        Child.output(0, Program.class, "-Xbootclasspath/a:boot");
        Check.done();
    }
}
