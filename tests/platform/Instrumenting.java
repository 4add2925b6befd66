// What agents see of classes, what reflection sees of their changes, and the entries of an agent's manifest.
// jdk: 25 28
import static java.lang.constant.ConstantDescs.*;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.lang.annotation.*;
import java.lang.classfile.*;
import java.lang.classfile.attribute.*;
import java.lang.constant.*;
import java.lang.instrument.*;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Method;
import java.nio.file.*;
import java.security.ProtectionDomain;
import java.util.*;
import java.util.function.BiFunction;
import java.util.jar.*;

public class Instrumenting {
    static final String NATIVES = """
        #include <jni.h>
        JNIEXPORT jint Java_Instrumenting_00024Natives_byName(JNIEnv *env, jclass class) { return 20; }
        static jint registered(JNIEnv *env, jclass class) { return 30; }
        JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *unused) {
            JNINativeMethod method = {"registered", "()I", registered};
            JNIEnv *env;
            (*vm)->GetEnv(vm, (void **) &env, JNI_VERSION_1_8);
            (*env)->RegisterNatives(env, (*env)->FindClass(env, "Instrumenting$Natives"), &method, 1);
            return JNI_VERSION_1_8;
        }
        """;

    static void jar(String name, String attributes, String resource) throws Exception {
        var manifest = new Manifest(new java.io.ByteArrayInputStream(("Manifest-Version: 1.0\n" + attributes).getBytes()));
        try (var jar = new JarOutputStream(Files.newOutputStream(Path.of(name)), manifest)) {
            jar.putNextEntry(new JarEntry(resource));
        }
    }

    public static void main(String[] args) throws Exception {
        CSource.library("natives", NATIVES);
        jar("boot.jar", "", "of-agent.txt");
        jar("option.jar", "", "of-option.txt");
        jar("agent.jar", """
            Premain-Class: Instrumenting$Program
            Boot-Class-Path: boot.jar
            Can-Redefine-Classes: true
            Can-Retransform-Classes: true
            Can-Set-Native-Method-Prefix: true
            """, "unused");
        for (String option : List.of("-Xint", "-Xbootclasspath/a:option.jar")) {
            String output = Child.output(0, Program.class, option, "-Xshare:off", "--enable-native-access=ALL-UNNAMED", "-javaagent:agent.jar");
            Check.that(output.matches("Checks passed: \\d+\n"), output);
        }
        Check.done();
    }

    @Inherited
    @Retention(RetentionPolicy.RUNTIME)
    @interface Tag {
        String value();
        Use[] uses() default {};
        double weight() default 0;
    }

    @Target(ElementType.TYPE_USE)
    @Retention(RetentionPolicy.RUNTIME)
    @interface Use {
        String value() default "old";
    }

    @Tag(value = "old", uses = @Use("old"), weight = -0.0)
    static class Subject {
        @Tag("old") List<@Use("old") String> field;

        @Tag("old")
        public @Use("old") String method(int plain, @Tag("old") int old) throws java.io.IOException {
            return "old";
        }

        static Subject make() {
            return new Heir();
        }
    }

    static class Heir extends Subject {}

    record Pair(@Tag("old") int left, String right) {}

    sealed interface Shape permits Round {}

    record Round() implements Shape {}

    static class Natives {
        static native int byName();
        static native int registered();
    }

    public static class Program {
        static Instrumentation tool;

