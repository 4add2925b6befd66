import java.util.ArrayList;
import java.util.List;

/** Does what its first argument says, so that the way in which the process ends can be seen from outside. */
public class Probe {
    static int recurse() {
        return recurse() + 1;
    }

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "echo" -> System.out.println(List.of(args).subList(1, args.length));
            case "property" -> System.out.println(System.getProperty(args[1]));
            case "version" -> System.out.println(ModuleLayer.boot().findModule(args[1]).get().getDescriptor().toNameAndVersion());
            case "assert" -> { assert false : "enabled"; }
            case "throw" -> throw new IllegalStateException("thrown", new ArithmeticException());
            case "recurse" -> recurse();
            case "hoard" -> {
                for (List<long[]> hoard = new ArrayList<>(); ; ) {
                    hoard.add(new long[1000]);
                }
            }
            case "exit" -> {
                Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
                System.exit(42);
            }
            case "outlive" -> {
                Thread main = Thread.currentThread();
                Thread.ofPlatform().daemon().start(() -> { while (true) {} });
                Thread.ofPlatform().start(() -> {
                    while (main.isAlive()) {
                        Thread.yield();
                    }
                    System.out.println("after main");
                });
            }
            case "terminate" -> {
                Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
                new ProcessBuilder("sh", "-c", "kill -TERM " + ProcessHandle.current().pid()).start();
                Thread.currentThread().join();
            }
            default -> throw new IllegalArgumentException(args[0]);
        }
    }
}
