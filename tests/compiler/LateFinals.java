// Before Java 9, any method of a class may write its static final fields, so compiled code must not fold those.
// flags: -Xbatch -XX:CompileThreshold=40
// hotspot: no
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;

public class LateFinals {
    public static void main(String[] args) throws Throwable {
        ClassDesc old = ClassDesc.of("Old");
        int flags = ACC_PUBLIC | ACC_STATIC;
        Class<?> subject = new Definer().define("Old", builder -> builder.withVersion(JAVA_8_VERSION, 0)
                .withField("fixed", CD_int, flags | ACC_FINAL)
                .withField("changing", CD_int, flags | ACC_FINAL)
                .withMethodBody(CLASS_INIT_NAME, MTD_void, ACC_STATIC, code -> code
                        .iconst_1().putstatic(old, "fixed", CD_int).iconst_1().putstatic(old, "changing", CD_int).return_())
                .withMethodBody("set", MethodTypeDesc.of(CD_void, CD_int), flags, code -> code
                        .iload(0).putstatic(old, "changing", CD_int).return_())
                .withMethodBody("sum", MethodTypeDesc.of(CD_int), flags, code -> code
                        .getstatic(old, "fixed", CD_int).getstatic(old, "changing", CD_int).iadd().ireturn()));
        for (int value = 1; value < 2000; value++) {
            Definer.call(subject, "set", value);
            Check.equal(value + 1, Definer.call(subject, "sum"));
        }
        Check.done();
    }
}
