// A code cache that fills with code which is no longer called makes room, and keeps the code that is.
// hotspot: no
import java.lang.classfile.ClassFile;
import java.lang.constant.MethodTypeDesc;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;

public class ColdCode {
    static final int CLASSES = 400;

    /** Each class is hot for a moment, and stays loaded. */
    public static class Phases {
        public static int steady(int number) {
            return number + 1;
        }

        static Method square(Definer definer, String name) throws Exception {
            return definer.define(name, type -> type.withMethodBody("square", MethodTypeDesc.ofDescriptor("(I)I"),
                    ClassFile.ACC_PUBLIC | ClassFile.ACC_STATIC, code -> {
                        for (int step = 0; step < 200; step++) {
                            code.iload(0).dup().imul().loadConstant(step).ixor().istore(0);
                        }
                        code.iload(0).ireturn();
                    })).getMethod("square", int.class);
        }

        static void heat(Method method, Object expected) throws Exception {
            for (int call = 0; call < 500; call++) {
                Check.equal(expected, method.invoke(null, steady(6)));
            }
        }

        public static void main(String[] args) throws Exception {
            Definer definer = new Definer();
            List<Method> methods = new ArrayList<>(List.of(square(definer, "First")));
            Object expected = methods.getFirst().invoke(null, 7);
            heat(methods.getFirst(), expected);
            for (int index = 0; index < CLASSES; index++) {
                methods.add(square(definer, "Phase" + index));
                heat(methods.getLast(), expected);
            }
            heat(methods.getFirst(), expected);
        }
    }

    static long count(String log, String part) {
        return log.lines().filter(line -> line.contains(part)).count();
    }

    public static void main(String[] args) throws Exception {
        String log = Child.output(0, Phases.class, "-XX:ReservedCodeCacheSize=128k", "-Xbatch", "-XX:+PrintCompilation",
                "-XX:CompileCommand=compileonly,*::square", "-XX:CompileCommand=compileonly,*::steady");
        Check.equal(0, count(log, "no room"));
        Check.contains("Phase" + (CLASSES - 1) + "::square #", log);
        Check.contains("First::square made not entrant: cold", log);
        Check.equal(2, count(log, "First::square #"));
        Check.contains("::steady #", log);
        Check.equal(0, count(log, "::steady made not entrant"));
        Check.done();
    }
}
