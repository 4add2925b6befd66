// Class loading and verification, and little else: defines the classes of javac in a loader of its own, and links them.
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.module.ModuleFinder;
import java.lang.module.ModuleReader;

public class Linking extends ClassLoader {
    private final ModuleReader files;

    Linking(ModuleReader files) {
        this.files = files;
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        Class<?> loaded = findLoadedClass(name);
        if (loaded != null) return loaded;
        try {
            var file = files.read(name.replace('.', '/').concat(".class"));
            return file.isPresent() ? defineClass(name, file.get(), null) : super.loadClass(name, resolve);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public static void main(String[] args) throws Exception {
        try (ModuleReader files = ModuleFinder.ofSystem().find("jdk.compiler").orElseThrow().open()) {
            var loader = new Linking(files);
            int constructors = 0;
            for (String file : files.list().toList()) {
                // These proxies extend a class that java.base exports only to the real module.
                if (file.startsWith("com/") && file.endsWith(".class") && !file.contains("AnnotationProxyMaker")) {
                    String name = file.substring(0, file.length() - ".class".length()).replace('/', '.');
                    // Reflection links a class without initializing it.
                    constructors += loader.loadClass(name).getDeclaredConstructors().length;
                }
            }
            System.out.println(constructors);
        }
    }
}
