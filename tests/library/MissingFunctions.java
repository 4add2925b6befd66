// A `JVM_*` function that the VM lacks throws an error with its name, and makes up no answer.
// hotspot: no
// flags: --add-opens=java.base/jdk.internal.misc=ALL-UNNAMED
// jdk: 25 28
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;

public class MissingFunctions {
    public static void main(String[] args) throws Exception {
        Method dump = Class.forName("jdk.internal.misc.CDS").getDeclaredMethod("dumpClassList", String.class);
        dump.setAccessible(true);
        Throwable error = Check.thrown(InvocationTargetException.class, () -> dump.invoke(null, "classes.txt")).getCause();
        Check.equal(UnsatisfiedLinkError.class, error.getClass());
        Check.contains("JVM_DumpClassListToFile", error.getMessage());
        Check.done();
    }
}
