// jdk: 25 28
// also: -Ddebuggee=-XX:+DeoptimizeALot
import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/** Places where a debugger meets the VM's own work: stack checks, resolution, elided locks and the library's sections. */
public class DebuggingCorners {
    static DebugSession session;

    public static void main(String[] args) throws Exception {
        session = new DebugSession(Program.class, "-Xss256k", "-Xbatch", "-XX:CompileThreshold=200", "-XX:CompileCommand=quiet",
                "-XX:CompileCommand=dontinline,*::cold");
        // The breakpoint cuts off the recursive call, and the method still needs its stack check.
        BreakpointRequest never = session.requests.createBreakpointRequest(session.line("recurse", 0));
        never.addCountFilter(Integer.MAX_VALUE);
        never.enable();

        session.runTo("cold", 1);
        Check.that(session.vm.instanceCounts(session.vm.classesByName(Unread.class.getName()))[0] > 0, "a removed object is counted");
        ObjectReference lock = (ObjectReference) session.local(1, "lock");
        Check.equal(List.of(lock), session.thread.ownedMonitors());
        Check.equal(session.thread, lock.owningThread());

        session.runTo("interrupted", 1);
        Check.equal(session.line("interrupted", 2), session.step(StepRequest.STEP_OVER));
        Check.equal("Lazy.value", name(session.step(StepRequest.STEP_INTO)));
        Check.equal(1, session.vm.instanceCounts(session.vm.classesByName(Overriding.class.getName()))[0]);

        // Nothing is reported from where a virtual thread cannot be suspended.
        session.runTo("describe", 0);
        BreakpointRequest hidden = session.requests.createBreakpointRequest(
                session.vm.classesByName("java.lang.Thread").getFirst().methodsByName("getName").getFirst().location());
        hidden.addThreadFilter(session.thread);
        hidden.enable();
        Check.equal("VirtualThread.toString", name(session.next(BreakpointEvent.class).thread().frame(1).location()));
        session.runTo("describe", 1);
        session.requests.deleteEventRequest(hidden);

        session.runTo("pause", 0);
        ThreadReference waiter = (ThreadReference) session.main.getValue(session.main.fieldByName("waiter"));
        waiter.forceEarlyReturn(session.vm.mirrorOf(7));
        session.finish();
        Check.done();
    }

    static String name(Location location) {
        return location.declaringType().name().replaceAll(".*[$.]", "") + "." + location.method().name();
    }

    static final class Unread {
        int number;
    }

    static final class Lazy {
        static final int VALUE = Integer.parseInt("3");

        static int value() {
            return VALUE;
        }
    }

    static final class Overriding extends Thread {
        int calls;

        @Override
        public void interrupt() {
            calls++;
            super.interrupt();
        }

        @Override
        public void run() {
            Program.interrupted();
        }
    }

    static final class Slow {
        static {
            Program.initializing.countDown();
            Program.await(Program.released);
        }

        static int effect() {
            return ++Program.effects;
        }
    }

    public static class Program {
        static final int ROUNDS = 20_000;
        static final CountDownLatch initializing = new CountDownLatch(1), released = new CountDownLatch(1);
        static Thread waiter;
        static int total, effects;

        public static void main(String[] args) throws Exception {
            for (int i = 0; i < 5; i++) {
                Check.thrown(StackOverflowError.class, () -> recurse(0));
            }
            for (int i = 0; i <= ROUNDS; i++) {
                total += elided(i);
            }
            Overriding thread = new Overriding();
            thread.start();
            thread.join();
            Check.equal(1, thread.calls);

            CountDownLatch started = new CountDownLatch(1);
            Thread busy = Thread.ofVirtual().start(() -> {
                for (started.countDown(); released.getCount() > 0; ) Thread.onSpinWait();
            });
            started.await();
            describe(busy);

            Thread.ofPlatform().start(Slow::new);
            initializing.await();
            waiter = Thread.ofPlatform().start(() -> total = calling());
            while (waiter.getStackTrace().length == 0 || !waiter.getStackTrace()[0].getMethodName().equals("calling")) {
                Thread.sleep(10);
            }
            Thread.sleep(100);
            pause();
            released.countDown();
            waiter.join();
            Check.equal(List.of(7, 0), List.of(total, effects));
            Check.done();
        }

        static int recurse(int depth) {
            return recurse(depth + 1) + 1;
        }

        static void cold(int i) {
            if (i == ROUNDS) {
                total++;
            }
        }

        static int elided(int i) {
            Object lock = new Object();
            Unread unread = new Unread();
            synchronized (lock) {
                cold(i);
            }
            return unread.number;
        }

        static void interrupted() {
            Thread.currentThread().interrupt();
            total++;
            total += Lazy.value();
            Check.that(Thread.interrupted(), "the interrupt stays");
        }

        static void describe(Thread thread) {
            total += thread.toString().length();
            total++;
        }

        static int calling() {
            return Slow.effect();
        }

        static void pause() {
        }

        static void await(CountDownLatch latch) {
            try {
                latch.await();
            } catch (InterruptedException unexpected) {
                throw new AssertionError(unexpected);
            }
        }
    }
}
