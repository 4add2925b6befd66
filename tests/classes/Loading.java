// Class loaders, what they refuse to define, and hidden classes (JVMS 5.3).
// jdk: 25 28
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodHandles.Lookup.ClassOption;
import java.util.Arrays;
import java.util.function.IntSupplier;

public class Loading {
    public static class Counter implements IntSupplier {
        static int count;

        public int getAsInt() { return ++count; }
    }

    static int next(Class<?> counter) throws Exception {
        return ((IntSupplier) counter.getConstructor().newInstance()).getAsInt();
    }

    static void eachLoaderHasItsOwnClass() throws Exception {
        Definer loader = new Definer();
        Class<?> copy = loader.define(Definer.bytesOf(Counter.class));
        Check.equal(1, next(Counter.class));
        Check.equal(1, next(copy));
        Check.equal(loader, copy.arrayType().getClassLoader());
        Check.equal(copy.arrayType(), Class.forName("[LLoading$Counter;", false, loader));
        Check.thrown(ClassCastException.class, () -> ((Counter) copy.getConstructor().newInstance()).getAsInt());
        Check.contains("duplicate class definition",
                Check.thrown(LinkageError.class, () -> loader.define(Definer.bytesOf(Counter.class))).getMessage());
        Check.equal(null, String.class.getClassLoader());
        Check.equal(ClassLoader.getPlatformClassLoader(), java.sql.Date.class.getClassLoader());
        for (String name : new String[] {"Absent", "java/lang/String", "[V", "[LAbsent;", "int", ""}) {
            Check.thrown(ClassNotFoundException.class, () -> Class.forName(name));
        }
    }

    static void badFilesAreRefused() {
        byte[] good = Definer.bytesOf(Counter.class);
        for (int length : new int[] {0, 9, good.length / 2, good.length - 1, good.length + 1}) {
            Check.thrown(ClassFormatError.class, () -> new Definer().define(Arrays.copyOf(good, length)));
        }
        Check.thrown(UnsupportedClassVersionError.class, () -> new Definer().define("A", c -> c.withVersion(99, 0)));
        Check.thrown(NoClassDefFoundError.class, () -> new Definer() {
            { defineClass("Other", good, 0, good.length); }
        });
    }

    static void badSupertypesAreRefused() {
        Check.thrown(NoClassDefFoundError.class, () -> extend(ClassDesc.of("Absent")));
        Check.thrown(ClassCircularityError.class, () -> new Definer() {
            @Override
            protected Class<?> findClass(String name) {
                return define(name, c -> c.withSuperclass(ClassDesc.of(name.equals("A") ? "B" : "A")));
            }
        }.loadClass("A"));
        Check.thrown(IncompatibleClassChangeError.class, () -> extend(CD_String));
        Check.thrown(IncompatibleClassChangeError.class, () -> extend(CD_List));
        Check.thrown(IncompatibleClassChangeError.class, () -> implement(CD_Number));
        Check.thrown(IncompatibleClassChangeError.class, () -> implement(CD_ConstantDesc));
        Check.thrown(IllegalAccessError.class, () -> extend(ClassDesc.of("java.util.ImmutableCollections")));
    }

    static void extend(ClassDesc superclass) {
        new Definer().define("A", c -> c.withSuperclass(superclass));
    }

    static void implement(ClassDesc supertype) {
        new Definer().define("A", c -> c.withInterfaceSymbols(supertype));
    }

    public static Counter make() {
        return new Counter();
    }

    static void loadersMustAgreeOnSharedSignatures() {
        Definer loader = new Definer();
        loader.define(Definer.bytesOf(Counter.class));
        MethodTypeDesc makes = MethodTypeDesc.of(ClassDesc.of("Loading$Counter"));
        Class<?> caller = loader.define("Caller", c -> c.withMethodBody("run", MTD_void, ACC_PUBLIC | ACC_STATIC,
                code -> code.invokestatic(ClassDesc.of("Loading"), "make", makes).return_()));
        Check.contains("loader constraint", Check.thrown(LinkageError.class, () -> Definer.call(caller, "run")).getMessage());
    }

    static void hiddenClassesHaveNoName() throws Exception {
        byte[] bytes = Definer.bytesOf(Counter.class);
        Class<?> hidden = MethodHandles.lookup().defineHiddenClass(bytes, true, ClassOption.NESTMATE).lookupClass();
        Check.that(hidden.isHidden() && hidden.getName().startsWith("Loading$Counter/"), hidden.getName());
        Check.equal(Loading.class, hidden.getNestHost());
        Check.thrown(IncompatibleClassChangeError.class, hidden::getDeclaringClass);
        Check.equal(1, next(hidden));
        Check.thrown(ClassNotFoundException.class, () -> Class.forName(hidden.getName()));
    }

    public static void main(String[] args) throws Exception {
        eachLoaderHasItsOwnClass();
        badFilesAreRefused();
        badSupertypesAreRefused();
        loadersMustAgreeOnSharedSignatures();
        hiddenClassesHaveNoName();
        Check.done();
    }
}
