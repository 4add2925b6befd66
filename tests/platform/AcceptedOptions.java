// Every kind of option that HotSpot takes starts the VM, also from files, and the listings show what came of them.
// jdk: 25 28
import com.sun.management.HotSpotDiagnosticMXBean;
import com.sun.management.VMOption;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;

public class AcceptedOptions {
    public static class Report {
        public static void main(String[] args) {
            System.out.println("max " + (Runtime.getRuntime().maxMemory() >> 20) + ", greeting " + System.getProperty("greeting"));
            HotSpotDiagnosticMXBean bean = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
            for (String name : System.getProperty("flags", "MaxHeapSize").split(",")) {
                VMOption option = bean.getVMOption(name);
                System.out.println(name + " is " + option.getValue() + " by " + option.getOrigin());
            }
        }
    }

    static void contains(String text, String... parts) {
        for (String part : parts) {
            Check.contains(part, text);
        }
    }

    static void everyKind() throws Exception {
        String output = Child.output(0, Report.class, "-XX:+UseG1GC", "-Xmx0x4000000", "-XX:ActiveProcessorCount=-1",
                "-XX:+UnlockDiagnosticVMOptions", "-XX:+UnlockExperimentalVMOptions", "-XX:+DebugNonSafepoints",
                "-XX:hashCode=5", "-XX:-CreateMinidumpOnCrash", "-XX:MetaspaceReclaimPolicy=balanced",
                "-XX:AllocatePrefetchDistance=-1", "-XX:CompileThresholdScaling=1.5", "-XX:MaxInlineSize=0x20",
                "-XX:OnError=a", "-XX:OnError:=b", "-XX:OnError=c", "-XX:FlightRecorderOptions:stackdepth=128",
                "--illegal-access=permit", "--finalization=enabled", "-Xminf0.2", "-Xmaxf0.8", "-Xprof", "-Xlog:async",
                "-XX:CompileCommand=quiet", "-XX:CompileCommand=inline,java.lang.String::length",
                "-XX:CompileCommand=BackgroundCompilation,a/B.m(I)V,false", "-XX:CompileCommand=MaxNodeLimit,*.*,90000",
                "-XX:CompileCommand=option,a.B::m,Vectorize", "-XX:CompileOnly=a.B::m,c/D.*,", "-XX:-StackTraceInThrowable",
                "-Xlog:gc:a.log:uptime:filecount=5:", "-Xlog:safepoint:a.log::ignored=1",
                "-Dflags=CreateCoredumpOnCrash,MaxInlineSize,CompileThresholdScaling,OnError,ActiveProcessorCount,MaxGCPauseMillis");
        contains(output, "max 64,", "CreateCoredumpOnCrash is false by VM_CREATION", "MaxInlineSize is 32 by",
                "CompileThresholdScaling is 1.5 by", "OnError is b\nc by", "ActiveProcessorCount is -1 by");
    }

    static void refusals() throws Exception {
        contains(Child.output(1, Report.class, "-XX:MaxInlineSizes=1"), "Unrecognized VM option", "Did you mean 'MaxInlineSize");
        contains(Child.output(1, Report.class, "-XX:MaxInlineSize=big"), "Improperly specified VM option 'MaxInlineSize=big'");
        contains(Child.output(1, Report.class, "-XX:CompileCommand=frobnicate,A::b"), "Unrecognized option 'frobnicate'");
        contains(Child.output(1, Report.class, "--finalization=never"), "Invalid finalization value");
        contains(Child.output(1, Report.class, "-XX:Flags=absent"), "Could not open settings file");
        contains(Child.output(1, Report.class, "-XX:VMOptionsFile=absent"), "Could not open options file 'absent'");
    }

    static void files() throws Exception {
        Files.writeString(Path.of("my flags"), "# A comment\r\n+UseG1GC\r\nMaxHeapSize=32m\r\nMaxInlineSize=7\r\n");
        Files.writeString(Path.of("my options"), "-Xmx48m\r\n\"-Dgreeting=good day\"\r\n-XX:Flags='my flags'\r\n");
        ProcessBuilder builder = Child.builder(Report.class, "-XX:VMOptionsFile=my options", "-Dflags=MaxInlineSize,MaxHeapSize,MaxFDLimit");
        builder.environment().put("JAVA_TOOL_OPTIONS", "-XX:+MaxFDLimit");
        contains(Child.output(0, builder.start()), "max 48, greeting good day", "MaxInlineSize is 7 by CONFIG_FILE",
                "MaxHeapSize is 50331648 by VM_CREATION", "MaxFDLimit is true by ENVIRON_VAR");
        Files.writeString(Path.of("nested"), "-XX:VMOptionsFile=nested");
        contains(Child.output(1, Report.class, "-XX:VMOptionsFile=nested"), "may not refer to a VM options file");
    }

    static void listings() throws Exception {
        String output = Child.output(0, Report.class, "-XX:+UseG1GC", "-Xss2m", "-XX:+PrintFlagsFinal", "-XX:+PrintCommandLineFlags",
                "-XX:+PrintVMOptions", "-XX:-UseCompressedOops");
        contains(output, "[Global flags]\n", "-XX:ThreadStackSize=2048 ", "-XX:-UseCompressedOops ", "VM option '+UseG1GC'",
                "\n     intx ThreadStackSize                          = 2048                                   {pd product} {command line}\n",
                "\n   double MinRAMPercentage                         = 50.000000                                 {product} {default}\n");
        var heap = Pattern.compile(" MaxHeapSize += (\\d+) +\\{product} \\{ergonomic}").matcher(output);
        Check.that(heap.find(), output);
        contains(output, "max " + (Long.parseLong(heap.group(1)) >> 20) + ",", "MaxHeapSize is " + heap.group(1) + " by ERGONOMIC");

        String initial = Child.output(0, Report.class, "-Xss2m", "-XX:+PrintFlagsInitial");
        Check.that(initial.matches("(?s).* MaxFDLimit += true .*") && !initial.contains("{command line}") && !initial.contains("greeting"), initial);
    }

    static void changesByTheBean() {
        HotSpotDiagnosticMXBean bean = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        bean.setVMOption("HeapDumpPath", "dumps");
        bean.setVMOption("MaxHeapFreeRatio", "90");
        Check.equal("90", bean.getVMOption("MaxHeapFreeRatio").getValue());
        Check.equal(VMOption.Origin.MANAGEMENT, bean.getVMOption("HeapDumpPath").getOrigin());
        Check.that(bean.getDiagnosticOptions().stream().anyMatch(option -> option.getValue().equals("dumps")), "it is listed");
        Check.thrown(IllegalArgumentException.class, () -> bean.setVMOption("MaxHeapFreeRatio", "-1"));
        Check.thrown(IllegalArgumentException.class, () -> bean.setVMOption("MaxHeapSize", "1"));
    }

    public static void main(String[] args) throws Exception {
        everyKind();
        refusals();
        files();
        listings();
        changesByTheBean();
        Check.done();
    }
}
