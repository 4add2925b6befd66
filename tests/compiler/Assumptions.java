// flags: -Xbatch -XX:-TieredCompilation -XX:CompileCommand=dontinline,Assumptions::opaque*
// jdk: 25 28
// graph sumOfSides: 1 Call|CallLeaf|CallRuntime
// graph sumOfTargets: 1 Call|CallLeaf|CallRuntime

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;

/** Code that has inlined the only implementation, or a call site's target, stops at once when that changes under it. */
public class Assumptions {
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

    static final int TRIPS = 10;
    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 1));
    static final MethodHandle INVOKER = SITE.dynamicInvoker();
    static Shape shape = new Shape();
    static boolean isArmed;

    static void opaqueChangeShape(int trip) throws Exception {
        if (isArmed && trip == TRIPS / 2) {
            shape = (Shape) Class.forName("Assumptions$Square").getDeclaredConstructor().newInstance();
        }
    }

    static void opaqueChangeTarget(int trip) {
        if (isArmed && trip == TRIPS / 2) {
            SITE.setTarget(MethodHandles.constant(int.class, 2));
        }
    }

    static int sumOfSides() throws Exception {
        int sum = 0;
        for (int trip = 0; trip < TRIPS; trip++) {
            opaqueChangeShape(trip);
            sum += shape.sides();
        }
        return sum;
    }

    static int sumOfTargets() throws Throwable {
        int sum = 0;
        for (int trip = 0; trip < TRIPS; trip++) {
            opaqueChangeTarget(trip);
            sum += (int) INVOKER.invokeExact();
        }
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        for (int call = 0; call < 2_000; call++) {
            Check.equal(3 * TRIPS, sumOfSides());
            Check.equal(TRIPS, sumOfTargets());
        }
        isArmed = true;
        Check.equal(3 * TRIPS + TRIPS / 2, sumOfSides());
        Check.equal(TRIPS + TRIPS / 2, sumOfTargets());
        Check.done();
    }
}
