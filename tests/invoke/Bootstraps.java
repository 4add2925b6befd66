// `invokedynamic` and dynamic constants: javac's uses of them, and the rules of linking (JVMS 5.4.3.6).
// also: -Xint
// jdk: 25 28
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.CodeBuilder;
import java.lang.constant.*;
import java.lang.invoke.*;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongSupplier;

public class Bootstraps {
    record Pair(int number, String text) {}

    static String describe(Object object) {
        return switch (object) {
            case Pair(int number, String text) when number > 0 -> text + number;
            case Thread.State state when state == Thread.State.NEW -> "new";
            case null -> "null";
            default -> "other";
        };
    }

    static void whatJavacEmits() {
        long wide = 1L << 40;
        char letter = 'é';
        LongSupplier capturing = () -> wide + letter;
        Function<Integer, int[]> allocating = int[]::new;
        Check.equal((1L << 40) + 0xE9, capturing.getAsLong());
        Check.equal(3, allocating.apply(3).length);
        Check.equal("1099511627776é0.5null", "" + wide + letter + 0.5f + null);
        Check.equal("Pair[number=1, text=a]", new Pair(1, "a").toString());
        Check.equal(new Pair(1, "a"), new Pair(1, "a"));
        Check.equal("a1 other new null",
                String.join(" ", describe(new Pair(1, "a")), describe(new Pair(0, "")), describe(Thread.State.NEW), describe(null)));
    }

    static int links;

    public static Object constant(MethodHandles.Lookup caller, String name, Class<?> type, Object... arguments) {
        links++;
        return switch (name) {
            case "fails" -> throw new IllegalStateException();
            case "nothing" -> null;
            case "first" -> arguments[0];
            default -> List.of(arguments).toString();
        };
    }

    public static CallSite site(MethodHandles.Lookup caller, String name, MethodType type, Object... arguments) {
        return new ConstantCallSite(MethodHandles.constant(Object.class, constant(caller, name, null, arguments)));
    }

    static final ClassDesc SELF = ClassDesc.of("Bootstraps");
    static final MethodTypeDesc TO_OBJECT = MethodTypeDesc.of(CD_Object);

    static DynamicConstantDesc<?> dynamic(String name, ClassDesc type, ConstantDesc... arguments) {
        var bootstrap = ofConstantBootstrap(SELF, "constant", CD_Object, CD_Object.arrayType());
        return DynamicConstantDesc.ofNamed(bootstrap, name, type, arguments);
    }

    static DynamicCallSiteDesc call(String name, ConstantDesc... arguments) {
        var bootstrap = ofCallsiteBootstrap(SELF, "site", CD_CallSite, CD_Object.arrayType());
        return DynamicCallSiteDesc.of(bootstrap, name, TO_OBJECT, arguments);
    }

    static Class<?> returning(Consumer<CodeBuilder> code) {
        links = 0;
        return new Definer().define("Subject",
                c -> c.withMethodBody("run", TO_OBJECT, ACC_PUBLIC | ACC_STATIC, code.andThen(CodeBuilder::areturn)));
    }

    static void gives(Object expected, int expectedLinks, Consumer<CodeBuilder> code) throws Throwable {
        Class<?> subject = returning(code);
        Check.equal(expected, Definer.call(subject, "run"));
        Check.equal(expected, Definer.call(subject, "run"));
        Check.equal(expectedLinks, links);
    }

    static void fails(Consumer<CodeBuilder> code) {
        Class<?> subject = returning(code);
        Check.thrown(BootstrapMethodError.class, () -> Definer.call(subject, "run"));
        Check.thrown(BootstrapMethodError.class, () -> Definer.call(subject, "run"));
        Check.equal(1, links);
    }

    public static void main(String[] args) throws Throwable {
        whatJavacEmits();
        ConstantDesc[] all = {1, 2L, 3f, 4d, "five", CD_List, MTD_void, BSM_NULL_CONSTANT, dynamic("first", CD_int, 9)};
        gives("[1, 2, 3.0, 4.0, five, interface java.util.List, ()void, MethodHandle(Lookup,String,Class)Object, 9]", 2,
                code -> code.invokedynamic(call("list", all)));
        gives("[]", 2, code -> code.invokedynamic(call("list")).invokedynamic(call("list")));
        gives(null, 1, code -> code.ldc(dynamic("nothing", CD_String)).ldc(dynamic("nothing", CD_String)));
        gives(7L, 1, code -> code.ldc(dynamic("first", CD_long, 7))
                .invokestatic(CD_Long, "valueOf", MethodTypeDesc.of(CD_Long, CD_long)));
        fails(code -> code.invokedynamic(call("fails")));
        fails(code -> code.ldc(dynamic("fails", CD_Object)));
        fails(code -> code.ldc(dynamic("first", CD_List, "no list")));
        Check.done();
    }
}
