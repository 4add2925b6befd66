// jdk: 25 28
// also: -Ddebuggee=-XX:+DeoptimizeALot
// also: -Ddebuggee=-XX:+ScavengeALot,-XX:ScavengeALotInterval=50
import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;
import java.lang.classfile.*;
import java.lang.classfile.instruction.ConstantInstruction;
import java.util.*;

/** What an IDE does through JDI, to code that has been compiled by the time that it is stopped in. */
public class Debugging {
    static DebugSession session;

    public static void main(String[] args) throws Exception {
        session = new DebugSession(Program.class, "-Xbatch", "-XX:CompileThreshold=200", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,*::cold");
        localsOfCompiledFrames();
        conditionalBreakpointInHotLoop();
        stepping();
        exceptions();
        watches();
        droppedFrames();
        forcedReturns();
        methodEvents();
        hotSwap();
        runningThread();
        session.finish();
        Check.done();
    }

    static int number(Value value) {
        return ((PrimitiveValue) value).intValue();
    }

    static void localsOfCompiledFrames() throws Exception {
        session.runTo("cold", 1);
        Check.equal("inner", session.thread.frame(1).location().method().name());
        Check.equal(Program.ROUNDS * 3, number(session.local(1, "dead")));
        Check.equal("\"unused\"", session.local(1, "unused").toString());
        Value box = session.local(2, "box");
        Check.equal(box, session.local(2, "alias"));
        Check.equal(box, session.local(1, "box"));
        Check.equal(Program.ROUNDS, number(DebugSession.field(box, "content")));
        Check.equal(Program.ROUNDS, number(session.call(box, "get")));
        ((ObjectReference) box).setValue(((ObjectReference) box).referenceType().fieldByName("content"), session.vm.mirrorOf(7));
        session.setLocal(1, "wide", session.vm.mirrorOf(100L));
        session.setLocal(2, "text", session.vm.mirrorOf("four"));
        Check.equal(100, number(session.local(1, "wide")));
        Check.thrown(InvalidTypeException.class, () -> session.setLocal(2, "text", box));
    }

    /** An IDE tests a condition itself, and resumes the VM if that is false. */
    static void conditionalBreakpointInHotLoop() throws Exception {
        session.runTo("loop", 0);
        BreakpointRequest request = session.requests.createBreakpointRequest(session.line("loop", 3));
        request.enable();
        for (int hit = 0; hit < 5; hit++) {
            session.next(BreakpointEvent.class);
            Check.equal(hit * 100_000, number(session.local(0, "i")));
        }
        session.requests.deleteEventRequest(request);
    }

    static void stepping() throws Exception {
        session.runTo("stepped", 0);
        Check.equal(session.line("stepped", 1), session.step(StepRequest.STEP_OVER));
        Check.equal(session.line("twice", 0), session.step(StepRequest.STEP_INTO));
        Check.equal(session.method("stepped"), session.step(StepRequest.STEP_OUT).method());
        Check.equal(session.line("stepped", 2), session.step(StepRequest.STEP_OVER));
        // Over a call that throws, into the handler.
        Check.that(List.of(session.line("stepped", 4), session.line("stepped", 5)).contains(session.step(StepRequest.STEP_OVER)), "in the handler");
    }

    static void exceptions() throws Exception {
        session.runTo("catching", 0);
        ReferenceType arithmetic = session.vm.classesByName("java.lang.ArithmeticException").getFirst();
        ExceptionRequest request = session.requests.createExceptionRequest(arithmetic, true, true);
        request.addCountFilter(Program.THROWS);
        ExceptionEvent event = session.once(request, ExceptionEvent.class);
        Check.equal(session.method("divide"), event.location().method());
        Check.equal(session.method("catching"), event.catchLocation().method());
        Check.equal(Program.THROWS - 1, number(session.local(1, "i")));

        event = session.once(session.requests.createExceptionRequest(null, false, true), ExceptionEvent.class);
        Check.equal(null, event.catchLocation());
        Check.equal("\"uncaught\"", DebugSession.field(event.exception(), "detailMessage").toString());
    }

    static void watches() throws Exception {
        session.runTo("watched", 0);
        Field content = session.vm.classesByName(Box.class.getName()).getFirst().fieldByName("content");
        ModificationWatchpointRequest writes = session.requests.createModificationWatchpointRequest(content);
        writes.addCountFilter(3);
        ModificationWatchpointEvent write = session.once(writes, ModificationWatchpointEvent.class);
        Check.equal(List.of(1, 2), List.of(number(write.valueCurrent()), number(write.valueToBe())));
        Field total = session.main.fieldByName("total");
        AccessWatchpointEvent read = session.once(session.requests.createAccessWatchpointRequest(total), AccessWatchpointEvent.class);
        Check.equal(session.method("watched"), read.location().method());
        Check.equal(null, read.object());
    }

    static void droppedFrames() throws Exception {
        for (String caller : List.of("dropping", "invokeStatic")) {
            session.runTo("dropped", 1);
            int depth = session.thread.frameCount();
            Check.equal(1, session.thread.ownedMonitors().size());
            session.setLocal(0, "argument", session.vm.mirrorOf(5L));
            session.thread.popFrames(session.thread.frame(0));
            Check.equal(depth - 1, session.thread.frameCount());
            Check.equal(caller, session.thread.frame(0).location().method().name());
            Check.equal(List.of(), session.thread.ownedMonitors());
            session.runTo("dropped", 1);
        }
    }

    static void forcedReturns() throws Exception {
        session.runTo("forced", 1);
        Check.equal(1, session.thread.ownedMonitorsAndFrames().size());
        session.thread.forceEarlyReturn(session.vm.mirrorOf(2.5));
        session.runTo("name", 0);
        session.thread.forceEarlyReturn(session.vm.mirrorOf("forced"));
    }

    static void methodEvents() throws Exception {
        session.runTo("traced", 0);
        MethodEntryRequest entries = session.requests.createMethodEntryRequest();
        entries.addClassFilter(session.main);
        entries.addThreadFilter(session.thread);
        Check.equal(session.method("twice"), session.once(entries, MethodEntryEvent.class).method());
        MethodExitRequest exits = session.requests.createMethodExitRequest();
        exits.addThreadFilter(session.thread);
        Check.equal(42, number(session.once(exits, MethodExitEvent.class).returnValue()));
    }

    /** A method that runs and has not changed still meets its breakpoints. */
    static void hotSwap() throws Exception {
        session.runTo("version", 0);
        ClassFile files = ClassFile.of();
        ClassModel model = files.parse(Debugging.class.getResourceAsStream("Debugging$Program.class").readAllBytes());
        CodeTransform bump = (code, element) -> {
            if (element instanceof ConstantInstruction constant && constant.constantValue().equals(1111)) {
                code.loadConstant(2222);
            } else {
                code.with(element);
            }
        };
        session.vm.redefineClasses(Map.of(session.main, files.transformClass(model, ClassTransform.transformingMethodBodies(bump))));
        Check.that(session.thread.frame(0).location().method().isObsolete(), "the changed method is obsolete");
        Check.that(!session.thread.frame(1).location().method().isObsolete(), "its caller is not");
        session.thread.popFrames(session.thread.frame(0));
        session.runTo("swapped", 1);
        Check.equal(2222, number(session.local(0, "found")));
    }

    /** Compiled code may have hoisted the test of the flag out of the loop. */
    static void runningThread() throws Exception {
        session.runTo("spinning", 0);
        session.vm.resume();
        do {
            session.thread.resume();
            Thread.sleep(200);
            session.thread.suspend();
        } while (session.thread.frame(0).location().method().variablesByName("turns").isEmpty());
        ThreadReference spinner = session.thread;
        Check.equal(ThreadReference.THREAD_STATUS_RUNNING, spinner.status());
        Value turns = session.local(0, "turns");
        Thread.sleep(50);
        Check.equal(turns, session.local(0, "turns"));
        spinner.stop((ObjectReference) session.main.getValue(session.main.fieldByName("STOP")));
    }

    static final class Box {
        int content;

        int get() {
            return content;
        }
    }

    public static class Program {
        static final int ROUNDS = 20_000, THROWS = 2000;
        static final Error STOP = new Error("stop");
        static int total, calls;

        public static void main(String[] args) throws Exception {
            for (int i = 0; i < ROUNDS; i++) {
                total += outer(i) + twice(i) + forced(new Object()) + dropped(i);
                fill(new Box(), 1);
            }
            Check.equal(100 + 7 + "four".length(), outer(ROUNDS));
            loop();
            Check.thrown(ArithmeticException.class, () -> divide(0));
            stepped();
            catching();
            Thread failing = new Thread(() -> { throw new IllegalStateException("uncaught"); });
            failing.setUncaughtExceptionHandler((thread, exception) -> {});
            failing.start();
            failing.join();
            watched();
            dropping();
            Check.equal(2.5, forced(STOP));
            Check.that(!Thread.holdsLock(STOP), "a forced return unlocks");
            Check.equal("forced", name());
            traced();
            swapped();
            Check.that(Check.thrown(Error.class, Program::spinning) == STOP, "the debugger's exception");
            Check.done();
        }

        static void cold(int i) {
            if (i == ROUNDS) {
                calls++;
            }
        }

        static long outer(int i) {
            Box box = new Box();
            Box alias = box;
            String text = "one";
            box.content = i;
            return inner(i, box, "unused") + alias.content + text.length();
        }

        static long inner(int i, Box box, String unused) {
            int dead = i * 3;
            long wide = i;
            cold(i);
            return wide;
        }

        static void loop() {
            int sum = 0;
            for (int i = 0; i < 500_000; i++) {
                if (i % 100_000 == 0) {
                    sum++;
                }
            }
            Check.equal(5, sum);
        }

        static int twice(int x) {
            return 2 * x;
        }

        static int divide(int by) {
            return 1 / by;
        }

        static void stepped() {
            total += outer(1);
            total += twice(1);
            try { divide(0);
            } catch (ArithmeticException expected) {
                total++;
            }
        }

        static void catching() {
            for (int i = 0; i < THROWS; i++) {
                try {
                    total += divide(0);
                } catch (ArithmeticException expected) {
                    total++;
                }
            }
        }

        static void fill(Box box, int count) {
            for (int i = 0; i < count; i++) {
                box.content = i;
            }
        }

        static void watched() {
            fill(new Box(), 4);
            Check.that(total != 0, "a read");
        }

        static synchronized long dropped(long argument) {
            calls++;
            return argument + 1;
        }

        static void dropping() throws Exception {
            calls = 0;
            Check.equal(10 + 6, 10 + dropped(1));
            Check.equal((Object) 6L, Program.class.getDeclaredMethod("dropped", long.class).invoke(null, 1L));
            Check.equal(4, calls);
        }

        static double forced(Object lock) {
            synchronized (lock) {
                return lock == null ? 0 : 1;
            }
        }

        static String name() {
            return "natural";
        }

        static void traced() {
            total += twice(21);
        }

        static int version() {
            return 1111;
        }

        static void swapped() {
            int found = version();
            Check.equal(2222, found);
        }

        static void spinning() {
            long turns = 0;
            while (calls >= 0) {
                turns++;
            }
        }
    }
}
