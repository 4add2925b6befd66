// Deep hierarchies, methods of 64 KB and deeply nested values end in a result or a Java error. Work that grew
// exponentially with any of them would not end.
// hotspot: no
// flags: --enable-preview
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.ClassBuilder;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Label;
import java.lang.classfile.attribute.StackMapFrameInfo;
import java.lang.classfile.attribute.StackMapTableAttribute;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;

public class Extremes {
    static final MethodTypeDesc GIVES_INT = MethodTypeDesc.of(CD_int);

    static ClassDesc named(String prefix, int number) {
        return ClassDesc.of(prefix + number);
    }

    static void constructor(ClassBuilder builder, ClassDesc parent) {
        builder.withSuperclass(parent).withMethodBody(INIT_NAME, MTD_void, ACC_PUBLIC,
                code -> code.aload(0).invokespecial(parent, INIT_NAME, MTD_void).return_());
    }

    static void constant(ClassBuilder builder, String name, int value) {
        builder.withMethodBody(name, GIVES_INT, ACC_PUBLIC, code -> code.loadConstant(value).ireturn());
    }

    static Object run(Definer loader, String name, Consumer<CodeBuilder> body) throws Throwable {
        return Definer.call(loader.define(name, it -> it.withMethodBody("run", GIVES_INT, ACC_PUBLIC | ACC_STATIC, body)), "run");
    }

    static CodeBuilder make(CodeBuilder code, ClassDesc type) {
        return code.new_(type).dup().invokespecial(type, INIT_NAME, MTD_void);
    }

    static void classChain(int depth) throws Throwable {
        Definer loader = new Definer();
        for (int i = 0; i < depth; i++) {
            int level = i;
            loader.define("C" + i, builder -> {
                constructor(builder, level == 0 ? CD_Object : named("C", level - 1));
                constant(builder.withField("f" + level, CD_Object, ACC_PUBLIC), "level", level);
            });
            Class.forName("C" + i, true, loader);
        }
        Check.equal(depth - 1, run(loader, "User",
                code -> make(code, named("C", depth - 1)).checkcast(named("C", depth / 2)).invokevirtual(named("C", 0), "level", GIVES_INT).ireturn()));
    }

    /** Linking and initializing start from the bottom. */
    static void bottomlessChain(int depth) throws Throwable {
        Definer loader = new Definer();
        for (int i = 0; i < depth; i++) {
            ClassDesc parent = i == 0 ? CD_Object : named("C", i - 1);
            loader.define("C" + i, builder -> builder.withSuperclass(parent));
        }
        try {
            Class.forName("C" + (depth - 1), true, loader);
        } catch (StackOverflowError tooDeep) {
            Check.equal("C0", Class.forName("C0", false, loader).getName());
        }
        // The errors that the VM makes at the end of the stack are as usable as before.
        Check.equal("message", new ExceptionInInitializerError("message").getMessage());
        Check.equal("message", new NoClassDefFoundError("message").getMessage());
    }

    /** Each interface extends both of the level above, so there are 2^depth paths to the top. */
    static void diamonds(int depth, boolean withDefaults) throws Throwable {
        Definer loader = new Definer();
        for (int i = 0; i < depth; i++) {
            int level = i;
            for (String side : List.of("L", "R")) {
                loader.define(side + i, builder -> {
                    builder.withFlags(ACC_PUBLIC | ACC_INTERFACE | ACC_ABSTRACT);
                    builder.withInterfaceSymbols(level == 0 ? List.of() : List.of(named("L", level - 1), named("R", level - 1)));
                    if (side.equals("L") && (withDefaults || level == 0)) {
                        constant(builder, "level", level);
                    }
                });
                Class.forName(side + i, false, loader).getDeclaredMethods();
            }
        }
        ClassDesc bottom = named("Bottom", 0);
        loader.define("Bottom0", builder -> constructor(builder.withInterfaceSymbols(named("L", depth - 1)), CD_Object));
        Check.equal(withDefaults ? depth - 1 : 0,
                run(loader, "User", code -> make(code, bottom).invokeinterface(named("L", 0), "level", GIVES_INT).ireturn()));
        Check.thrown(NoSuchFieldError.class, () -> run(loader, "Other", code -> code.getstatic(bottom, "absent", CD_int).ireturn()));
    }

