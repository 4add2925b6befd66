package model;

import java.util.concurrent.locks.LockSupport;

/** For the tests in which one thread spins until another signals. */
public class Spinners {
    /** Only a compiler hoists a load out of a loop, so the loop has to get hot before the signal comes. */
    public static void letCompile() {
        LockSupport.parkNanos(20_000_000);
    }
}
