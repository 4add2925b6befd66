// Threads that resolve one constant at once all get the first outcome, though loading fails for some and succeeds for others.
// also: -Xint
import java.io.IOException;
import java.util.concurrent.CyclicBarrier;
import java.util.function.Supplier;

public class RacingResolutions {
    public static class Target {}

    public static class User implements Supplier<Object> {
        public Object get() {
            return Target.class;
        }
    }

    static class Fickle extends ClassLoader {
        static {
            registerAsParallelCapable();
        }

        final CyclicBarrier bothLoading = new CyclicBarrier(2);

        Supplier<?> newUser() throws IOException, ReflectiveOperationException {
            try (var file = getResourceAsStream("RacingResolutions$User.class")) {
                byte[] bytes = file.readAllBytes();
                return (Supplier<?>) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
            }
        }

        @Override
        public Class<?> loadClass(String name) throws ClassNotFoundException {
            if (name.endsWith("$Target")) {
                int arrival;
                try {
                    arrival = bothLoading.await();
                } catch (Exception e) {
                    throw new AssertionError(e);
                }
                if (arrival == 0) throw new ClassNotFoundException(name);
            }
            return super.loadClass(name);
        }
    }

    static Object outcome(Supplier<?> user) {
        try {
            return user.get();
        } catch (NoClassDefFoundError e) {
            return e.getClass();
        }
    }

    public static void main(String[] args) throws Exception {
        for (int round = 0; round < 300; round++) {
            Supplier<?> user = new Fickle().newUser();
            Object[] theirs = {null};
            Thread other = Thread.ofPlatform().start(() -> theirs[0] = outcome(user));
            Object ours = outcome(user);
            other.join();
            Check.equal(ours, theirs[0]);
            Check.equal(ours, outcome(user));
        }
        Check.done();
    }
}
