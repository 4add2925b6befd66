// jdk: 25 28
import java.net.*;
import java.nio.file.*;
import java.util.*;
import javax.management.*;
import javax.management.remote.*;

/** The JMX agent starts from properties or a file, and every attribute of the platform's beans can be read through it. */
public class JmxAgent {
    static final String JMX = "com.sun.management.jmxremote.";

    public static void main(String[] args) throws Exception {
        int port;
        try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            port = free.getLocalPort();
        }
        List<String> settings = List.of("port=" + port, "host=127.0.0.1", "ssl=false", "authenticate=false");
        Files.write(Path.of("my agent.properties"), settings.stream().map(JMX::concat).toList());
        Process served = Child.start(Served.class, "-Dcom.sun.management.config.file=my agent.properties",
                "-Djava.rmi.server.hostname=127.0.0.1", "--add-exports=java.base/jdk.internal.vm=ALL-UNNAMED");
        try {
            Check.equal("ready", served.inputReader().readLine());
            JMXServiceURL url = new JMXServiceURL("service:jmx:rmi:///jndi/rmi://127.0.0.1:" + port + "/jmxrmi");
            try (JMXConnector connector = JMXConnectorFactory.connect(url)) {
                MBeanServerConnection beans = connector.getMBeanServerConnection();
                Check.equal((Object) served.pid(), beans.getAttribute(new ObjectName("java.lang:type=Runtime"), "Pid"));
                readAll(beans);
            }
        } finally {
            served.getOutputStream().close();
        }
        Check.equal(0, served.waitFor());
        Check.contains("Invalid com.sun.management.jmxremote.port number", Child.output(1, Served.class, "-D" + JMX + "port=many"));
        Check.done();
    }

    static void readAll(MBeanServerConnection beans) throws Exception {
        for (ObjectName bean : beans.queryNames(new ObjectName("java.lang:*"), null)) {
            for (MBeanAttributeInfo attribute : beans.getMBeanInfo(bean).getAttributes()) {
                try {
                    beans.getAttribute(bean, attribute.getName());
                } catch (RuntimeMBeanException e) {
                    boolean isOptional = attribute.getName().matches(".*Threshold.*|BootClassPath");
                    Check.that(isOptional && e.getCause() instanceof UnsupportedOperationException, bean + " " + attribute.getName() + ": " + e);
                }
            }
        }
    }

    public static class Served {
        public static void main(String[] args) throws Exception {
            Properties forTools = (Properties) Class.forName("jdk.internal.vm.VMSupport").getMethod("getAgentProperties").invoke(null);
            Check.equal("JmxAgent$Served", forTools.getProperty("sun.java.command"));
            Check.contains("agent.properties -Djava.rmi", forTools.getProperty("sun.jvm.args"));
            System.out.println("ready");
            System.in.read();
        }
    }
}
