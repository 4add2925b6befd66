// Method handles of every kind, their combinators and call sites.
// also: -Xint
// jdk: 25 28
import static java.lang.invoke.MethodHandles.*;
import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.lang.invoke.WrongMethodTypeException;
import java.util.List;

public class Handles {
    static final Lookup LOOKUP = lookup();
    static final MethodType TO_STRING = methodType(String.class);

    static long shared;
    byte own;

    @Override
    public String toString() { return "overridden"; }
    private String secret() { return "secret"; }

    static String wide(boolean z, byte b, char c, short s, int i, long l, float f, double d, Object o, long m, double e) {
        return List.of(z, b, c, s, i, l, f, d, o, m, e).toString();
    }

    static void everyKindOfMember() throws Throwable {
        Handles object = (Handles) LOOKUP.findConstructor(Handles.class, methodType(void.class)).invokeExact();
        Check.equal("overridden", LOOKUP.findVirtual(Object.class, "toString", TO_STRING).invoke(object));
        Check.equal("secret", LOOKUP.findVirtual(Handles.class, "secret", TO_STRING).invoke(object));
        Check.contains("Handles@", (String) LOOKUP.findSpecial(Object.class, "toString", TO_STRING, Handles.class).invoke(object));
        Check.equal(2, (int) LOOKUP.findVirtual(List.class, "size", methodType(int.class)).invoke(List.of(1, 2)));
        LOOKUP.findSetter(Handles.class, "own", byte.class).invokeExact(object, (byte) -3);
        LOOKUP.findStaticSetter(Handles.class, "shared", long.class).invoke(LOOKUP.findGetter(Handles.class, "own", byte.class).invoke(object));
        Check.equal(-3, shared);

        MethodType type = MethodType.fromMethodDescriptorString("(ZBCSIJFDLjava/lang/Object;JD)Ljava/lang/String;", null);
        MethodHandle wide = LOOKUP.findStatic(Handles.class, "wide", type);
        Check.equal("[true, 1, c, 2, 3, 4, 5.0, 6.0, o, 7, 8.0]",
                wide.invokeWithArguments(true, (byte) 1, 'c', (short) 2, 3, 4, 5, 6, "o", 7, 8));
        Check.equal("invokeStatic Handles.wide:" + type, LOOKUP.revealDirect(wide).toString());
    }

    static void mistakesAreRefused() throws Throwable {
        MethodHandle length = LOOKUP.findVirtual(String.class, "length", methodType(int.class));
        Check.thrown(WrongMethodTypeException.class, () -> { long wrong = (long) length.invokeExact(""); });
        Check.thrown(ClassCastException.class, () -> length.invoke((Object) 1));
        Check.thrown(NullPointerException.class, () -> length.invoke((String) null));
        Check.thrown(NoSuchMethodException.class, () -> LOOKUP.findVirtual(String.class, "absent", TO_STRING));
        Check.thrown(NoSuchFieldException.class, () -> LOOKUP.findGetter(Handles.class, "own", int.class));
        Check.thrown(IllegalAccessException.class, () -> LOOKUP.findStatic(Handles.class, "toString", TO_STRING));
        Check.thrown(IllegalAccessException.class, () -> publicLookup().findVirtual(Handles.class, "secret", TO_STRING));
    }

    static void combinatorsCompose() throws Throwable {
        MethodType binary = methodType(int.class, int.class, int.class);
        MethodHandle sumBelow = countedLoop(identity(int.class), null, LOOKUP.findStatic(Integer.class, "sum", binary));
        MethodHandle divide = catchException(LOOKUP.findStatic(Math.class, "floorDiv", binary), ArithmeticException.class,
                dropArguments(constant(int.class, -1), 0, ArithmeticException.class));
        MethodHandle combined = filterArguments(permuteArguments(divide, binary, 1, 0), 1, sumBelow);
        for (int i = 0; i < 20_000; i++) {
            Check.equal(i % 100 == 0 ? -1 : 45 / (i % 100), (int) combined.invokeExact(i % 100, 10));
        }
    }

    static final MutableCallSite SITE = new MutableCallSite(methodType(int.class));
    static final MethodHandle THROUGH_SITE = SITE.dynamicInvoker();

    static void aNewTargetIsSeenAtOnce() throws Throwable {
        for (int target = 0; target < 4; target++) {
            SITE.setTarget(constant(int.class, target));
            for (int i = 0; i < 50_000; i++) {
                Check.equal(target, (int) THROUGH_SITE.invokeExact());
            }
        }
    }

    public static void main(String[] args) throws Throwable {
        everyKindOfMember();
        mistakesAreRefused();
        combinatorsCompose();
        aNewTargetIsSeenAtOnce();
        Check.done();
    }
}
