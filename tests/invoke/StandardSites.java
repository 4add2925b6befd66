// Random sites of lambdas and string concatenation behave as if their bootstrap methods had run, whether or not the VM runs them.
// jdk: 25 28
// also: -Xint
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.ClassFile;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.TypeKind;
import java.lang.constant.*;
import java.lang.constant.DirectMethodHandleDesc.Kind;
import java.lang.invoke.*;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.*;
import java.util.function.Consumer;
import java.util.stream.Stream;

public class StandardSites {
    static final Random random = new Random(1);
    static final List<Class<?>> TYPES = List.of(boolean.class, byte.class, char.class, short.class, int.class, long.class,
            float.class, double.class, Object.class, String.class, CharSequence.class, Number.class, Integer.class, Long.class,
            Character.class, Boolean.class, Comparable.class, int[].class, Object[].class);
    static final List<Object> VALUES = List.of(true, (byte) -3, 'x', '\u20ac', (short) 300, -70000, 1L << 40, 1.5f, -2.25, "", "\u00e9t\u00e9",
            "\u4e2d", new int[1], new String[1]);
    static final ClassDesc CALLER = ClassDesc.of("Caller"), FUNCTION = ClassDesc.of("Function"), TARGET = ClassDesc.of("Target");

    /** No VM knows these, so it must call them. */
    public static CallSite metafactory(MethodHandles.Lookup caller, String name, MethodType factory, MethodType erased,
            MethodHandle implementation, MethodType instantiated) throws Exception {
        return LambdaMetafactory.metafactory(caller, name, factory, erased, implementation, instantiated);
    }

    public static CallSite altMetafactory(MethodHandles.Lookup caller, String name, MethodType factory, Object... arguments)
            throws Exception {
        return LambdaMetafactory.altMetafactory(caller, name, factory, arguments);
    }

    public static CallSite makeConcatWithConstants(MethodHandles.Lookup caller, String name, MethodType type, String recipe,
            Object... constants) throws Exception {
        return StringConcatFactory.makeConcatWithConstants(caller, name, type, recipe, constants);
    }

    static class Loader extends ClassLoader {
        final Map<String, byte[]> files = new HashMap<>();
        final List<String> requests = new ArrayList<>();

        @Override
        protected Class<?> findClass(String name) throws ClassNotFoundException {
            requests.add(name);
            byte[] bytes = Optional.ofNullable(files.get(name)).orElseThrow(() -> new ClassNotFoundException(name));
            return defineClass(name, bytes, 0, bytes.length);
        }
    }

