// flags: --add-exports java.base/jdk.internal.misc=ALL-UNNAMED --add-exports java.base/jdk.internal.vm.annotation=ALL-UNNAMED
// jdk: 25 28
import jdk.internal.misc.Unsafe;
import jdk.internal.vm.annotation.Contended;

/** The JDK's contended classes and groups of fields are padded, and a program's are not. */
public class ContendedFields {
    static final int PADDING = 128;

    @Contended
    static class Own {
        @Contended int first;
        @Contended int second;
    }

    static long offset(String holder, String field) throws Exception {
        return Unsafe.getUnsafe().objectFieldOffset(Class.forName(holder), field);
    }

    public static void main(String[] args) throws Exception {
        Check.that(offset("java.util.concurrent.atomic.Striped64$Cell", "value") >= PADDING, "a class is padded");
        String queue = "java.util.concurrent.ForkJoinPool$WorkQueue";
        Check.that(offset(queue, "top") - offset(queue, "base") >= PADDING, "a group is apart from the other fields");
        Check.that(Math.abs(offset(queue, "top") - offset(queue, "phase")) < 32, "a group stays together");
        String both = "java.util.concurrent.SubmissionPublisher$BufferedSubscription";
        Check.that(offset(both, "head") >= PADDING, "a class with a group is padded");
        Check.that(offset(both, "demand") - offset(both, "head") >= PADDING, "and so is its group");
        Check.that(offset("ContendedFields$Own", "second") < 32, "outside the JDK the annotation does nothing");
        Check.done();
    }
}
