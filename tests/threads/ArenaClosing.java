// also: -Xint -Dbytes=65536
// jdk: 25 28
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CountDownLatch;

/** Closing a shared arena waits for the accesses to its own memory, and for no others. */
public class ArenaClosing {
    static volatile boolean isOver;

    public static void main(String[] args) throws Throwable {
        int bytes = Integer.getInteger("bytes", 4 << 20);
        MemorySegment left = Arena.global().allocate(bytes), right = Arena.global().allocate(bytes);
        Task busy = new Task(() -> {
            while (!isOver) {
                Check.equal(-1, left.mismatch(right));
            }
        });
        for (int i = 0; i < 50; i++) {
            Arena.ofShared().close();
            Thread.sleep(1);
        }
        isOver = true;
        busy.finish();
        for (int round = 0; round < 12; round++) {
            closeInUse(left, round % 2 == 0);
        }
        Check.done();
    }

    /** Memory of this size is unmapped when it is freed, so a late access crashes. */
    static void closeInUse(MemorySegment other, boolean isFirstOperand) throws Throwable {
        Arena arena = Arena.ofShared();
        MemorySegment doomed = arena.allocate(40 << 20).asSlice(0, other.byteSize());
        CountDownLatch rounds = new CountDownLatch(5);
        Task user = new Task(() -> Check.thrown(IllegalStateException.class, () -> {
            while ((isFirstOperand ? doomed.mismatch(other) : other.mismatch(doomed)) == -1) {
                rounds.countDown();
            }
        }));
        rounds.await();
        arena.close();
        user.finish();
    }
}