        static ClassFileTransformer add(boolean canRetransform, BiFunction<String, byte[], byte[]> change) {
            var transformer = new ClassFileTransformer() {
                @Override
                public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] file) {
                    return change.apply(name, file);
                }
            };
            tool.addTransformer(transformer, canRetransform);
            return transformer;
        }

        public static void premain(String options, Instrumentation given) {
            tool = given;
            // From here on every class counts as changed, the JDK's too.
            add(false, (name, file) -> file);
        }

        static byte[] replace(byte[] file, String from, String to) {
            return new String(file, ISO_8859_1).replace("\0\3" + from, "\0\3" + to).getBytes(ISO_8859_1);
        }

        /** With another text for "old", and with the constants in other places. */
        static void renew(Class<?> type, String text) throws Exception {
            ClassFile files = ClassFile.of(ClassFile.ConstantPoolSharingOption.NEW_POOL);
            ClassModel model = files.parse(replace(Definer.bytesOf(type), "old", text));
            redefine(type, files.transformClass(model, ClassTransform.ACCEPT_ALL));
        }

        static void redefine(Class<?> type, byte[] file) throws Exception {
            tool.redefineClasses(new ClassDefinition(type, file));
        }

        static Set<String> annotationTexts() throws Exception {
            Method method = Heir.class.getMethod("method", int.class, int.class);
            var field = Subject.class.getDeclaredField("field");
            var argument = ((java.lang.reflect.AnnotatedParameterizedType) field.getAnnotatedType()).getAnnotatedActualTypeArguments()[0];
            Check.equal(-0.0, Subject.class.getAnnotation(Tag.class).weight());
            Check.equal(new Class<?>[] {java.io.IOException.class}, method.getExceptionTypes());
            Check.equal(Instrumenting.class, Subject.class.getDeclaringClass());
            Check.equal("old", Pair.class.getRecordComponents()[0].getAnnotation(Tag.class).value());
            return new HashSet<>(List.of(
                    Subject.class.getAnnotation(Tag.class).uses()[0].value(),
                    Heir.class.getAnnotation(Tag.class).value(),
                    method.getAnnotation(Tag.class).value(),
                    method.getParameters()[1].getAnnotation(Tag.class).value(),
                    method.getAnnotatedReturnType().getAnnotation(Use.class).value(),
                    field.getAnnotation(Tag.class).value(),
                    argument.getAnnotation(Use.class).value(),
                    Pair.class.getMethod("left").getAnnotation(Tag.class).value(),
                    (String) Use.class.getMethod("value").getDefaultValue()));
        }

        static void reflectionShowsTheLatestVersion() throws Exception {
            String before = "old";
            for (String text : List.of("new", "3rd")) {
                Check.equal(Set.of(before), annotationTexts());
                Method held = Subject.class.getDeclaredMethod("method", int.class, int.class);
                for (Class<?> type : List.of(Subject.class, Pair.class, Use.class)) renew(type, text);
                Check.equal(Set.of(text), annotationTexts());
                Check.equal(before, ((Tag) held.getParameterAnnotations()[1][0]).value());
                Check.equal(text, held.invoke(Subject.make(), 1, 2));
                before = text;
            }
        }

        static void aRefusedVersionLeavesNoTrace() throws Exception {
            Map<Class<?>, Class<?>> fixed = Map.of(Subject.class, NestHostAttribute.class, Instrumenting.class, NestMembersAttribute.class,
                    Pair.class, RecordAttribute.class, Shape.class, PermittedSubclassesAttribute.class);
            fixed.forEach((type, attribute) -> {
                byte[] file = ClassFile.of().transformClass(ClassFile.of().parse(Definer.bytesOf(type)), ClassTransform.dropping(attribute::isInstance));
                Check.thrown(UnsupportedOperationException.class, () -> redefine(type, file));
            });
            tool.retransformClasses(Subject.class, Pair.class);
            Check.equal("3rd", Subject.make().method(1, 2));
        }

        static byte[] answering(int version, java.util.function.Consumer<CodeBuilder> answer) {
            return Definer.build("Made", type -> type.withVersion(version, 0).withMethodBody("answer", MethodTypeDesc.of(CD_Object),
                    ClassFile.ACC_PUBLIC | ClassFile.ACC_STATIC, answer.andThen(CodeBuilder::areturn)));
        }

        /** The loader does not say the name of these classes, and the older is verified by inference. */
        static void namelessAndOldClassesChange() throws Throwable {
            for (int version : new int[] {ClassFile.JAVA_5_VERSION, ClassFile.JAVA_8_VERSION}) {
                byte[] file = answering(version, code -> code.ldc("one"));
                var transformer = add(true, (name, given) -> Arrays.equals(given, file) ? replace(given, "one", "two") : null);
                Class<?> made = new Definer().define(file);
                Check.equal("two", Definer.call(made, "answer"));
                tool.removeTransformer(transformer);
                tool.retransformClasses(made);
                Check.equal("one", Definer.call(made, "answer"));
                Check.thrown(VerifyError.class, () -> redefine(made, answering(version, CodeBuilder::iconst_1)));
                redefine(made, answering(version, code -> code.ldc("longer").checkcast(CD_String)));
                Check.equal("longer", Definer.call(made, "answer"));
            }
        }

        static void allKindsOfClassAreListed() throws Exception {
            Class<?> hidden = MethodHandles.lookup().defineHiddenClass(Definer.build("Unseen", type -> {}), true).lookupClass();
            Runnable lambda = () -> {};
            var kinds = List.of(Subject.class, Subject[][].class, int[].class, hidden, hidden.arrayType(), lambda.getClass());
            var all = Arrays.asList(tool.getAllLoadedClasses());
            for (Class<?> kind : kinds) {
                Check.equal(1, Collections.frequency(all, kind));
                Check.equal(kind == Subject.class, tool.isModifiableClass(kind));
            }
            var initiated = Arrays.asList(tool.getInitiatedClasses(Program.class.getClassLoader()));
            Check.that(initiated.containsAll(kinds.subList(0, 3)) && !initiated.contains(hidden), "initiated classes");
            Check.that(!all.contains(int.class), "no primitive type");
        }

        /** Renames each native method, and gives its name to one that adds 1 to its result. */
        static byte[] wrapNatives(byte[] file) {
            ClassModel model = ClassFile.of().parse(file);
            return ClassFile.of().transformClass(model, (type, element) -> {
                if (element instanceof MethodModel method && (method.flags().flagsMask() & ClassFile.ACC_NATIVE) != 0) {
                    String name = method.methodName().stringValue();
                    type.withMethod("wrapped_".concat(name), method.methodTypeSymbol(), method.flags().flagsMask(), unused -> {});
                    type.withMethodBody(name, method.methodTypeSymbol(), ClassFile.ACC_STATIC, code -> code
                            .invokestatic(model.thisClass().asSymbol(), "wrapped_".concat(name), method.methodTypeSymbol())
                            .iconst_1().iadd().ireturn());
                } else {
                    type.with(element);
                }
            });
        }

        static class Failure extends RuntimeException {}

        /** The VM knows the frames that make an exception, or walk a stack, by their classes. */
        static void newCodeBelongsToItsClass() throws Exception {
            var walker = StackWalker.getInstance();
            tool.retransformClasses(Failure.class, Throwable.class, NullPointerException.class, StackWalker.class,
                    Class.forName("java.lang.StackStreamFactory$AbstractStackWalker"));
            Check.equal("newCodeBelongsToItsClass", new Failure().getStackTrace()[0].getMethodName());
            Check.equal("newCodeBelongsToItsClass", walker.walk(frames -> frames.findFirst()).get().getMethodName());
            Check.contains("field", Check.thrown(NullPointerException.class, () -> new Subject().field.size()).getMessage());
        }

        static void nativeMethodsAreWrapped() {
            tool.setNativeMethodPrefix(add(false, (name, file) -> "Instrumenting$Natives".equals(name) ? wrapNatives(file) : null), "wrapped_");
            System.load(Path.of("libnatives.so").toAbsolutePath().toString());
            Check.equal(21, Natives.byName());
            Check.equal(31, Natives.registered());
        }

        public static void main(String[] args) throws Throwable {
            Check.equal("2000-03-01", java.time.LocalDate.of(2000, 2, 28).plusDays(2).toString());
            Check.that(Object.class.getModule().canRead(Program.class.getModule()), "a changed module reads the agent's");
            Check.that(ClassLoader.getPlatformClassLoader().getResource("of-agent.txt") != null, "a resource of Boot-Class-Path");
            // The code of each of these uses a subclass as the class itself.
            tool.retransformClasses(Subject.class, java.io.InputStream.class, java.nio.ByteBuffer.class, java.nio.charset.Charset.class);
            reflectionShowsTheLatestVersion();
            aRefusedVersionLeavesNoTrace();
            namelessAndOldClassesChange();
            allKindsOfClassAreListed();
            newCodeBelongsToItsClass();
            nativeMethodsAreWrapped();
            Check.done();
        }
    }
}
