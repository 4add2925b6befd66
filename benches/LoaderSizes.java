// The memory of a class loader that has one small class, of which one method has run. Run it as a source file.
import java.lang.classfile.ClassFile;
import java.lang.constant.ClassDesc;
import java.lang.constant.ConstantDescs;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;

public class LoaderSizes extends ClassLoader {
    static final int COUNT = 50_000;

    public static void main(String[] args) throws Exception {
        byte[] file = ClassFile.of().build(ClassDesc.of("One"), type -> type.withMethodBody(
                ConstantDescs.CLASS_INIT_NAME, ConstantDescs.MTD_void, ClassFile.ACC_STATIC, code -> code.return_()));
        var kept = new ArrayList<Class<?>>();
        long metadata = metadata(), resident = resident();
        for (int i = 0; i < COUNT; i++) {
            var loader = new LoaderSizes();
            loader.defineClass(null, file, 0, file.length);
            kept.add(Class.forName("One", true, loader));
        }
        System.out.printf("metadata %d, resident %d bytes for each of %d loaders%n",
                (metadata() - metadata) / COUNT, (resident() - resident) / COUNT, kept.size());
    }

    static long metadata() {
        var pools = ManagementFactory.getMemoryPoolMXBeans().stream();
        return pools.filter(pool -> pool.getName().equals("Metaspace")).findAny().orElseThrow().getUsage().getUsed();
    }

    static long resident() throws Exception {
        System.gc();
        var lines = Files.readAllLines(Path.of("/proc/self/status")).stream();
        return 1024 * Long.parseLong(lines.filter(line -> line.startsWith("VmRSS")).findAny().orElseThrow().replaceAll("\\D", ""));
    }
}
