// jdk: 25 28
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.*;
import java.lang.classfile.attribute.*;
import java.lang.classfile.instruction.*;
import java.lang.constant.*;
import java.lang.instrument.*;
import java.lang.invoke.*;
import java.lang.reflect.Method;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.function.*;

/** What a redefinition may change, and what callers, reflection and old frames see afterwards. */
public class Redefinition {
    public static void main(String[] args) throws Exception {
        // HotSpot's compiled code now and then runs an old version, so only its interpreter is a judge.
        Redefiner.run(Program.class, System.getProperty("test.vm") == null ? "-XX:CompileThreshold=200" : "-Xint");
        Check.done();
    }

    @java.lang.annotation.Retention(java.lang.annotation.RetentionPolicy.RUNTIME)
    @interface Label {
        String value();
    }

    static class Subject implements IntSupplier {
        @Override
        public int getAsInt() {
            return 1000;
        }

        static int direct() {
            return 1000;
        }

        static IntSupplier lambda() {
            return () -> 1000;
        }

        @Label("first")
        static Throwable waiting(Semaphore gate) {
            gate.acquireUninterruptibly();
            return new Throwable(Integer.toString(1000));
        }

        static StackWalker.StackFrame frame() {
            return StackWalker.getInstance().walk(frames -> frames.findFirst()).get();
        }

        static void loopUntil(int wanted) {
            while (direct() != wanted) {
                Thread.onSpinWait();
            }
        }
    }

    static class Broken {
        static final int QUOTIENT = 1 / Integer.parseInt("0");
    }

    /** Subject with this number for 1000, its lines shifted by it, its label naming it, and its members in a new order. */
    static byte[] edition(int number) {
        ClassFile format = ClassFile.of(ConstantPoolSharingOption.NEW_POOL);
        ClassModel model = format.parse(Definer.bytesOf(Subject.class));
        List<ClassElement> elements = new ArrayList<>(model.elementList());
        Collections.shuffle(elements, new Random(number));
        MethodTransform change = MethodTransform.transformingCode((code, element) -> {
            switch (element) {
                case ConstantInstruction constant when constant.constantValue().equals(1000) -> code.loadConstant(number);
                case LineNumber line -> code.lineNumber(line.line() + number);
                default -> code.with(element);
            }
        }).andThen((method, element) -> method.with(element instanceof RuntimeVisibleAnnotationsAttribute
                ? RuntimeVisibleAnnotationsAttribute.of(Annotation.of(Label.class.describeConstable().get(),
                        AnnotationElement.ofString("value", "edition " + number)))
                : element));
        return format.build(model.thisClass().asSymbol(), builder -> elements.forEach(element -> {
            if (element instanceof MethodModel method) {
                builder.transformMethod(method, change);
            } else {
                builder.with(element);
            }
        }));
    }

    public static class Program {
        static final MethodHandle DIRECT = handle();
        static final MethodTypeDesc TO_INT = MethodTypeDesc.of(CD_int);

        static MethodHandle handle() {
            try {
                return MethodHandles.lookup().findStatic(Subject.class, "direct", MethodType.methodType(int.class));
            } catch (ReflectiveOperationException e) {
                throw new AssertionError(e);
            }
        }

        public static void main(String[] args) throws Throwable {
            callers();
            oldFrames();
            races();
            nativeAndBack();
            refusals();
            Check.done();
        }

        static void become(int number) throws Exception {
            Redefiner.redefine(Subject.class, edition(number));
        }

        static int ask(IntSupplier supplier) {
            return supplier.getAsInt();
        }

        static void callers() throws Throwable {
            Method reflected = Subject.class.getDeclaredMethod("direct");
            IntSupplier instance = new Subject(), oldLambda = Subject.lambda();
            int[] another = {0};
            IntSupplier[] mixed = {instance, oldLambda, () -> another[0], Subject::direct};
            for (int number : new int[] {1000, 2000, 3000}) {
                if (number != 1000) {
                    become(number);
                }
                another[0] = number;
                for (int i = 0; i < 20_000; i++) {
                    int sum = Subject.direct() + instance.getAsInt() + ask(mixed[i % 4]) + Subject.lambda().getAsInt();
                    Check.equal(6 * number, sum + (int) DIRECT.invokeExact() + (int) reflected.invoke(null));
                }
            }
        }

        /** Makes the version that was the latest an old one, which only what refers to it keeps. */
        static void supersede(int number) throws Exception {
            become(number + 1);
            System.gc();
            become(number + 2);
            System.gc();
        }

        static Method waiting() throws Exception {
            return Subject.class.getDeclaredMethod("waiting", Semaphore.class);
        }

        static void oldFrames() throws Throwable {
            become(100);
            int line = Subject.waiting(new Semaphore(1)).getStackTrace()[0].getLineNumber() - 100;
            int number = 200;
            for (Thread.Builder builder : List.of(Thread.ofPlatform(), Thread.ofVirtual())) {
                become(number += 100);
                Semaphore gate = new Semaphore(0);
                FutureTask<Throwable> task = new FutureTask<>(() -> Subject.waiting(gate));
                Thread thread = builder.start(task);
                Task.until(() -> thread.getState() == Thread.State.WAITING);
                supersede(number);
                gate.release();
                Check.equal("" + number, task.get().getMessage());
                Check.equal(line + number, task.get().getStackTrace()[0].getLineNumber());
            }

            become(500);
            Throwable trace = Subject.waiting(new Semaphore(1));
            become(600);
            StackWalker.StackFrame frame = Subject.frame();
            become(700);
            Method before = waiting();
            supersede(700);
            Check.equal("waiting", trace.getStackTrace()[0].getMethodName());
            Check.equal("frame", frame.getMethodName());
            Check.equal("edition 700", before.getAnnotation(Label.class).value());
            Check.equal("edition 702", waiting().getAnnotation(Label.class).value());
            if (System.getProperty("java.vm.name").startsWith("Flatwhite")) {
                // HotSpot forgets the lines of a version that no frame runs.
                Check.equal(line + 500, trace.getStackTrace()[0].getLineNumber());
                Check.equal(Subject.frame().getLineNumber() - 102, frame.getLineNumber());
            }
        }

