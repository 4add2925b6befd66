// Classes that are garbage do not count against the limit on metadata, and a program can go on after reaching it.
// flags: -XX:MaxMetaspaceSize=12m
// jdk: 25 28
import java.lang.constant.ConstantDescs;
import java.lang.management.ManagementFactory;
import java.lang.ref.SoftReference;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

public class MetaspaceLimit {
    static final byte[] FILE = Definer.build("Wide", builder -> {
        for (int i = 0; i < 200; i++) {
            builder.withMethod("method" + i, ConstantDescs.MTD_void, Modifier.NATIVE, method -> {});
        }
    });

    static void define(int count, Consumer<Class<?>> keeper) {
        for (int i = 0; i < count; i++) {
            keeper.accept(new Definer().define(FILE));
        }
    }

    public static void main(String[] args) {
        List<Object> kept = new ArrayList<>();
        Consumer<Class<?>> strongly = kept::add;
        OutOfMemoryError error = null;
        try {
            define(5000, strongly);
        } catch (OutOfMemoryError e) {
            error = e;
        }
        int fitted = kept.size();
        kept.clear();
        Check.that(fitted > 20 && fitted < 5000, fitted + " classes fit");
        Check.equal("Metaspace", error.getMessage());
        define(3 * fitted, defined -> {});
        define(3 * fitted, defined -> kept.add(new SoftReference<>(defined)));
        kept.clear();
        for (var pool : ManagementFactory.getMemoryPoolMXBeans()) {
            if (pool.getName().equals("Metaspace")) {
                Check.equal(12 << 20, pool.getUsage().getMax());
            }
        }
        Check.done();
    }
}
