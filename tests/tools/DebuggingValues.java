// flags: --enable-preview
// hotspot: no
// also: -Ddebuggee=-XX:+DeoptimizeALot
// also: -Ddebuggee=-XX:+ScavengeALot,-XX:ScavengeALotInterval=50
import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;
import java.util.List;

/** A debugger sees a value as an ordinary object, whether it is scalarized or flat, and on a virtual thread too. */
public class DebuggingValues {
    public static void main(String[] args) throws Exception {
        DebugSession session = new DebugSession(Program.class, "--enable-preview", "-Xmx16m", "-Xbatch", "-XX:CompileThreshold=200",
                "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,*::cold");
        session.runTo("cold", 1);
        Check.that(session.thread.isVirtual(), "the thread is virtual");
        Value point = session.local(1, "point");
        Check.equal(List.of("20000", "1"), List.of(DebugSession.field(point, "x").toString(), DebugSession.field(point, "y").toString()));
        Check.equal("\"Point[x=20001, y=1]\"", session.call(session.local(1, "moved"), "toString").toString());
        Value line = session.local(2, "line");
        Check.equal("4", DebugSession.field(DebugSession.field(line, "end"), "y").toString());

        ArrayReference points = (ArrayReference) session.main.getValue(session.main.fieldByName("POINTS"));
        Check.equal(null, points.getValue(1));
        Check.equal("5", DebugSession.field(points.getValue(0), "x").toString());
        points.setValue(1, point);
        session.setLocal(1, "moved", points.getValue(0));

        ArrayReference objects = (ArrayReference) session.main.getValue(session.main.fieldByName("objects"));
        Check.equal("java.lang.Object[]", objects.referenceType().name());
        Check.equal("3", DebugSession.field(objects.getValue(3), "x").toString());
        objects.setValue(4, point);
        objects.setValue(5, session.vm.mirrorOf("text"));
        ObjectReference shortened = (ObjectReference) session.main.getValue(session.main.fieldByName("shortened"));
        Check.equal("8", DebugSession.field(DebugSession.field(shortened, "first"), "y").toString());
        Check.equal(null, DebugSession.field(shortened, "second"));
        shortened.setValue(shortened.referenceType().fieldByName("second"), line);

        // The thread is unmounted during the first step, and may go on on another carrier.
        session.runTo("yielding", 0);
        Check.equal(session.line("yielding", 1), session.step(StepRequest.STEP_OVER));
        Check.equal(session.line("made", 0), session.step(StepRequest.STEP_INTO));
        session.thread.popFrames(session.thread.frame(0));
        Check.equal(session.line("made", 0), session.step(StepRequest.STEP_INTO));
        session.thread.forceEarlyReturn(points.getValue(0));
        Location constructor = ((ObjectReference) point).referenceType().methodsByName("<init>").getFirst().location();
        session.once(session.requests.createBreakpointRequest(constructor), BreakpointEvent.class);
        Check.thrown(OpaqueFrameException.class, () -> session.thread.forceEarlyReturn(session.vm.mirrorOfVoid()));
        session.finish();
        Check.done();
    }

    value record Point(int x, int y) {}

    value record Line(Point start, Point end) {}

    static class Base {
        Point first;
    }

    static final class Derived extends Base {
        long plain;
        Line second;
    }

    public static class Program {
        static final int ROUNDS = 20_000;
        static final Point[] POINTS = {new Point(5, 6), null};
        static Object[] objects;
        static Derived shortened = new Derived();
        static int total;

        public static void main(String[] args) throws Exception {
            shortened.first = new Point(7, 8);
            Layouts.shorten(Derived::new);
            objects = Layouts.flat(i -> new Point(i, 0));
            Thread thread = Thread.ofVirtual().start(() -> {
                for (int i = 0; i < ROUNDS; i++) {
                    total += outer(i) + made(POINTS[0]).x;
                }
                Check.equal(5 + 3, outer(ROUNDS));
                Check.equal(new Point(ROUNDS, 1), POINTS[1]);
                Check.equal(List.of(new Point(3, 0), POINTS[1], "text"), List.of(objects[3], objects[4], objects[5]));
                Check.equal(new Line(POINTS[1], new Point(3, 4)), shortened.second);
                Check.equal(POINTS[0], yielding());
                Check.equal(2, new Point(1, 2).y);
                Check.done();
            });
            thread.join();
        }

        static void cold(int i) {
            if (i == ROUNDS) {
                total++;
            }
        }

        static int outer(int i) {
            Line line = new Line(new Point(i, 1), new Point(3, 4));
            return inner(line.start) + line.end.x;
        }

        static int inner(Point point) {
            Point moved = new Point(point.x + 1, point.y);
            cold(point.x);
            return moved.x;
        }

        static Point made(Point from) {
            return new Point(from.y, from.x);
        }

        static Point yielding() {
            Thread.yield();
            return made(POINTS[1]);
        }
    }
}
