// Methods agree on how a value travels, whichever of their classes has heard of it, and whenever it loads.
// hotspot: no
// flags: --enable-preview -Xbatch -XX:CompileThreshold=40
// flags: -XX:CompileCommand=compileonly,SignatureClasses*::* -XX:CompileCommand=dontinline,SignatureClasses*::swap
// flags: -XX:+PrintCounters --add-exports=java.base/jdk.internal.perf=ALL-UNNAMED
// also: -Xcomp
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassTransform;
import java.lang.classfile.attribute.LoadableDescriptorsAttribute;
import java.util.List;
import java.util.function.IntConsumer;

public class SignatureClasses {
    static final int CALLS = 200;

    public value record Late(long a, long b, long c, long d, long e, String text, double weight) {}

    public static class Parent {
        public Late swap(Late late, int n) { return late; }
    }

    public interface Unrelated {
        Late swap(Late late, int n);
    }

    public static class Child extends Parent implements Unrelated {
        public Late swap(Late late, int n) {
            return late == null ? null : new Late(late.e, late.d, late.c, late.b, late.a + n, late.text, late.weight);
        }
    }

    /** Gives the interface a method that knows nothing of it. */
    public static class Heir extends Parent implements Unrelated {}

    public static class Nulls implements Runnable {
        static boolean staysNull(Parent parent) { return parent.swap(null, 1) == null; }

        public void run() {
            for (int call = 0; call < CALLS; call++) {
                Check.that(staysNull(call % 2 == 0 ? new Parent() : new Heir()), "null passes");
            }
        }
    }

    public static class Values implements IntConsumer {
        static final Parent[] RECEIVERS = {new Child(), new Heir(), new Child() {}, new Heir() {}};

        static Late viaParent(Parent parent, int n) { return parent.swap(new Late(1, 2, 3, 4, 5, "late", n), n); }

        static Late viaInterface(Unrelated other, int n) { return other.swap(new Late(1, 2, 3, 4, 5, "late", n), n); }

        public void accept(int n) {
            Parent receiver = RECEIVERS[n % 4];
            Late expected = n % 2 == 0 ? new Late(5, 4, 3, 2, 1 + n, "late", n) : new Late(1, 2, 3, 4, 5, "late", n);
            Check.that(viaParent(receiver, n) == expected, "a virtual call");
            Check.that(viaInterface((Unrelated) receiver, n) == expected, "an interface call");
        }
    }

    /** Defines the nested classes anew. The uninformed ones lose the hint that their signatures have a value class. */
    static class Loader extends Definer {
        final List<String> uninformed;
        final boolean hasLate;

        Loader(List<String> uninformed, boolean hasLate) {
            this.uninformed = uninformed;
            this.hasLate = hasLate;
        }

        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.startsWith("SignatureClasses")) {
                return super.loadClass(name, resolve);
            } else if (name.endsWith("Late") && !hasLate) {
                throw new ClassNotFoundException(name);
            } else if (findLoadedClass(name) instanceof Class<?> loaded) {
                return loaded;
            }
            byte[] bytes = bytesOf(Class.forName(name));
            boolean forgets = uninformed.contains(name.substring(name.indexOf('$') + 1));
            return define(!forgets ? bytes : ClassFile.of().transformClass(ClassFile.of().parse(bytes),
                    ClassTransform.dropping(element -> element instanceof LoadableDescriptorsAttribute)));
        }

        boolean hasLoadedLate() { return findLoadedClass(Late.class.getName()) != null; }

        Object make(Class<?> like) throws Exception { return loadClass(like.getName()).getConstructor().newInstance(); }
    }

    static long bridgesWhenUninformed(String... names) throws Throwable {
        Loader loader = new Loader(List.of(names), true);
        ((Runnable) loader.make(Nulls.class)).run();
        Check.equal(!loader.uninformed.containsAll(List.of("Parent", "Unrelated")), loader.hasLoadedLate());
        IntConsumer values = (IntConsumer) loader.make(Values.class);
        return Counters.during("Bridge", () -> {
            for (int call = 0; call < CALLS; call++) {
                values.accept(call);
            }
        });
    }

    public static void main(String[] args) throws Throwable {
        Check.equal(0, bridgesWhenUninformed());
        Check.equal(0, bridgesWhenUninformed("Parent", "Unrelated", "Child"));
        for (String name : List.of("Parent", "Unrelated", "Child")) {
            Check.that(bridgesWhenUninformed(name) >= CALLS, "methods that disagree meet through a bridge");
        }
        Loader without = new Loader(List.of(), false);
        ((Runnable) without.make(Nulls.class)).run();
        Check.thrown(NoClassDefFoundError.class, () -> ((IntConsumer) without.make(Values.class)).accept(0));
        Check.done();
    }
}
