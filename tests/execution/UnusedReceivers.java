// flags: -Xmx32m -Xmn1m
// also: -Xint
// jdk: 25 28

/** A collection at a method's entry keeps the receiver current for its lock, though the bytecode never reads it. */
public class UnusedReceivers {
    static volatile Object current;

    static class Door {
        synchronized boolean isHeld(Object same) {
            return Thread.holdsLock(same);
        }
    }

    static void knock() {
        for (int i = 0; i < 150_000; i++) {
            Door door = new Door();
            current = new byte[400];
            Check.that(door.isHeld(door), "the method has locked its receiver");
        }
    }

    public static void main(String[] args) throws Throwable {
        Task.together(3, UnusedReceivers::knock);
        Check.done();
    }
}
