import com.sun.jdi.*;
import com.sun.jdi.connect.*;
import com.sun.jdi.request.*;

/**
 * Stands in for an IDE while benchmarks run. It takes each VM that connects, watches its classes and threads, and sets a breakpoint in cold code.
 * Arguments: the port on 127.0.0.1 and, to stop at uncaught exceptions too as {@code jdb} does, {@code uncaught}.
 */
public class Debugger {
    public static void main(String[] args) throws Exception {
        ListeningConnector connector = Bootstrap.virtualMachineManager().listeningConnectors().getFirst();
        var arguments = connector.defaultArguments();
        arguments.get("localAddress").setValue("127.0.0.1");
        arguments.get("port").setValue(args[0]);
        connector.startListening(arguments);
        while (true) {
            VirtualMachine vm = connector.accept(arguments);
            try {
                debug(vm, args.length > 1);
            } catch (VMDisconnectedException ended) {
                System.out.println("a VM has ended");
            }
        }
    }

    static void debug(VirtualMachine vm, boolean stopsAtUncaught) throws InterruptedException {
        var start = vm.eventQueue().remove();
        EventRequestManager requests = vm.eventRequestManager();
        for (EventRequest request : new EventRequest[] {
                requests.createClassPrepareRequest(), requests.createThreadStartRequest(), requests.createThreadDeathRequest()}) {
            request.setSuspendPolicy(EventRequest.SUSPEND_NONE);
            request.enable();
        }
        Method cold = vm.classesByName("java.lang.String").getFirst().methodsByName("stripIndent").getFirst();
        requests.createBreakpointRequest(cold.location()).enable();
        requests.createExceptionRequest(null, false, true).setEnabled(stopsAtUncaught);
        start.resume();
        while (true) {
            vm.eventQueue().remove().resume();
        }
    }
}
