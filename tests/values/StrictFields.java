// Strict fields are written before they can be read, and value classes keep to their kind (JEP 539, JEP 401).
// flags: --enable-preview
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.ClassBuilder;
import java.lang.classfile.CodeBuilder;
import java.lang.constant.ClassDesc;
import java.util.function.Consumer;

public class StrictFields {
    static final ClassDesc SUBJECT = ClassDesc.of("Subject");
    static final Consumer<CodeBuilder> READ = code -> code.getstatic(SUBJECT, "field", CD_int).pop();
    static final Consumer<CodeBuilder> WRITE = code -> code.iconst_1().putstatic(SUBJECT, "field", CD_int);
    static final Consumer<CodeBuilder> SET = code -> code.aload(0).iconst_1().putfield(SUBJECT, "field", CD_int);
    static final Consumer<CodeBuilder> SUPER = code -> code.aload(0).invokespecial(CD_Object, INIT_NAME, MTD_void);

    static Class<?> initialized(Consumer<ClassBuilder> content) throws Exception {
        Definer loader = new Definer();
        loader.define("Subject", c -> content.accept(c.withVersion(latestMajorVersion(), PREVIEW_MINOR_VERSION)));
        return Class.forName("Subject", true, loader);
    }

    static int staticAfter(int flags, Consumer<CodeBuilder> initializer) throws Exception {
        return initialized(c -> c.withField("field", CD_int, ACC_PUBLIC | ACC_STATIC | ACC_STRICT_INIT | flags)
                .withMethodBody(CLASS_INIT_NAME, MTD_void, ACC_STATIC, initializer.andThen(CodeBuilder::return_)))
                .getField("field").getInt(null);
    }

    static void refusesStatic(int flags, Consumer<CodeBuilder> initializer) {
        Throwable error = Check.thrown(ExceptionInInitializerError.class, () -> staticAfter(flags, initializer));
        Check.equal(IllegalStateException.class, error.getCause().getClass());
    }

    static Class<?> valueClass(Consumer<CodeBuilder> constructor) throws Exception {
        return initialized(c -> c.withFlags(ACC_PUBLIC | ACC_FINAL).withField("field", CD_int, ACC_FINAL | ACC_STRICT_INIT)
                .withMethodBody(INIT_NAME, MTD_void, ACC_PUBLIC, constructor.andThen(CodeBuilder::return_)));
    }

    /** javac describes the unset fields at each of these branches. */
    static value class Range {
        int low, high;

        Range(int a, int b) {
            low = a < b ? a : b;
            if (a < b) {
                high = b;
            } else {
                high = a;
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Check.equal(1, staticAfter(ACC_FINAL, WRITE.andThen(WRITE).andThen(READ)));
        Check.equal(1, staticAfter(0, WRITE.andThen(READ).andThen(WRITE)));
        refusesStatic(0, code -> {});
        refusesStatic(0, READ.andThen(WRITE));
        refusesStatic(ACC_FINAL, WRITE.andThen(READ).andThen(WRITE));

        Check.that(new Range(2, 1) == new Range(1, 2), "both paths set both fields");
        Check.that(valueClass(SET.andThen(SUPER)).isValue(), "a class without ACC_IDENTITY is a value class");
        Check.thrown(VerifyError.class, () -> valueClass(SUPER));
        Check.thrown(VerifyError.class, () -> valueClass(SET.andThen(SUPER).andThen(SET)));
        Check.thrown(ClassFormatError.class, () -> initialized(c -> c.withFlags(ACC_FINAL).withField("loose", CD_int, 0)));
        Check.thrown(IncompatibleClassChangeError.class,
                () -> initialized(c -> c.withFlags(ACC_FINAL).withSuperclass(CD_Throwable)));
        Check.done();
    }
}
