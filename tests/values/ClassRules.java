// Early loading is only a hint, old class files meet values, and strict statics are checked by every route.
// flags: --enable-preview
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.ClassBuilder;
import java.lang.classfile.attribute.ConstantValueAttribute;
import java.lang.classfile.attribute.LoadableDescriptorsAttribute;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandles;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;

public class ClassRules {
    static final AtomicInteger FINALIZED_VALUES = new AtomicInteger(), FINALIZED_OTHERS = new AtomicInteger();
    static boolean isLazyInitialized;
    static Class<?> initializing;
    public static Check.Action duringInitialization;

    value record Lazy(int n) {
        static {
            isLazyInitialized = true;
        }
    }

    static class Holder {
        Lazy lazy;

        static Lazy pass(Lazy lazy) { return lazy; }
    }

    value record Ping(Pong pong) {}

    value record Pong(Ping ping) {}

    abstract static value class Mortal {
        @SuppressWarnings("removal")
        protected void finalize() { (getClass().isValue() ? FINALIZED_VALUES : FINALIZED_OTHERS).incrementAndGet(); }
    }

    static value class MortalValue extends Mortal {}

    static class MortalIdentity extends Mortal {
        @SuppressWarnings("removal")
        protected void finalize() { super.finalize(); }
    }

    static ClassBuilder preview(ClassBuilder builder) { return builder.withVersion(latestMajorVersion(), PREVIEW_MINOR_VERSION); }

    static void earlyLoadingIsAHint() throws Throwable {
        Check.that(Holder.pass(new Holder().lazy) == (new Lazy[1])[0] && !isLazyInitialized, "nulls initialize nothing");
        Check.that(new Ping(new Pong(new Ping(null))) == new Ping(new Pong(new Ping(null))), "classes may list each other");
        Class<?> listing = new Definer().define("Listing", c -> preview(c)
                .with(LoadableDescriptorsAttribute.of(c.constantPool().utf8Entry("LAbsent;"),
                        c.constantPool().utf8Entry("Ljava/lang/String;"), c.constantPool().utf8Entry("LListing;")))
                .withField("absent", ClassDesc.of("Absent"), 0)
                .withMethodBody("one", MethodTypeDesc.of(CD_int), ACC_PUBLIC | ACC_STATIC, code -> code.iconst_1().ireturn()));
        Check.equal(1, Definer.call(listing, "one"));
    }

    static void oldClassFilesMeetValues() throws Throwable {
        Class<?> old = new Definer().define("Old", c -> c.withVersion(JAVA_5_VERSION, 0).withFlags(ACC_PUBLIC)
                .withSuperclass(ClassDesc.of("java.lang.Number"))
                .withMethodBody("same", MethodTypeDesc.of(CD_boolean, CD_Object, CD_Object), ACC_PUBLIC | ACC_STATIC, code -> {
                    var differs = code.newLabel();
                    code.aload(0).aload(1).if_acmpne(differs).iconst_1().ireturn().labelBinding(differs).iconst_0().ireturn();
                })
                .withField("ignored", CD_int, ACC_STATIC | ACC_STRICT_INIT));
        Check.that(!old.isValue() && (old.getModifiers() & ACC_IDENTITY) != 0, "an old class has identity without the flag");
        Check.equal(true, Definer.call(old, "same", new Ping(null), new Ping(null)));
        Check.equal(false, Definer.call(old, "same", new Ping(null), new Pong(null)));
    }

    static void valuesAreNeverFinalized() {
        Object[] garbage = new Object[20];
        Arrays.setAll(garbage, i -> i < 10 ? new MortalValue() : new MortalIdentity());
        Arrays.fill(garbage, null);
        Task.until(() -> {
            System.gc();
            return FINALIZED_OTHERS.get() == 10;
        });
        Check.equal(0, FINALIZED_VALUES.get());
    }

    /** Initializes a class with one strict static field, and runs the action as its initializer. */
    static void initialize(boolean isConstant, Check.Action action) throws Exception {
        Definer loader = new Definer();
        ClassDesc type = ClassDesc.of("Check$Action");
        initializing = loader.define("Subject", c -> preview(c)
                .withField("field", CD_int, f -> {
                    f.withFlags(ACC_PUBLIC | ACC_STATIC | ACC_STRICT_INIT);
                    if (isConstant) {
                        f.with(ConstantValueAttribute.of(7));
                    }
                })
                .withMethodBody(CLASS_INIT_NAME, MTD_void, ACC_STATIC, code -> code
                        .getstatic(ClassDesc.of("ClassRules"), "duringInitialization", type)
                        .invokeinterface(type, "run", MTD_void).return_()));
        duringInitialization = action;
        Class.forName("Subject", true, loader);
    }

    static void strictStaticsByEveryRoute() throws Exception {
        var lookup = MethodHandles.lookup();
        Check.Action[] reads = {
            () -> initializing.getField("field").getInt(null),
            () -> lookup.findStaticGetter(initializing, "field", int.class).invoke(),
        };
        Check.Action[] writes = {
            () -> initializing.getField("field").setInt(null, 1),
            () -> lookup.findStaticSetter(initializing, "field", int.class).invoke(1),
        };
        for (int route = 0; route < reads.length; route++) {
            Check.Action read = reads[route], write = writes[route];
            initialize(true, read);
            initialize(false, () -> {
                Check.thrown(IllegalStateException.class, read);
                write.run();
                read.run();
            });
        }
    }

    public static void main(String[] args) throws Throwable {
        earlyLoadingIsAHint();
        oldClassFilesMeetValues();
        valuesAreNeverFinalized();
        strictStaticsByEveryRoute();
        Check.contains("UnsupportedClassVersionError", Child.output(1, ClassRules.class));
        Check.done();
    }
}
