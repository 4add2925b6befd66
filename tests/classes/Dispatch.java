// Which method a call selects (JVMS 5.4.6), also in hierarchies that javac would refuse.
// also: -Xint -Djdk.reflect.useNativeAccessorOnly=true
// also: -Xbatch -XX:CompileThreshold=30
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.ClassBuilder;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Arrays;
import java.util.function.Consumer;

public class Dispatch {
    public interface Named { String name(); }
    public interface Left extends Named { default String name() { return "left"; } }
    public interface Right extends Named { default String name() { return "right"; } }
    public interface Nearer extends Left { default String name() { return "nearer " + Left.super.name(); } }
    public static class Base {
        public String name() { return "base"; }
        String inPackage() { return "base"; }
        private String secret() { return "base"; }
    }

    static class ByDefault implements Left {}
    static class MostSpecific extends ByDefault implements Nearer {}
    static class ClassWins extends Base implements Left, Right {}
    static class Overrides extends ClassWins {
        public String name() { return "over " + super.name(); }
        String secret() { return "unrelated"; }
    }

    static void oneSiteMeetsManyClasses() {
        Named[] receivers = {new ByDefault(), new MostSpecific(), new ClassWins(), new Overrides(), () -> "lambda"};
        String[] names = {"left", "nearer left", "base", "over base", "lambda"};
        for (int kinds = 1; kinds <= receivers.length; kinds++) {
            for (int i = 0; i < 20_000; i++) {
                Check.equal(names[i % kinds], receivers[i % kinds].name());
            }
        }
        Check.equal("base", ((Base) new Overrides()).secret());
    }

    static Object instance(Class<?> superclass, Consumer<ClassBuilder> content, Class<?>... interfaces) throws Exception {
        ClassDesc parent = ClassDesc.of(superclass.getName());
        return new Definer().define("Subject", content.andThen(c -> c.withSuperclass(parent)
                .withInterfaceSymbols(Arrays.stream(interfaces).map(i -> ClassDesc.of(i.getName())).toList())
                .withMethodBody(INIT_NAME, MTD_void, ACC_PUBLIC,
                        code -> code.aload(0).invokespecial(parent, INIT_NAME, MTD_void).return_())))
                .getConstructor().newInstance();
    }

    static Consumer<ClassBuilder> method(String name, int flags) {
        return c -> c.withMethodBody(name, MethodTypeDesc.of(CD_String), flags, code -> code.ldc("subject").areturn());
    }

    static void brokenHierarchiesFailAtTheCall() throws Exception {
        Named empty = (Named) instance(Object.class, c -> {}, Named.class);
        Check.thrown(AbstractMethodError.class, () -> empty.name());
        Named hiding = (Named) instance(Object.class, method("name", 0), Named.class);
        Check.thrown(IllegalAccessError.class, () -> hiding.name());
        Named torn = (Named) instance(Object.class, c -> {}, Left.class, Right.class);
        try {
            Check.equal("no method", torn.name());
        } catch (IncompatibleClassChangeError conflict) {
            // HotSpot throws the subclass AbstractMethodError.
            Check.contains("name", conflict.getMessage());
        }
    }

    static void onlyWhatIsAccessibleIsOverridden() throws Exception {
        Check.equal("subject", ((Base) instance(Base.class, method("name", ACC_PUBLIC))).name());
        Check.equal("base", ((Base) instance(Base.class, method("name", ACC_PRIVATE))).name());
        Check.equal("base", ((Base) instance(Base.class, method("inPackage", ACC_PUBLIC))).inPackage());
    }

    static final MethodTypeDesc TO_STRING = MethodTypeDesc.of(CD_String);

    /** A class whose `m` answers its name, and whose static `call` calls `m` as this class declares it. */
    static Class<?> link(Definer definer, String name, Class<?> superclass, int flags) {
        ClassDesc self = ClassDesc.of(name), parent = ClassDesc.of(superclass.getName());
        return definer.define(name, c -> c.withSuperclass(parent)
                .withMethodBody(INIT_NAME, MTD_void, ACC_PUBLIC, code -> code.aload(0).invokespecial(parent, INIT_NAME, MTD_void).return_())
                .withMethodBody("m", TO_STRING, flags, code -> code.ldc(name).areturn())
                .withMethodBody("call", MethodTypeDesc.of(CD_String, CD_Object), ACC_PUBLIC | ACC_STATIC,
                        code -> code.aload(0).checkcast(self).invokevirtual(self, "m", TO_STRING).areturn()));
    }

    static void overridingIsTransitiveWhereAccessNarrows() throws Throwable {
        Definer definer = new Definer();
        Class<?> top = link(definer, "a.Top", Object.class, 0), open = link(definer, "a.Open", top, ACC_PUBLIC);
        Class<?> narrow = link(definer, "b.Narrow", open, 0);
        Object far = link(definer, "c.Far", narrow, 0).getConstructor().newInstance();
        Object near = link(definer, "a.Near", narrow, 0).getConstructor().newInstance();
        for (int i = 0; i < 100; i++) {
            Check.equal("c.Far", Definer.call(top, "call", far));
            Check.equal("c.Far", Definer.call(open, "call", far));
            Check.equal("a.Near", Definer.call(top, "call", near));
            Check.equal("b.Narrow", Definer.call(narrow, "call", near));
        }
    }

    public interface Labelled { default String label(long number, String text) { return "default"; } }
    public static class Inherits implements Labelled {}

    static String virtually(Inherits receiver, long number) { return receiver.label(number, "x"); }

    static void onlyAnInterfaceCallNeedsAPublicMethod() throws Throwable {
        Inherits hiding = (Inherits) instance(Inherits.class, c -> c.withMethodBody("label", MethodTypeDesc.of(CD_String, CD_long, CD_String), 0,
                code -> code.lload(1).invokestatic(CD_Long, "toString", MethodTypeDesc.of(CD_String, CD_long))
                        .aload(3).invokevirtual(CD_String, "concat", MethodTypeDesc.of(CD_String, CD_String)).areturn()));
        MethodType type = MethodType.methodType(String.class, long.class, String.class);
        MethodHandle ofClass = MethodHandles.lookup().findVirtual(Inherits.class, "label", type);
        MethodHandle ofInterface = MethodHandles.lookup().findVirtual(Labelled.class, "label", type);
        for (long number = 1L << 40; number < (1L << 40) + 200; number++) {
            Check.equal(number + "x", virtually(hiding, number));
            Check.thrown(IllegalAccessError.class, () -> ((Labelled) hiding).label(0, ""));
            Check.equal(number + "y", (String) ofClass.invokeExact(hiding, number, "y"));
            Check.thrown(IllegalAccessError.class, () -> ofInterface.invoke(hiding, 0L, ""));
        }
        Throwable reflected = Check.thrown(java.lang.reflect.InvocationTargetException.class,
                () -> Labelled.class.getMethod("label", long.class, String.class).invoke(hiding, 0L, ""));
        Check.equal(IllegalAccessError.class, reflected.getCause().getClass());
    }

    public static void main(String[] args) throws Throwable {
        oneSiteMeetsManyClasses();
        brokenHierarchiesFailAtTheCall();
        onlyWhatIsAccessibleIsOverridden();
        overridingIsTransitiveWhereAccessNarrows();
        onlyAnInterfaceCallNeedsAPublicMethod();
        Check.done();
    }
}