    static <T> T any(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    static ClassDesc describe(Class<?> type) {
        return type.describeConstable().get();
    }

    /** Mostly a type to or from which this one converts. */
    static Class<?> near(Class<?> type) {
        MethodType holder = MethodType.methodType(type);
        return switch (random.nextInt(24)) {
            case 0 -> any(TYPES);
            case 1, 2 -> type == void.class ? type : holder.wrap().returnType();
            case 3, 4 -> holder.unwrap().returnType();
            default -> type;
        };
    }

    static Class<?> erase(Class<?> type) {
        return type.isPrimitive() || random.nextBoolean() ? near(type) : Object.class;
    }

    static Object valueFor(Class<?> type, Random source) {
        List<Object> fitting = new ArrayList<>(VALUES);
        fitting.removeIf(value -> !MethodType.methodType(type).wrap().returnType().isInstance(value));
        if (!type.isPrimitive()) {
            fitting.add(null);
        }
        return fitting.get(source.nextInt(fitting.size()));
    }

    static void loadParameters(CodeBuilder code, MethodTypeDesc type) {
        for (int index = 0; index < type.parameterCount(); index++) {
            code.loadLocal(TypeKind.from(type.parameterType(index)), code.parameterSlot(index));
        }
    }

    static DirectMethodHandleDesc bootstrap(Class<?> holder, String name) {
        Method method = Stream.of(holder.getMethods()).filter(it -> it.getName().equals(name)).findFirst().get();
        MethodType type = MethodType.methodType(CallSite.class, method.getParameterTypes());
        return MethodHandleDesc.ofMethod(Kind.STATIC, describe(holder), name, type.describeConstable().get());
    }

    static byte[] caller(DynamicCallSiteDesc site, Consumer<java.lang.classfile.ClassBuilder> more) {
        return ClassFile.of().build(CALLER, type -> more.accept(type.withFlags(Modifier.PUBLIC)
                .withMethodBody("link", site.invocationType(), Modifier.PUBLIC | Modifier.STATIC, code -> {
                    loadParameters(code, site.invocationType());
                    code.invokedynamic(site).areturn();
                })));
    }

    static String failure(Throwable thrown) {
        return thrown == null ? "" : thrown.getClass().getName() + " " + failure(thrown.getCause());
    }

    static String show(Object value) {
        boolean hasText = value == null || VALUES.stream().anyMatch(it -> it.getClass() == value.getClass());
        return (value == null ? "" : value.getClass().getName()) + " " + (hasText ? Arrays.deepToString(new Object[] {value}) : "");
    }

    public static final List<Object> received = new ArrayList<>();

    public static void receive(Object value) {
        received.add(show(value));
    }

    public static Object resultFor(String descriptor) {
        return valueFor(MethodType.fromMethodDescriptorString("()" + descriptor, null).returnType(), new Random(received.hashCode()));
    }

    /** Notes its arguments, and returns some value. */
    static void implementation(CodeBuilder code, MethodType type, boolean isConstructor) {
        ClassDesc test = describe(StandardSites.class);
        if (isConstructor) {
            code.aload(0).invokespecial(CD_Object, INIT_NAME, MTD_void);
        }
        for (int index = 0; index < type.parameterCount(); index++) {
            Class<?> parameter = type.parameterType(index);
            code.loadLocal(TypeKind.from(parameter), code.parameterSlot(index));
            if (parameter.isPrimitive()) {
                ClassDesc wrapper = describe(type.wrap().parameterType(index));
                code.invokestatic(wrapper, "valueOf", MethodTypeDesc.of(wrapper, describe(parameter)));
            }
            code.invokestatic(test, "receive", MethodTypeDesc.of(CD_void, CD_Object));
        }
        Class<?> result = type.returnType();
        if (result != void.class) {
            ClassDesc wrapper = describe(type.wrap().returnType());
            code.ldc(result.descriptorString()).invokestatic(test, "resultFor", MethodTypeDesc.of(CD_Object, CD_String)).checkcast(wrapper);
            if (result.isPrimitive()) {
                code.invokevirtual(wrapper, result.getName() + "Value", MethodTypeDesc.of(describe(result)));
            }
        }
        code.return_(TypeKind.from(result));
    }

    static Object[] argumentsFor(Method method, Class<?> holder, Random source) throws Exception {
        Object[] arguments = new Object[method.getParameterCount()];
        for (int index = 0; index < arguments.length; index++) {
            Class<?> type = method.getParameterTypes()[index];
            boolean isHolder = type == holder || type == Object.class && index == 0 && source.nextBoolean();
            arguments[index] = isHolder && holder != null ? holder.getConstructor(Void.class).newInstance((Object) null) : valueFor(type, source);
        }
        return arguments;
    }

    static Method named(Class<?> holder, String name) {
        return Stream.of(holder.getDeclaredMethods()).filter(it -> it.getName().equals(name)).findFirst().get();
    }

    static void observeSerialized(Object lambda) throws Exception {
        for (Method method : lambda.getClass().getDeclaredMethods()) {
            method.setAccessible(true);
            if (method.getName().equals("writeReplace") && method.invoke(lambda) instanceof SerializedLambda form) {
                received.add(form.toString());
                for (int index = 0; index < form.getCapturedArgCount(); index++) {
                    receive(form.getCapturedArg(index));
                }
            }
        }
    }

    /** All that can be seen of a lambda. */
    static List<Object> observe(Loader loader, String holderName, long seed) throws Exception {
        Random source = new Random(seed);
        received.clear();
        Class<?> caller = loader.loadClass("Caller"), holder = loader.loadClass(holderName);
        Method link = named(caller, "link");
        try {
            Object[] captured = argumentsFor(link, holder, source);
            Object lambda = link.invoke(null, captured);
            Class<?> type = lambda.getClass();
            received.add(List.of(type.getName().replaceAll("/.*", ""), type.getModifiers(), type.isHidden(), type.getNestHost() == caller,
                    type.getProtectionDomain() == caller.getProtectionDomain(), lambda == link.invoke(null, captured)));
            for (Member[] members : List.<Member[]>of(type.getDeclaredFields(), type.getDeclaredMethods(), type.getDeclaredConstructors())) {
                received.add(Stream.of(members).map(it -> it.getModifiers() + it.toString().replaceAll("/0x\\p{XDigit}+", "")).sorted().toList());
            }
            received.add(Arrays.toString(type.getInterfaces()));
            if (lambda instanceof java.io.Serializable) {
                observeSerialized(lambda);
            }
            Method apply = named(link.getReturnType(), "apply");
            for (int call = 0; call < 4; call++) {
                try {
                    receive(apply.invoke(lambda, argumentsFor(apply, holder, source)));
                } catch (InvocationTargetException | IllegalArgumentException thrown) {
                    // Reflection takes a failed cast in a hidden frame for its own.
                    received.add(failure(thrown));
                }
            }
        } catch (InvocationTargetException thrown) {
            received.add(failure(thrown.getCause()));
        }
        return List.of(List.copyOf(received), loader.requests);
    }

    static List<ConstantDesc> extras(MethodTypeDesc bridge) {
        int flags = random.nextInt(8);
        List<ConstantDesc> extras = new ArrayList<>(List.of(flags));
        if ((flags & LambdaMetafactory.FLAG_MARKERS) != 0) {
            List<ClassDesc> markers = List.of(describe(Cloneable.class), FUNCTION, describe(java.io.Serializable.class), TARGET);
            extras.addAll(any(List.of(List.<ConstantDesc>of(0), List.of(1, any(markers)), List.of(2, markers.get(0), any(markers)))));
        }
        if ((flags & LambdaMetafactory.FLAG_BRIDGES) != 0) {
            extras.addAll(any(List.of(List.<ConstantDesc>of(0), List.of(1, bridge), List.of(1, bridge.changeReturnType(CD_Object)))));
        }
        if (random.nextInt(20) == 0) {
            extras.set(random.nextInt(extras.size()), any(List.of(-1, 3, "text")));
        }
        return extras;
    }

    /** Says whether the site links. */
    static boolean compareLambda() throws Exception {
        Kind kind = any(List.of(Kind.STATIC, Kind.STATIC, Kind.VIRTUAL, Kind.VIRTUAL, Kind.SPECIAL, Kind.CONSTRUCTOR));
        boolean isConstructor = kind == Kind.CONSTRUCTOR, isStatic = kind == Kind.STATIC ^ random.nextInt(30) == 0 && !isConstructor;
        ClassDesc holder = random.nextInt(3) > 0 ? CALLER : TARGET;
        int access = any(List.of(Modifier.PUBLIC, Modifier.PUBLIC, 0, Modifier.PRIVATE, Modifier.PROTECTED));
        Class<?> result = isConstructor || random.nextInt(6) == 0 ? void.class : any(TYPES);
        MethodType called = MethodType.methodType(result, Stream.<Class<?>>generate(() -> any(TYPES)).limit(random.nextInt(4)).toList());
        MethodTypeDesc calledDesc = called.describeConstable().get();

        List<ClassDesc> captured = new ArrayList<>(), erased = new ArrayList<>(), instantiated = new ArrayList<>();
        boolean isCapturing = random.nextBoolean();
        if (kind == Kind.VIRTUAL || kind == Kind.SPECIAL) {
            (isCapturing ? captured : instantiated).add(random.nextInt(20) == 0 ? CD_Object : holder);
            erased.addAll(isCapturing ? List.of() : List.of(random.nextBoolean() ? CD_Object : holder));
        }
        for (Class<?> parameter : called.parameterList()) {
            Class<?> passed = near(parameter);
            isCapturing &= random.nextBoolean();
            (isCapturing ? captured : instantiated).add(describe(passed));
            erased.addAll(isCapturing ? List.of() : List.of(describe(erase(passed))));
        }
        if (random.nextInt(40) == 0) {
            any(List.of(captured, erased, instantiated)).add(CD_int);
        }
        Class<?> passedResult = random.nextInt(8) == 0 ? void.class : near(isConstructor ? Object.class : result);
        MethodTypeDesc erasedDesc = MethodTypeDesc.of(describe(erase(passedResult)), erased);
        ClassDesc instantiatedResult = random.nextInt(40) == 0 ? ClassDesc.of("Absent") : describe(passedResult);
        String name = isConstructor ? INIT_NAME : "run";
        MethodTypeDesc instantiatedDesc = MethodTypeDesc.of(instantiatedResult, instantiated);
        boolean hasExtras = random.nextInt(3) == 0;
        ConstantDesc[] arguments = Stream.concat(
                Stream.of(erasedDesc, MethodHandleDesc.ofMethod(kind, holder, name, calledDesc), instantiatedDesc),
                hasExtras ^ random.nextInt(50) == 0 ? extras(instantiatedDesc).stream() : Stream.empty()).toArray(ConstantDesc[]::new);

        Consumer<java.lang.classfile.ClassBuilder> members = type -> type
                .withMethodBody(name, calledDesc, access | (isStatic ? Modifier.STATIC : 0), code -> implementation(code, called, isConstructor))
                .withMethodBody(INIT_NAME, MethodTypeDesc.of(CD_void, CD_Void), Modifier.PUBLIC,
                        code -> code.aload(0).invokespecial(CD_Object, INIT_NAME, MTD_void).return_());
        boolean isSerializable = random.nextInt(20) == 0, isSealed = random.nextInt(40) == 0;
        byte[] function = ClassFile.of().build(FUNCTION, type -> {
            type.withFlags(Modifier.PUBLIC | Modifier.INTERFACE | Modifier.ABSTRACT)
                    .withInterfaceSymbols(isSerializable ? List.of(describe(java.io.Serializable.class)) : List.of())
                    .withMethod("apply", erasedDesc, Modifier.PUBLIC | Modifier.ABSTRACT, method -> {});
            if (isSealed) {
                type.with(java.lang.classfile.attribute.PermittedSubclassesAttribute.ofSymbols(TARGET));
            }
        });
        long seed = random.nextLong();
        List<List<Object>> outcomes = new ArrayList<>();
        for (Class<?> factory : List.of(StandardSites.class, LambdaMetafactory.class)) {
            var site = DynamicCallSiteDesc.of(bootstrap(factory, hasExtras ? "altMetafactory" : "metafactory"), "apply",
                    MethodTypeDesc.of(FUNCTION, captured), arguments);
            Loader loader = new Loader();
            loader.files.put("Function", function);
            loader.files.put("Target", ClassFile.of().build(TARGET, type -> members.accept(type.withFlags(Modifier.PUBLIC))));
            loader.files.put("Caller", caller(site, holder == CALLER ? members : type -> {}));
            outcomes.add(observe(loader, holder.displayName(), seed));
        }
        Check.that(outcomes.get(0).equals(outcomes.get(1)), captured + " " + Arrays.toString(arguments) + " " + outcomes);
        return ((List<?>) outcomes.get(0).get(0)).size() > 1;
    }

    static void compareConcatenation() throws Exception {
        int count = random.nextInt(10) == 0 ? random.nextInt(20) : random.nextInt(4);
        List<ClassDesc> parameters = Stream.generate(() -> describe(any(TYPES))).limit(count).toList();
        List<String> texts = List.of("", "", "", "a", "\0", "\u00e9 ", "\u20ac\ud83d\ude00");
        String recipe = String.join("\1", Stream.generate(() -> any(texts)).limit(count + 1).toList())
                + (random.nextInt(30) == 0 ? any(List.of("\1", "\2")) : "");
        ConstantDesc[] arguments = random.nextInt(30) == 0 ? new ConstantDesc[] {recipe + "\2", "\1"} : new ConstantDesc[] {recipe};
        MethodTypeDesc type = MethodTypeDesc.of(random.nextInt(30) == 0 ? any(List.of(CD_Object, CD_Integer)) : CD_String, parameters);
        long seed = random.nextLong();
        List<List<Object>> outcomes = new ArrayList<>();
        for (Class<?> factory : List.of(StandardSites.class, StringConcatFactory.class)) {
            Loader loader = new Loader();
            var site = DynamicCallSiteDesc.of(bootstrap(factory, "makeConcatWithConstants"), "concat", type, arguments);
            loader.files.put("Caller", caller(site, builder -> {}));
            Method link = named(loader.loadClass("Caller"), "link");
            Random source = new Random(seed);
            List<Object> results = new ArrayList<>();
            for (int call = 0; call < 6; call++) {
                Object[] values = argumentsFor(link, null, source);
                try {
                    Object text = link.invoke(null, values);
                    results.add(List.of(text, Stream.of(values).anyMatch(value -> value == text)));
                } catch (InvocationTargetException thrown) {
                    results.add(thrown.getCause().getClass());
                }
            }
            outcomes.add(results);
        }
        Check.equal(outcomes.get(0), outcomes.get(1));
    }

    public static void main(String[] args) throws Exception {
        int rounds = Integer.getInteger("rounds", 600), linked = 0;
        for (int round = 0; round < rounds; round++) {
            linked += compareLambda() ? 1 : 0;
            compareConcatenation();
        }
        Check.that(linked > rounds / 4 && linked < rounds * 9 / 10, linked + " lambdas link");
        Check.done();
    }
}
