import com.sun.jdi.*;
import com.sun.jdi.connect.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;
import java.nio.file.*;
import java.util.*;

/** A class of the test in another VM, under JDI. That VM gets the flags in the property {@code debuggee}. */
public final class DebugSession {
    public final VirtualMachine vm;
    public final EventRequestManager requests;
    public final ReferenceType main;
    private final Process process;
    private final Deque<Event> pending = new ArrayDeque<>();
    /** The thread of the last event. */
    public ThreadReference thread;

    /** Leaves the VM suspended, with its main class prepared. */
    public DebugSession(Class<?> program, String... flags) throws Exception {
        ListeningConnector connector = Bootstrap.virtualMachineManager().listeningConnectors().stream()
                .filter(it -> it.name().endsWith("SocketListen")).findFirst().orElseThrow();
        Map<String, Connector.Argument> arguments = connector.defaultArguments();
        arguments.get("localAddress").setValue("127.0.0.1");
        arguments.get("port").setValue("0");
        arguments.get("timeout").setValue("60000");
        String port = connector.startListening(arguments).replaceAll(".*:", "");
        List<String> all = new ArrayList<>(List.of(flags));
        all.addAll(debuggeeFlags());
        all.add("-agentlib:jdwp=transport=dt_socket,address=127.0.0.1:" + port);
        process = Child.builder(program, all.toArray(String[]::new)).redirectOutput(Path.of("debuggee.txt").toFile()).start();
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
        vm = connector.accept(arguments);
        connector.stopListening(arguments);
        requests = vm.eventRequestManager();
        Check.that(vm.eventQueue().remove().eventIterator().next() instanceof VMStartEvent, "the VM starts");
        ClassPrepareRequest prepare = requests.createClassPrepareRequest();
        prepare.addClassFilter(program.getName());
        main = once(prepare, ClassPrepareEvent.class).referenceType();
    }

    public static List<String> debuggeeFlags() {
        return Arrays.stream(System.getProperty("debuggee", "").split(",")).filter(it -> !it.isEmpty()).toList();
    }

    /** Resumes the VM, unless an event is left from its last stop. The next event must be of this type. */
    public <E extends Event> E next(Class<E> type) throws Exception {
        if (pending.isEmpty()) {
            vm.resume();
            EventSet events = vm.eventQueue().remove(60_000);
            Check.that(events != null, "a " + type.getSimpleName() + " comes");
            pending.addAll(events);
        }
        Event event = pending.remove();
        Check.that(type.isInstance(event), "a " + type.getSimpleName() + ", not " + event + " after " + output());
        if (event instanceof LocatableEvent located) {
            thread = located.thread();
        }
        return type.cast(event);
    }

    /** Runs until the request has its first event. */
    public <E extends Event> E once(EventRequest request, Class<E> type) throws Exception {
        request.enable();
        E event = next(type);
        requests.deleteEventRequest(request);
        return event;
    }

    public Method method(String name) {
        return main.methodsByName(name).getFirst();
    }

    /** A line of a method of the main class, counted from its first. */
    public Location line(String method, int index) throws Exception {
        return method(method).allLineLocations().get(index);
    }

    public void runTo(String method, int line) throws Exception {
        Location wanted = line(method, line);
        Check.equal(wanted, once(requests.createBreakpointRequest(wanted), BreakpointEvent.class).location());
    }

    public Location step(int depth) throws Exception {
        StepRequest request = requests.createStepRequest(thread, StepRequest.STEP_LINE, depth);
        request.addClassExclusionFilter("java.*");
        request.addClassExclusionFilter("jdk.*");
        return once(request, StepEvent.class).location();
    }

    public Value local(int depth, String name) throws Exception {
        StackFrame frame = thread.frame(depth);
        return frame.getValue(frame.visibleVariableByName(name));
    }

    public void setLocal(int depth, String name, Value value) throws Exception {
        StackFrame frame = thread.frame(depth);
        frame.setValue(frame.visibleVariableByName(name), value);
    }

    public static Value field(Value object, String name) {
        ObjectReference holder = (ObjectReference) object;
        return holder.getValue(holder.referenceType().fieldByName(name));
    }

    public Value call(Value receiver, String name) throws Exception {
        ObjectReference object = (ObjectReference) receiver;
        return object.invokeMethod(thread, object.referenceType().methodsByName(name).getFirst(), List.of(), 0);
    }

    private String output() throws Exception {
        return Files.readString(Path.of("debuggee.txt"));
    }

    /** Lets the program run to its end, which must be {@link Check#done}. Answers what it has printed. */
    public String finish() throws Exception {
        next(VMDeathEvent.class);
        Check.equal(0, process.waitFor());
        Check.contains("Checks passed", output());
        return output();
    }
}