    /** A loop around blocks that are laid out against the order in which they run, each in a handler's range. */
    static void hugeMethod(int blocks) throws Throwable {
        Check.equal(blocks * 20, run(new Definer(), "Huge", code -> {
            int locals = blocks / 4;
            for (int local = 1; local <= locals; local++) {
                code.aconst_null().astore(local);
            }
            List<Label> labels = new ArrayList<>();
            List<StackMapFrameInfo> frames = new ArrayList<>();
            List<StackMapFrameInfo.VerificationTypeInfo> types = new ArrayList<>(List.of(StackMapFrameInfo.SimpleVerificationTypeInfo.INTEGER));
            types.addAll(Collections.nCopies(locals, StackMapFrameInfo.ObjectVerificationTypeInfo.of(CD_Object)));
            for (int i = 0; i <= blocks + 1; i++) {
                labels.add(code.newLabel());
            }
            labels.forEach(label -> frames.add(StackMapFrameInfo.of(label, types, List.of())));
            Label handler = code.newLabel(), done = labels.getLast();
            frames.add(StackMapFrameInfo.of(handler, types, List.of(StackMapFrameInfo.ObjectVerificationTypeInfo.of(CD_Throwable))));
            code.iconst_0().istore(0).branch(java.lang.classfile.Opcode.GOTO_W, labels.get(blocks));
            code.labelBinding(labels.getFirst()).invokestatic(ClassDesc.of("java.lang.System"), "gc", MTD_void);
            Label again = code.newLabel();
            code.iload(0).loadConstant(blocks * 20).if_icmplt(again).branch(java.lang.classfile.Opcode.GOTO_W, done);
            code.labelBinding(again).branch(java.lang.classfile.Opcode.GOTO_W, labels.get(blocks));
            frames.add(1, StackMapFrameInfo.of(again, types, List.of()));
            for (int i = 1; i <= blocks; i++) {
                code.labelBinding(labels.get(i)).iinc(0, 1).aload(1 + i % locals).pop().goto_(labels.get(i - 1));
                code.exceptionCatchAll(labels.get(i), labels.get(i + 1), handler);
            }
            code.labelBinding(done).iload(0).ireturn().labelBinding(handler).athrow();
            code.with(StackMapTableAttribute.of(frames));
        }));
    }

    value record Link(int number, Link next) {}

    static Link chain(int length, int last) {
        Link link = new Link(last, null);
        for (int i = 0; i < length; i++) {
            link = new Link(i, link);
        }
        return link;
    }

    static void nestedValues(int depth) {
        Check.that(chain(depth, 1) == chain(depth, 1) && chain(depth, 1) != chain(depth, 2), "compared to the end");
        Check.equal(System.identityHashCode(chain(depth, 1)), System.identityHashCode(chain(depth, 1)));
    }

    /** An argument divides all sizes, to see how the times grow. */
    public static void main(String[] args) throws Throwable {
        int divisor = args.length > 0 ? Integer.parseInt(args[0]) : 1;
        for (Check.Action action : List.<Check.Action>of(
                () -> classChain(2000 / divisor),
                () -> bottomlessChain(6000 / divisor),
                () -> diamonds(200 / divisor, false),
                () -> diamonds(200 / divisor, true),
                () -> hugeMethod(5000 / divisor),
                () -> nestedValues(400_000 / divisor))) {
            long start = System.nanoTime();
            action.run();
            System.out.println((System.nanoTime() - start) / 1_000_000 + " ms");
        }
        Check.done();
    }
}
