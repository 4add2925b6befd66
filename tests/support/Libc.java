import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;

/** Calls C functions whose arguments and result each fit a word. */
public final class Libc {
    private Libc() {}

    public static long address(String name) {
        return Linker.nativeLinker().defaultLookup().findOrThrow(name).address();
    }

    public static long call(String name, long... arguments) throws Throwable {
        return call(address(name), arguments);
    }

    public static long call(long function, long... arguments) throws Throwable {
        MemoryLayout[] words = new MemoryLayout[arguments.length];
        Arrays.fill(words, ValueLayout.JAVA_LONG);
        var type = FunctionDescriptor.of(ValueLayout.JAVA_LONG, words);
        var handle = Linker.nativeLinker().downcallHandle(MemorySegment.ofAddress(function), type);
        return (long) handle.asSpreader(long[].class, arguments.length).invokeExact(arguments);
    }
}
