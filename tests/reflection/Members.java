// Core reflection: what it tells about classes, and calls and accesses through it.
// also: -Djdk.reflect.useNativeAccessorOnly=true
// jdk: 25 28
import java.io.IOException;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.reflect.Field;
import java.lang.reflect.InaccessibleObjectException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.lang.reflect.RecordComponent;
import java.util.List;
import java.util.function.IntBinaryOperator;

public class Members {
    @Retention(RetentionPolicy.RUNTIME)
    @interface Tag {
        String value() default "none";
        long[] numbers() default {};
    }

    sealed interface Shape permits Circle, Sample {}
    record Circle(@Tag("r") double radius, List<String> names) implements Shape {}

    @Tag(numbers = {1, Long.MAX_VALUE})
    private static final class Sample<T extends Number> implements Shape {
        static short shared = 3;
        private volatile char letter = 'a';

        private Sample() {}

        double mix(byte b, @Tag long l, float f, T t) throws IOException {
            if (t == null) {
                throw new IOException();
            }
            return b + l + f + t.doubleValue();
        }
    }

    static void classesDescribeThemselves() throws Exception {
        Check.equal("private static final", Modifier.toString(Sample.class.getModifiers()));
        Check.equal(Members.class, Sample.class.getDeclaringClass());
        Check.equal(Members.class, Sample.class.getNestHost());
        Check.equal(4, Members.class.getDeclaredClasses().length);
        Check.equal(new Class<?>[] {Circle.class, Sample.class}, Shape.class.getPermittedSubclasses());
        Check.equal(new Class<?>[] {Shape.class}, Sample.class.getInterfaces());
        Check.equal(new Class<?>[] {Number.class}, Sample.class.getTypeParameters()[0].getBounds());
        Check.equal(new long[] {1, Long.MAX_VALUE}, Sample.class.getAnnotation(Tag.class).numbers());
        Check.equal("classesDescribeThemselves", new Object() {}.getClass().getEnclosingMethod().getName());
        Check.that(Shape.class.getSuperclass() == null && int[].class.getSuperclass() == Object.class, "superclasses");

        RecordComponent[] components = Circle.class.getRecordComponents();
        Check.equal("r", components[0].getAnnotation(Tag.class).value());
        Check.equal("java.util.List<java.lang.String>", components[1].getGenericType().toString());
        Check.equal("names", Circle.class.getDeclaredConstructors()[0].getParameters()[1].getName());
    }

    static void methodsAreCalled() throws Exception {
        Object sample = Sample.class.getDeclaredConstructor().newInstance();
        Method mix = Sample.class.getDeclaredMethod("mix", byte.class, long.class, float.class, Number.class);
        Check.equal("double Members$Sample.mix(byte,long,float,T) throws java.io.IOException", mix.toGenericString());
        Check.equal("none", ((Tag) mix.getParameterAnnotations()[1][0]).value());
        Check.equal((Object) 103.5, mix.invoke(sample, (byte) 1, 'a', 5, 0.5));
        Throwable wrapped = Check.thrown(InvocationTargetException.class, () -> mix.invoke(sample, (byte) 1, 2, 3, null));
        Check.equal(IOException.class, wrapped.getCause().getClass());
        Check.thrown(IllegalArgumentException.class, () -> mix.invoke(sample, 1, 2, 3, 4));
        Check.thrown(IllegalArgumentException.class, () -> mix.invoke(sample));
        Check.thrown(IllegalArgumentException.class, () -> mix.invoke("", (byte) 1, 2, 3, 4));
        Check.thrown(NullPointerException.class, () -> mix.invoke(null, (byte) 1, 2, 3, 4));
        Check.equal((Object) 4, CharSequence.class.getMethod("length").invoke("four"));
        Check.equal("[]", Object.class.getMethod("toString").invoke(List.of()));
        Check.thrown(InstantiationException.class, () -> Number.class.getConstructor().newInstance());
    }

    static void fieldsAreAccessed() throws Exception {
        Sample<Long> sample = new Sample<>();
        Field letter = Sample.class.getDeclaredField("letter");
        letter.set(sample, '€');
        Check.equal('€', sample.letter);
        Check.equal(3.0, Sample.class.getDeclaredField("shared").getDouble(null));
        Field radius = Circle.class.getDeclaredField("radius");
        radius.setAccessible(true);
        Check.thrown(IllegalAccessException.class, () -> radius.set(new Circle(1, null), 2));
        Check.thrown(InaccessibleObjectException.class, () -> String.class.getDeclaredField("value").setAccessible(true));
    }

    static void proxiesForwardCalls() {
        var subtract = (IntBinaryOperator) Proxy.newProxyInstance(null, new Class<?>[] {IntBinaryOperator.class},
                (proxy, method, arguments) -> (int) arguments[0] - (int) arguments[1]);
        Check.equal(5, subtract.applyAsInt(7, 2));
    }

    public static void main(String[] args) throws Exception {
        classesDescribeThemselves();
        methodsAreCalled();
        fieldsAreAccessed();
        proxiesForwardCalls();
        Check.done();
    }
}
