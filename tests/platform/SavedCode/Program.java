import static java.lang.classfile.ClassFile.ACC_PUBLIC;
import static java.lang.classfile.ClassFile.JAVA_5_VERSION;
import static java.lang.constant.ConstantDescs.*;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Label;
import java.lang.classfile.instruction.SwitchCase;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.net.URL;
import java.net.URLClassLoader;
import java.net.URLConnection;
import java.net.URLStreamHandler;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.IntUnaryOperator;
import java.util.function.LongUnaryOperator;

/** The program whose code is saved. System properties make one run differ from another. Its results start with "=". */
public class Program {
    static final int ROUNDS = 30_000;

    /** The test changes this constant in the class file. */
    public static class Library {
        static int factor() {
            return 0x41414141;
        }
    }

    static byte[] withFactor(byte[] file, String factor) {
        return new String(file, StandardCharsets.ISO_8859_1).replace("AAAA", factor).getBytes(StandardCharsets.ISO_8859_1);
    }

    public static void premain(String factor, Instrumentation instrumentation) {
        var classes = java.util.Arrays.asList(instrumentation.getAllLoadedClasses());
        System.out.println("= the agent sees " + classes.toString().contains("jdk.internal.module.SystemModulesMap"));
        instrumentation.addTransformer(new ClassFileTransformer() {
            @Override
            public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] file) {
                return "Program$Library".equals(name) ? withFactor(file, factor) : null;
            }
        });
    }

    static int inlining(int x) {
        return x * Library.factor();
    }

    record Key(long number) {}

    static final long NUMBER = Long.getLong("number", 1);
    static final Long BOX = NUMBER + 1;
    static final Key KEY = new Key(NUMBER + 2);
    static final String TEXT = System.getProperty("text", "none");
    static final boolean FLAG = Boolean.getBoolean("flag");

    static final int FIRST_RARE = Integer.getInteger("rare", 0);

    static long settings(int x) {
        return (x ^ NUMBER) * (x ^ BOX) + (x ^ KEY.number) + (x ^ TEXT.hashCode());
    }

    static int flagged(int x) {
        return FLAG ? x + 1 : x * 3;
    }

    static class Shape {
        int sides() {
            return 3;
        }
    }

    static class Square extends Shape {
        @Override
        int sides() {
            return 4;
        }
    }

    static int dispatching(Shape shape) {
        return shape.sides();
    }

    static final MethodHandle LARGER = larger();

    static MethodHandle larger() {
        try {
            String name = System.getProperty("handle", "max");
            return MethodHandles.lookup().findStatic(Math.class, name, MethodType.methodType(int.class, int.class, int.class));
        } catch (ReflectiveOperationException failure) {
            throw new AssertionError(failure);
        }
    }

    /** Has an address of each kind: classes, methods, selectors, roots, an inline cache and a stub. */
    static int addresses(int x, Map<String, List<Integer>> map, IntUnaryOperator operator) throws Throwable {
        List<Integer> list = map.computeIfAbsent("key" + (x & 7), key -> new ArrayList<>());
        if (list.size() > 5) {
            list.clear();
        }
        list.add(operator.applyAsInt(x));
        Object[] copy = list.toArray(new Integer[0]);
        return (copy[0] instanceof Comparable<?> ? copy.length : -1) + (int) LARGER.invokeExact(x & 63, 31) + list.hashCode();
    }

    /** These lie in the range of the symbols that stand for addresses. */
    static long lookalikes(int x) {
        int chosen = switch (x + 0x0341_0200) {
            case 0x0341_0200, 0x0341_0400 -> 0x0341_0600;
            default -> -0x0341_0000;
        };
        return new Key(x).hashCode() + chosen + (x ^ 0x0341_0200_0000_0001L);
    }

    static int literal(int x) {
        return x % 3 == 0 && x >= FIRST_RARE ? "a rare literal".length() : 1;
    }

    static int casting(Object object) {
        return object instanceof Square square ? square.sides() : 0;
    }

    /** As an expression compiler does, puts the input into a class. */
    static byte[] generated(Consumer<CodeBuilder> body) {
        return Definer.build("Generated", builder -> builder.withVersion(JAVA_5_VERSION, 0)
                .withInterfaceSymbols(ClassDesc.of(LongUnaryOperator.class.getName()))
                .withMethodBody("<init>", MTD_void, ACC_PUBLIC, code -> code.aload(0).invokespecial(CD_Object, "<init>", MTD_void).return_())
                .withMethodBody("applyAsLong", MethodTypeDesc.of(CD_long, CD_long), ACC_PUBLIC, body));
    }

    /** The class may claim the host's jar. */
    static LongUnaryOperator generate(boolean claims, Consumer<CodeBuilder> body) throws Exception {
        return (LongUnaryOperator) new Definer().define(generated(body), claims ? Program.class.getProtectionDomain() : null).getConstructor().newInstance();
    }

    /** The JDK's own loader reads the class, but from no file. */
    @SuppressWarnings("deprecation")
    static LongUnaryOperator serve(byte[] file) throws Exception {
        URLStreamHandler handler = new URLStreamHandler() {
            protected URLConnection openConnection(URL url) {
                return new URLConnection(url) {
                    public void connect() {}

                    public InputStream getInputStream() { return new ByteArrayInputStream(file); }
                };
            }
        };
        URL[] path = {new URL("jar", "", -1, "memory/", handler)};
        return (LongUnaryOperator) new URLClassLoader(path).loadClass("Generated").getConstructor().newInstance();
    }

    static void switchOnNumber(CodeBuilder code) {
        Label same = code.newLabel(), other = code.newLabel();
        code.lload(1).l2i().lookupswitch(other, List.of(SwitchCase.of((int) NUMBER, same)));
        code.labelBinding(same).lconst_0().lreturn().labelBinding(other).lconst_1().lreturn();
    }

    public static class Guest implements IntUnaryOperator {
        static class Rare {
            static {
                System.out.println("= Rare is initialized");
            }

            static int twice(int x) {
                return 2 * x;
            }
        }

        @Override
        public int applyAsInt(int x) {
            return x < 0 ? Rare.twice(x) + new StringBuffer("rare").length() : x + 1;
        }
    }

    static class Watcher extends Definer {
        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            System.out.println("= asked for " + name);
            if (!name.startsWith("Program$Guest")) {
                return super.loadClass(name, resolve);
            }
            try (var file = getSystemResourceAsStream(name + ".class")) {
                return define(file.readAllBytes());
            } catch (IOException failure) {
                throw new AssertionError(failure);
            }
        }
    }

    static int spinning() {
        int sum = 0;
        for (int x = 0; x < ROUNDS; x++) {
            sum = sum * 31 + inlining(x);
        }
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        if (Boolean.getBoolean("shifted")) {
            // All that is loaded later gets another address, and another selector.
            java.time.ZonedDateTime.parse("2020-01-01T00:00Z").toString();
        }
        Shape shape = Boolean.getBoolean("square") ? Square.class.getDeclaredConstructor().newInstance() : new Shape();
        var guest = (IntUnaryOperator) new Watcher().loadClass("Program$Guest").getConstructor().newInstance();
        Map<String, List<Integer>> map = new HashMap<>();
        Consumer<CodeBuilder> xor = code -> code.lload(1).ldc(NUMBER).lxor().lreturn();
        LongUnaryOperator[] generated = {generate(false, xor), generate(true, xor), generate(false, Program::switchOnNumber), serve(generated(xor))};
        long[] sums = new long[9];
        for (int x = 0; x < ROUNDS; x++) {
            sums[0] += inlining(x);
            sums[1] += settings(x);
            sums[2] += flagged(x);
            sums[3] += dispatching(shape);
            sums[4] += addresses(x, map, it -> it * 7);
            sums[5] += lookalikes(x);
            sums[6] += guest.applyAsInt(x >= FIRST_RARE && x % 3 == 0 ? -x : x);
            sums[7] += literal(x) + casting(Boolean.getBoolean("square") ? shape : null);
            sums[8] += generated[x % generated.length].applyAsLong(x);
            if (x % (ROUNDS / 3) == 0) {
                System.out.println("= round " + x);
                System.err.println("= round " + x);
            }
        }
        System.out.println("= " + java.util.Arrays.toString(sums));
        String own = new StringBuilder("a rare").append(" literal").toString();
        System.out.println("= " + (own.intern() == own));
        while (Boolean.getBoolean("lasts")) {
            sums[0] += spinning();
        }
    }
}
