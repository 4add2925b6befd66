import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.classfile.ClassBuilder;
import java.lang.classfile.ClassFile;
import java.lang.constant.ClassDesc;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.security.ProtectionDomain;
import java.util.Arrays;
import java.util.function.Consumer;

/** A class loader for the classes that a test makes up. */
public class Definer extends ClassLoader {
    public Class<?> define(byte[] bytes) {
        return defineClass(null, bytes, 0, bytes.length);
    }

    public Class<?> define(byte[] bytes, ProtectionDomain domain) {
        return defineClass(null, bytes, 0, bytes.length, domain);
    }

    public Class<?> define(String name, Consumer<ClassBuilder> content) {
        return define(build(name, content));
    }

    /** A public identity class, unless the content says otherwise. It gets only the stack maps that it is given. */
    public static byte[] build(String name, Consumer<ClassBuilder> content) {
        return ClassFile.of(ClassFile.StackMapsOption.DROP_STACK_MAPS).build(ClassDesc.of(name),
                builder -> content.accept(builder.withFlags(ClassFile.ACC_PUBLIC | ClassFile.ACC_SUPER)));
    }

    /** The file of a class on the class path. */
    public static byte[] bytesOf(Class<?> compiled) {
        try (InputStream file = getSystemResourceAsStream(compiled.getName().concat(".class"))) {
            return file.readAllBytes();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Calls the static method of this name, and throws what it throws. */
    public static Object call(Class<?> holder, String name, Object... arguments) throws Throwable {
        Method method = Arrays.stream(holder.getMethods()).filter(m -> m.getName().equals(name)).findAny().orElseThrow();
        try {
            return method.invoke(null, arguments);
        } catch (InvocationTargetException e) {
            throw e.getCause();
        }
    }
}
