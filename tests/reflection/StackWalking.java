// StackWalker and caller-sensitive methods see the frames that the source has, however the code runs.
// also: -Xint
// also: -Xbatch -XX:CompileThreshold=30
// jdk: 25 28
import java.lang.StackWalker.Option;
import java.lang.StackWalker.StackFrame;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;

public class StackWalking {
    static final StackWalker WALKER = StackWalker.getInstance(Option.RETAIN_CLASS_REFERENCE);

    public static List<StackFrame> frames(StackWalker walker, int depth) {
        return depth == 0 ? walker.walk(frames -> frames.toList()) : frames(walker, depth - 1);
    }

    static List<String> names(List<StackFrame> frames) {
        return frames.stream().map(StackFrame::getMethodName).toList();
    }

    static void framesComeInBatches() {
        List<StackFrame> frames = frames(WALKER, 700);
        Check.equal(703, frames.size());
        Check.equal(List.of("frames", "framesComeInBatches", "main"), names(frames.subList(700, 703)));
        StackFrame top = frames.getFirst();
        Check.equal(StackWalking.class, top.getDeclaringClass());
        Check.equal(MethodType.methodType(List.class, StackWalker.class, int.class), top.getMethodType());
        Check.equal("StackWalking.java", top.getFileName());
        Check.that(top.getLineNumber() > 0 && top.getByteCodeIndex() < frames.get(1).getByteCodeIndex(), "places");
        StackWalker classesOnly = StackWalker.getInstance(Set.of(Option.DROP_METHOD_INFO));
        Check.equal("StackWalking", frames(classesOnly, 0).getLast().getClassName());
    }

    @SuppressWarnings("unchecked")
    static List<String> indirectly(StackWalker walker) throws Exception {
        var method = StackWalking.class.getMethod("frames", StackWalker.class, int.class);
        return names((List<StackFrame>) method.invoke(null, walker, 0));
    }

    static void plumbingIsHiddenUnlessAskedFor() throws Exception {
        Check.equal(List.of("frames", "indirectly", "plumbingIsHiddenUnlessAskedFor", "main"), indirectly(WALKER));
        List<String> reflective = indirectly(StackWalker.getInstance(Option.SHOW_REFLECT_FRAMES));
        Check.that(reflective.contains("invoke"), "reflection shows");
        Check.that(indirectly(StackWalker.getInstance(Option.SHOW_HIDDEN_FRAMES)).size() > reflective.size(), "all shows");
    }

    static class Callee {
        static Class<?> caller() { return WALKER.getCallerClass(); }
        static Class<?> self() { return MethodHandles.lookup().lookupClass(); }
    }

    static void callersAreKnown() throws Exception {
        Supplier<Class<?>> throughLambda = Callee::caller;
        for (int i = 0; i < 20_000; i++) {
            Check.equal(StackWalking.class, throughLambda.get());
            Check.equal(Callee.class, Callee.self());
        }
        var lookup = (MethodHandles.Lookup) MethodHandles.class.getMethod("lookup").invoke(null);
        Check.equal(StackWalking.class, lookup.lookupClass());
    }

    public static void main(String[] args) throws Exception {
        framesComeInBatches();
        plumbingIsHiddenUnlessAskedFor();
        callersAreKnown();
        Check.done();
    }
}
