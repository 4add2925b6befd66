// jdk: 25 28
// flags: --add-exports=jdk.attach/sun.tools.attach=ALL-UNNAMED
// hotspot: no
import com.sun.tools.attach.AttachNotSupportedException;
import com.sun.tools.attach.AttachOperationFailedException;
import com.sun.tools.attach.VirtualMachine;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.InputStream;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import sun.tools.attach.HotSpotVirtualMachine;

/** The attach listener and the counters file, as the JDK's tools use them. */
public class Attaching {
    public static class Service {
        record Session(int id) {}

        static final List<Session> SESSIONS = new ArrayList<>();
        static final Class<?> CAUGHT = OutOfMemoryError.class;
        static Object[] hoard;

        public static void main(String[] args) throws Exception {
            for (int id = 0; id < 1234; id++) {
                SESSIONS.add(new Session(id));
            }
            byte[] ready = "ready\n".getBytes();
            FileInputStream in = new FileInputStream(FileDescriptor.in);
            FileOutputStream out = new FileOutputStream(FileDescriptor.out);
            // Linking needs memory, so both methods are called before the heap is full.
            out.write(ready, in.read(ready, 0, 0), 1);
            for (int size = Boolean.getBoolean("hoards") ? 1 << 12 : 0; size > 0; size /= 16) {
                try {
                    while (true) {
                        Object[] link = new Object[size];
                        link[0] = hoard;
                        hoard = link;
                    }
                } catch (OutOfMemoryError full) {
                    // Smaller arrays fill the gaps.
                }
            }
            out.write(ready, 1, ready.length - 1);
            in.read(ready, 0, 1);
            hoard = null;
        }
    }

    static Process start(String... flags) throws Exception {
        Process service = Child.start(Service.class, flags);
        Check.equal("ready", service.inputReader().readLine());
        return service;
    }

    static void end(Process service) throws Exception {
        service.getOutputStream().close();
        Child.output(0, service);
        Check.that(!Files.exists(socket(service)) && !Files.exists(counters(service)), "its files go with the VM");
    }

    static Path socket(Process service) {
        return Path.of("/tmp/.java_pid" + service.pid());
    }

    static Path counters(Process service) {
        return Path.of("/tmp/hsperfdata_" + System.getProperty("user.name"), "" + service.pid());
    }

    static HotSpotVirtualMachine attach(Process service) throws Exception {
        return (HotSpotVirtualMachine) VirtualMachine.attach("" + service.pid());
    }

    static String text(InputStream reply) throws Exception {
        try (reply) {
            return new String(reply.readAllBytes(), "UTF-8");
        }
    }

    /** Runs a tool on this VM. */
    static String tool(String name, String... arguments) throws Exception {
        List<String> command = new ArrayList<>(List.of(System.getProperty("java.home") + "/bin/" + name));
        command.addAll(List.of(arguments));
        return Child.output(0, new ProcessBuilder(command).redirectErrorStream(true).start());
    }

    static String send(Process service, String request) throws Exception {
        SocketChannel channel = SocketChannel.open(UnixDomainSocketAddress.of(socket(service)));
        channel.write(ByteBuffer.wrap(request.getBytes("ISO-8859-1")));
        channel.shutdownOutput();
        return text(Channels.newInputStream(channel));
    }

    static void operations(Process service) throws Exception {
        Check.that(!Files.exists(socket(service)), "nothing listens until a tool asks");
        HotSpotVirtualMachine vm = attach(service);
        for (Path file : List.of(socket(service), counters(service))) {
            Check.equal("rw-------", PosixFilePermissions.toString(Files.getPosixFilePermissions(file)));
        }
        Check.equal("green", vm.getSystemProperties().get("colour"));
        Check.equal("Attaching$Service", vm.getAgentProperties().get("sun.java.command"));
        Check.contains("at Attaching$Service.main(Attaching.java:", text(vm.remoteDataDump("")));
        Check.that(text(vm.heapHisto("-live")).matches("(?s).*: +1234 +\\d+  Attaching.Service.Session\n.*"), "a histogram");
        Check.contains("Heap dump file created", text(vm.dumpHeap(Path.of("a b.hprof").toAbsolutePath(), "-live")));
        Check.equal("", text(vm.setFlag("HeapDumpOnOutOfMemoryError", "1")));
        Check.equal("-XX:+HeapDumpOnOutOfMemoryError\n", text(vm.printFlag("HeapDumpOnOutOfMemoryError")));
        Check.contains("cannot be changed", Check.thrown(AttachOperationFailedException.class, () -> vm.setFlag("MaxHeapSize", "1")).getMessage());
        Check.contains("service:jmx:", vm.startLocalManagementAgent());
        Check.contains("Connection Type: local", text(vm.executeJCmd("ManagementAgent.status")));
        vm.localDataDump();
        service.inputReader().readLine();
        Check.contains("Full thread dump", service.inputReader().readLine());

        Files.delete(socket(service));
        Check.contains("Flatwhite 64-Bit VM for OpenJDK version", text(attach(service).executeJCmd("# a comment\nVM.version\nstop\nnonsense")));
    }

