// An exhausted stack is an error that a program can catch, wherever it strikes.
// also: -Xint
// also: -Xbatch -XX:CompileThreshold=30
// also: -Xss256k
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.InvocationTargetException;

public class StackOverflow {
    static int depth;

    static long plain(long a, double b, Object c) {
        depth++;
        return plain(a + 1, b, c) + a;
    }

    static void locking(Object lock) {
        synchronized (lock) {
            locking(lock);
        }
    }

    static void throughHandle(MethodHandle self) throws Throwable {
        self.invokeExact(self);
    }

    public static void throughReflection() throws Throwable {
        try {
            StackOverflow.class.getMethod("throughReflection").invoke(null);
        } catch (InvocationTargetException e) {
            throw e.getCause();
        }
    }

    /** Each loader asks the next through the VM, so native frames lie between the Java ones. */
    static class Endless extends ClassLoader {
        @Override
        public Class<?> loadClass(String name) throws ClassNotFoundException {
            return Class.forName(name, false, new Endless());
        }
    }

    static int depthOnStackOf(long bytes) throws InterruptedException {
        depth = 0;
        Thread thread = new Thread(null, () -> Check.thrown(StackOverflowError.class, () -> plain(0, 0, null)), "", bytes);
        thread.start();
        thread.join();
        return depth;
    }

    public static void main(String[] args) throws Throwable {
        MethodHandle handle = MethodHandles.lookup()
                .findStatic(StackOverflow.class, "throughHandle", MethodType.methodType(void.class, MethodHandle.class));
        Object lock = new Object();
        for (int round = 0; round < 5; round++) {
            Throwable error = Check.thrown(StackOverflowError.class, () -> plain(0, 0, lock));
            Check.equal("plain", error.getStackTrace()[0].getMethodName());
            Check.thrown(StackOverflowError.class, () -> locking(lock));
            Check.that(!Thread.holdsLock(lock), "every level has unlocked");
            Check.thrown(StackOverflowError.class, () -> throughHandle(handle));
            Check.thrown(StackOverflowError.class, () -> throughReflection());
            Check.thrown(StackOverflowError.class, () -> new Endless().loadClass("Absent"));
        }
        Check.that(depthOnStackOf(16 << 20) > 4 * depthOnStackOf(256 << 10), "a thread gets the stack that it asks for");
        Check.done();
    }
}
