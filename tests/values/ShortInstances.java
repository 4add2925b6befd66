// Classes go on working once their instances have become short.
// flags: --enable-preview --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED -Xmx16m -Xbatch
// also: -XX:+VerifyAfterGC -XX:-UseCompactObjectHeaders
// hotspot: no
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.AccessFlags;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassTransform;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import jdk.internal.misc.Unsafe;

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

    static class First { byte a; Span x; }
    static class Second extends First { byte b; Span y; }
    static class Third extends Second { byte c; Span z; }
    static class WithReferences { byte a, b, c; Object x, y, z; }

    static void smallFieldsShareAWord() {
        Object[] kept = {new Third()};
        Layouts.shorten(Third::new);
        Check.equal(Unsafe.getUnsafe().getObjectSize(new WithReferences()), Unsafe.getUnsafe().getObjectSize(kept[0]));
    }

    public value record Tiny(short number) {}

    public static class Small { byte b; }

    /** It has a gap before its wide field, which the marker of a subclass's value could fill. */
    public static class Gapped extends Small { long l; Span span; }

    public static class Strict extends Gapped {
        public final Span first;
        public final Tiny second;

        public Strict(Span span, Tiny tiny) {
            first = span;
            second = tiny;
            super();
        }
    }

    /** Only in records and value classes does javac make fields strict. */
    static void strictFieldsOfASubclass() throws Exception {
        ClassTransform strictly = ClassTransform.transformingFields((builder, part) -> builder.withFlags(
                ClassFile.ACC_PUBLIC | ClassFile.ACC_FINAL | ClassFile.ACC_STRICT_INIT));
        Class<?> strict = new Definer().define(ClassFile.of().transformClass(ClassFile.of().parse(Definer.bytesOf(Strict.class)), strictly));
        var constructor = strict.getConstructors()[0];
        Object[] kept = {constructor.newInstance(new Span(1, 2, 3), new Tiny((short) 4)), null};
        long size = Unsafe.getUnsafe().getObjectSize(kept[0]);
        Layouts.shorten(Gapped::new);
        Check.that(Unsafe.getUnsafe().getObjectSize(kept[0]) < size, "it is short");
        for (int i = 0; i < 20_000; i++) {
            kept[1] = constructor.newInstance(new Span(1, 2, 3), new Tiny((short) 4));
        }
        for (Object instance : kept) {
            Check.equal(new Span(1, 2, 3), strict.getField("first").get(instance));
            Check.equal(new Tiny((short) 4), strict.getField("second").get(instance));
        }
    }

    public static void main(String[] args) throws Exception {
        subclassOfRecord();
        newOnesAreEmpty();
        smallFieldsShareAWord();
        strictFieldsOfASubclass();
        Check.done();
    }
}
