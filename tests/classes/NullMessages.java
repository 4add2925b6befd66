// How the message of a NullPointerException names an expression that it knows only in part.
// jdk: 25 28
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassTransform;
import java.lang.classfile.MethodTransform;
import java.lang.classfile.CodeTransform;

public class NullMessages {
    static boolean yes = true;
    static String[] left = new String[1], right = new String[1];
    static int[][][][][][][] deep = new int[1][1][1][1][1][1][];

    /** This is run without the names of its variables. */
    public static class Nameless {
        public static void storedLater(String text) {
            while (true) {
                text.length();
                text = null;
            }
        }

        public static void storedEarlier(String text) {
            if (text == null) text = null;
            text.length();
        }
    }

    static void blames(String expression, Check.Action action) {
        Check.contains(" because \"" + expression + "\" is null", Check.thrown(NullPointerException.class, action).getMessage());
    }

    public static void main(String[] args) {
        blames("<array>[0]", () -> (yes ? left : right)[0].length());
        blames("<array>[...]", () -> (yes ? left : right)[yes ? 0 : 1].length());
        blames("<array>[0][0]", () -> (new String[1][1])[0][0].length());
        blames("NullMessages.left[<array>[0]]", () -> left[(new int[1])[0]].length());
        blames("NullMessages.left[...]", () -> left[left.length - 1].length());
        blames("<array>[0][0][0][0][0]", () -> deep[0][0][0][0][0][0][0]++);

        ClassFile stripping = ClassFile.of(ClassFile.DebugElementsOption.DROP_DEBUG);
        var rewrite = ClassTransform.transformingMethods(MethodTransform.transformingCode(CodeTransform.ACCEPT_ALL));
        Class<?> nameless = new Definer().define(stripping.transformClass(stripping.parse(Definer.bytesOf(Nameless.class)), rewrite));
        blames("<parameter1>", () -> Definer.call(nameless, "storedLater", "text"));
        blames("<local0>", () -> Definer.call(nameless, "storedEarlier", (Object) null));
        Check.done();
    }
}
