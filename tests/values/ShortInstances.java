// Classes go on working once their instances have become short.
// flags: --enable-preview -Xmx16m -Xbatch
// also: -XX:+VerifyAfterGC -XX:-UseCompactObjectHeaders
// hotspot: no
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.AccessFlags;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassTransform;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;

public class ShortInstances {
    public value record Span(long from, long to, long step) {}

    static class Holder {
        Span first, second;
    }

    /** Compiled code allocates them short, also on its slow path, where the runtime would set an owner word. */
    static void newOnesAreEmpty() {
        Layouts.shorten(Holder::new);
        Holder[] latest = new Holder[1000];
        for (int i = 0; i < 2_000_000; i++) {
            Holder holder = latest[i % latest.length] = new Holder();
            Check.that(holder.first == null && holder.second == null, "a new object's fields are null");
        }
    }

    public record Open(Span span) {}

    /** A record need not be final to the VM, and then a subclass puts fields behind its own. */
    static void subclassOfRecord() throws Exception {
        Definer definer = new Definer();
        ClassTransform unsealing = (builder, part) -> {
            if (part instanceof AccessFlags flags) {
                builder.withFlags(flags.flagsMask() & ~ClassFile.ACC_FINAL);
            } else {
                builder.with(part);
            }
        };
        Class<?> open = definer.define(ClassFile.of().transformClass(ClassFile.of().parse(Definer.bytesOf(Open.class)), unsealing));
        ClassDesc parent = ClassDesc.of(open.getName());
        MethodTypeDesc type = MethodTypeDesc.of(CD_void, ClassDesc.of(Span.class.getName()));
        Class<?> child = definer.define("Subclass", builder -> builder.withSuperclass(parent)
                .withField("extra", CD_long, ClassFile.ACC_PUBLIC)
                .withMethodBody(INIT_NAME, type, ClassFile.ACC_PUBLIC, code -> code.aload(0).aload(1).invokespecial(parent, INIT_NAME, type).return_()));
        Object instance = child.getConstructors()[0].newInstance(new Span(1, 2, 3));
        child.getField("extra").setLong(instance, -1);
        Check.equal(new Span(1, 2, 3), open.getMethod("span").invoke(instance));
        Check.equal(-1L, child.getField("extra").getLong(instance));
    }

    public static void main(String[] args) throws Exception {
        subclassOfRecord();
        newOnesAreEmpty();
        Check.done();
    }
}
