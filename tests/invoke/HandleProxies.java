// MethodHandleProxies defines a hidden class in a package and a module of its own.
// jdk: 25 28
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandleProxies;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.UndeclaredThrowableException;
import java.util.Comparator;

public class HandleProxies {
    public interface Greeter {
        String greet(String name);
    }

    @SuppressWarnings("unchecked")
    public static void main(String[] args) throws Exception {
        MethodHandles.Lookup lookup = MethodHandles.lookup();
        MethodHandle compare = lookup.findVirtual(String.class, "compareTo", MethodType.methodType(int.class, String.class));
        Comparator<String> comparator = MethodHandleProxies.asInterfaceInstance(Comparator.class, compare);
        Check.equal(2, comparator.reversed().compare("a", "c"));
        Check.equal(compare, MethodHandleProxies.wrapperInstanceTarget(comparator));

        MethodHandle concat = lookup.findVirtual(String.class, "concat", MethodType.methodType(String.class, String.class));
        Greeter greeter = MethodHandleProxies.asInterfaceInstance(Greeter.class, concat.bindTo("Hello, "));
        for (int i = 0; i < 20_000; i++) Check.equal("Hello, you", greeter.greet("you"));
        Check.that(greeter.getClass().isHidden() && greeter.getClass().getModule().isNamed(), "hidden in a named module");

        MethodHandle fail = MethodHandles.throwException(void.class, Exception.class).bindTo(new Exception());
        Check.thrown(UndeclaredThrowableException.class, MethodHandleProxies.asInterfaceInstance(Runnable.class, fail)::run);
        Check.thrown(IllegalArgumentException.class, () -> lookup.defineHiddenClass(Definer.build("other.Place", content -> {}), true));
        Check.done();
    }
}