    static void badRequests(Process service) throws Exception {
        try (SocketChannel stalled = SocketChannel.open(UnixDomainSocketAddress.of(socket(service)))) {
            stalled.write(ByteBuffer.wrap("1\0jc".getBytes()));
            Check.contains("101\n", send(service, "9\0jcmd\0help\0\0\0"));
            Check.contains("-1\nThe request is incomplete", send(service, "1\0jcmd\0"));
            Check.contains("-1\nThe request is too large", send(service, "2\0" + Integer.MAX_VALUE + "\0jcmd\0"));
            Check.contains("-1\nOperation sing not recognized", send(service, "1\0sing\0\0\0\0"));
            Check.contains("-1\nThe name of the dump file is missing", send(service, "1\0dumpheap\0\0\0\0"));
            Check.contains("Did you mean VM.uptime?", send(service, "1\0jcmd\0VM.uptim\0\0\0"));
            Check.contains("0\nFlatwhite 64-Bit VM for OpenJDK version", send(service, "1\0jcmd\0VM.version\0\0\0"));
        }
    }

    static void tools(Process service) throws Exception {
        String id = "" + service.pid();
        Check.contains(id + " Attaching$Service -Dcolour=green", tool("jps", "-lv"));
        String[] lines = tool("jstat", "-gccause", id).strip().split("\n");
        List<String> heads = List.of(lines[0].strip().split(" +")), cells = List.of(lines[1].strip().split(" +"));
        Check.equal("2", cells.get(heads.indexOf("FGC")));
        Check.that(Double.parseDouble(cells.get(heads.indexOf("O"))) > 0, lines[1]);
        Check.contains("Heap Dump Initiated GC", lines[1]);
    }

    /** The commands that an incident needs allocate nothing. */
    static void fullHeap() throws Exception {
        Process service = start("-Xmx16m", "-Dhoards=true", "-XX:+StartAttachListener");
        Check.that(Files.exists(socket(service)), "it listens from the start");
        HotSpotVirtualMachine vm = attach(service);
        Check.contains("Attaching$Service.main", text(vm.executeJCmd("Thread.print -l")));
        Check.contains("1: ", text(vm.executeJCmd("GC.class_histogram")));
        Check.contains("Heap dump file created", text(vm.executeJCmd("GC.heap_dump full.hprof")));
        end(service);

        String jcmd = System.getProperty("java.home") + "/bin/jcmd %p ";
        String hook = "-XX:OnOutOfMemoryError=" + jcmd + "Thread.print;" + jcmd + "Thread.dump_to_file threads.txt";
        Process exhausted = Child.start(Service.class, "-Xmx16m", "-Dhoards=true", hook, "-XX:+ExitOnOutOfMemoryError");
        Check.contains("Attaching$Service.main", Child.output(3, exhausted));
        Check.that(!Files.exists(socket(exhausted)) && !Files.exists(counters(exhausted)), "an abrupt end removes the files too");
    }

    static void switches() throws Exception {
        Process killed = start();
        killed.destroyForcibly().waitFor();
        Process closed = start("-XX:+DisableAttachMechanism", "-XX:+StartAttachListener");
        Check.thrown(AttachNotSupportedException.class, () -> attach(closed));
        Path trigger = Files.createFile(Path.of(".attach_pid" + closed.pid()));
        new ProcessBuilder("sh", "-c", "kill -QUIT " + closed.pid()).start().waitFor();
        closed.inputReader().readLine();
        Check.contains("Full thread dump", closed.inputReader().readLine());
        Check.that(!Files.exists(socket(closed)), "the signal starts no listener");
        Files.delete(trigger);
        while (Files.exists(counters(killed))) {
            Thread.sleep(10);
        }
        end(closed);
        for (String flag : List.of("-XX:-UsePerfData", "-XX:+PerfDisableSharedMem")) {
            Process hidden = start(flag, "-Xrs");
            Check.that(!Files.exists(counters(hidden)) && Files.exists(socket(hidden)), flag);
            end(hidden);
        }
    }

    public static void main(String[] args) throws Exception {
        // With this eden, no collection follows those that the commands ask for.
        Process service = start("-Dcolour=green", "-Xmn16m");
        operations(service);
        badRequests(service);
        tools(service);
        end(service);
        fullHeap();
        switches();
        Check.done();
    }
}
