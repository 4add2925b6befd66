// hotspot: no
// Lambdas, streams and string concatenation need no method handle, unless an option asks for the library's way.
// jdk: 25 28
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Collectors;

public class ShortStarts {
    interface Named {
        private String own() {
            return "own";
        }

        static String shared() {
            return "shared";
        }

        default String both() {
            Supplier<String> first = this::own, second = Named::shared;
            return first.get() + ' ' + second.get();
        }
    }

    public static class Program implements Named {
        public static void main(String[] args) {
            String lengths = List.of("a", "bb").stream().map(String::length).map(it -> it + "/" + args.length).collect(Collectors.joining());
            Supplier<Named> maker = Program::new;
            Supplier<String> inherited = maker.get()::both;
            System.out.println("got " + lengths + inherited.get());
        }
    }

    /** This is the way into the library's initializers that fails unless `ConstantDescs` has begun. */
    public static class Descriptors {
        public static void main(String[] args) {
            Supplier<Object> parser = () -> java.lang.constant.MethodTypeDesc.ofDescriptor("(I)I");
            System.out.println(parser.get());
        }
    }

    static boolean makesHandles(String... flags) throws Exception {
        String output = Child.output(0, Program.class, flags);
        Check.contains("got 1/02/0own shared", output);
        return output.contains("java.lang.invoke.DirectMethodHandle ");
    }

    public static void main(String[] args) throws Exception {
        Check.that(!makesHandles("-verbose:class"), "the VM links the sites");
        Check.that(makesHandles("-verbose:class", "-Djdk.internal.lambda.disableEagerInitialization=true"), "the library links them");
        Check.contains("(int)int", Child.output(0, Descriptors.class));
        Check.done();
    }
}