        /** Compilations, and a loop in an old version, go on while the class changes. */
        static void races() throws Throwable {
            Task loop = new Task(() -> Subject.loopUntil(5040));
            IntSupplier instance = new Subject();
            for (int number = 5001; number <= 5040; number++) {
                become(number);
                for (int i = 0; i < 50 * (number - 5000); i++) {
                    Check.equal(2 * number, ask(instance) + (int) DIRECT.invokeExact());
                }
                if (number % 8 == 0) {
                    System.gc();
                }
            }
            loop.finish();
        }

        static byte[] simple(String name, Consumer<ClassBuilder> more) {
            return Definer.build(name, builder -> more.accept(builder.withField("field", CD_int, 0)));
        }

        static Consumer<ClassBuilder> returning(int number) {
            return builder -> builder.withMethodBody("get", TO_INT, ACC_PUBLIC | ACC_STATIC, code -> code.loadConstant(number).ireturn());
        }

        static void nativeAndBack() throws Throwable {
            byte[] unbound = simple("Wrapped", builder -> builder.withMethod("get", TO_INT, ACC_PUBLIC | ACC_STATIC | ACC_NATIVE, method -> {}));
            Class<?> wrapped = new Definer().define(unbound);
            for (int number = 0; number < 2; number++) {
                Check.thrown(UnsatisfiedLinkError.class, () -> Definer.call(wrapped, "get"));
                Redefiner.redefine(wrapped, simple("Wrapped", returning(number)));
                Check.equal((Object) number, Definer.call(wrapped, "get"));
                Redefiner.redefine(wrapped, unbound);
                System.gc();
            }
        }

        static void refusals() throws Throwable {
            Class<?> plain = new Definer().define(simple("Plain", returning(1)));
            Class<?> other = new Definer().define(simple("Other", returning(1)));
            BiFunction<Class<? extends Throwable>, byte[], String> refusal = (error, file) -> {
                var batch = new ClassDefinition[] {new ClassDefinition(other, simple("Other", returning(2))), new ClassDefinition(plain, file)};
                return String.valueOf(Check.thrown(error, () -> Redefiner.tool.redefineClasses(batch)).getMessage());
            };
            BiConsumer<String, Consumer<ClassBuilder>> unsupported =
                    (part, content) -> Check.contains(part, refusal.apply(UnsupportedOperationException.class, simple("Plain", content)));
            Consumer<ClassBuilder> same = returning(2);
            unsupported.accept("superclass or interfaces", same.andThen(it -> it.withSuperclass(CD_Number)));
            unsupported.accept("superclass or interfaces", same.andThen(it -> it.withInterfaceSymbols(CD_List)));
            unsupported.accept("class modifiers", same.andThen(it -> it.withFlags(ACC_PUBLIC | ACC_SUPER | ACC_FINAL)));
            unsupported.accept("schema", same.andThen(it -> it.withField("more", CD_int, 0)));
            unsupported.accept("add a method", same.andThen(it -> it.withMethod("more", TO_INT, ACC_NATIVE, method -> {})));
            unsupported.accept("delete a method", it -> {});
            unsupported.accept("method modifiers", it -> it.withMethodBody("get", TO_INT, ACC_STATIC, code -> code.iconst_2().ireturn()));
            for (ClassElement attribute : List.<ClassElement>of(NestHostAttribute.of(CD_String), NestMembersAttribute.ofSymbols(CD_String),
                    RecordAttribute.of(RecordComponentInfo.of("field", CD_int)), PermittedSubclassesAttribute.ofSymbols(CD_String))) {
                unsupported.accept("NestHost", same.andThen(it -> it.with(attribute)));
            }
            refusal.apply(NoClassDefFoundError.class, simple("Misnamed", same));
            refusal.apply(NoClassDefFoundError.class, simple("Plain", same.andThen(it -> it.withSuperclass(ClassDesc.of("Missing")))));
            refusal.apply(ClassFormatError.class, Arrays.copyOf(simple("Plain", same), 40));
            refusal.apply(UnsupportedClassVersionError.class, simple("Plain", same.andThen(it -> it.withVersion(200, 0))));
            refusal.apply(VerifyError.class, simple("Plain", same.andThen(it -> it.withSuperclass(CD_String))));
            refusal.apply(VerifyError.class,
                    simple("Plain", it -> it.withMethodBody("get", TO_INT, ACC_PUBLIC | ACC_STATIC, code -> code.aconst_null().ireturn())));
            Check.equal((Object) 1, Definer.call(other, "get"));

            for (Class<?> fixed : List.of(int.class, int[].class, Subject.lambda().getClass())) {
                Check.thrown(UnmodifiableClassException.class, () -> Redefiner.tool.retransformClasses(fixed));
                Check.thrown(UnmodifiableClassException.class, () -> Redefiner.redefine(fixed, simple("Plain", same)));
            }
            Check.thrown(ExceptionInInitializerError.class, () -> Integer.toString(Broken.QUOTIENT));
            Check.contains("invalid class", Check.thrown(InternalError.class, () -> Redefiner.tool.retransformClasses(Broken.class)).getMessage());
            Check.thrown(InternalError.class, () -> Redefiner.redefine(Broken.class, Definer.bytesOf(Broken.class)));
        }
    }
}
