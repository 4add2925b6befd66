// JNI and JVMTI see the same in a flat Object[] and in a short instance as in any other, but for the size.
// flags: --enable-preview
// hotspot: no
import java.util.Set;

public class AgentValues {
    static final String AGENT = """
        #define NATIVE(result, name, ...) JNIEXPORT result Java_AgentValues_00024Program_##name(JNIEnv *jni, jclass self, ##__VA_ARGS__)
        static char text[4096];
        #define NOTE(...) sprintf(text + strlen(text), __VA_ARGS__)

        static int is_to_convert;

        static void on_allocation(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject object, jclass class, jlong size) {
            if (is_to_convert && size > 1000 && is_class(class, "[Ljava/lang/Object;")) {
                is_to_convert = 0;
                JNI(SetObjectArrayElement, object, 0, class);
                JNI(SetObjectArrayElement, object, 0, NULL);
            }
        }

        JNIEXPORT jint Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
            jvmtiCapabilities capabilities = {.can_tag_objects = 1, .can_generate_sampled_object_alloc_events = 1};
            start(vm, capabilities, (jvmtiEventCallbacks) {.SampledObjectAlloc = on_allocation});
            return 0;
        }

        NATIVE(jboolean, convertNextSample) {
            int was_done = !is_to_convert;
            OK(SetHeapSamplingInterval, 0);
            ENABLE(SAMPLED_OBJECT_ALLOC);
            is_to_convert = 1;
            return was_done;
        }

        NATIVE(jlong, size, jobject object) { jlong size; OK(GetObjectSize, object, &size); return size; }
        NATIVE(jlong, swapTag, jobject object, jlong tag) { jlong old; OK(GetTag, object, &old); OK(SetTag, object, tag); return old; }
        NATIVE(jclass, classOf, jobject object) { return JNI(GetObjectClass, object); }

        NATIVE(jobject, swapElement, jobjectArray array, jint index, jobject element) {
            jobject old = JNI(GetObjectArrayElement, array, index);
            JNI(SetObjectArrayElement, array, index, element);
            return old;
        }

        NATIVE(jobject, swapField, jobject holder, jobject reflected, jobject value) {
            jfieldID field = JNI(FromReflectedField, reflected);
            jobject old = JNI(GetObjectField, holder, field);
            JNI(SetObjectField, holder, field, value);
            return old;
        }

        static jint count(jlong class, jlong size, jlong *tag, jint length, void *found) { *(jint *) found += *tag != 0; return 0; }

        NATIVE(jint, countTagged, jclass class) {
            jint found = 0;
            OK(IterateThroughHeap, 0, class, &(jvmtiHeapCallbacks) {.heap_iteration_callback = count}, &found);
            return found;
        }

        static jint on_reference(jvmtiHeapReferenceKind kind, const jvmtiHeapReferenceInfo *info, jlong class, jlong of_referrer,
                                 jlong size, jlong *tag, jlong *referrer, jint length, void *data) {
            return kind == JVMTI_HEAP_REFERENCE_FIELD || kind == JVMTI_HEAP_REFERENCE_ARRAY_ELEMENT ? JVMTI_VISIT_OBJECTS : 0;
        }

        static jint on_field(jvmtiHeapReferenceKind kind, const jvmtiHeapReferenceInfo *info, jlong class, jlong *tag, jvalue value, jvmtiPrimitiveType type, void *data) {
            if (type == JVMTI_PRIMITIVE_TYPE_LONG && value.j) NOTE("%ld;", (long) value.j);
            return 0;
        }

        NATIVE(jstring, follow, jobject start) {
            text[0] = 0;
            OK(FollowReferences, 0, NULL, start, &(jvmtiHeapCallbacks) {NULL, on_reference, on_field}, NULL);
            return JNI(NewStringUTF, text);
        }
        """;

    public static void main(String[] args) throws Exception {
        String agent = "-agentpath:" + NativeAgent.compile("values", AGENT);
        Check.contains("Checks passed", Child.output(0, Program.class, "--enable-preview", "-Xmx16m", agent));
        Check.done();
    }

    value record Span(long from, long to) {}

    static class Base {
        Span first;
    }

    static final class Derived extends Base {
        long plain = 9;
        Span second;
    }

    public static class Program {
        static Derived holder = new Derived();

        static native boolean convertNextSample();
        static native long size(Object object);
        static native long swapTag(Object object, long tag);
        static native Class<?> classOf(Object object);
        static native Object swapElement(Object[] array, int index, Object element);
        static native Object swapField(Object holder, java.lang.reflect.Field field, Object value);
        static native int countTagged(Class<?> type);
        static native String follow(Object start);

        /** The numbers other than zero that can be reached from an object. */
        static Set<String> numbers(Object start) {
            return Set.of(follow(start).split(";"));
        }

        static void array() {
            Object[] array = Layouts.flat(i -> i == 2 ? new Span(1, 2) : null);
            long withReferences = size(new String[Layouts.LENGTH]);
            Check.that(size(array) > withReferences && classOf(array) == Object[].class, "it is a flat Object[]");
            swapTag(array, 5);
            Check.equal(1, countTagged(Object[].class));
            Check.equal(null, swapElement(array, 3, new Span(3, 4)));
            Check.equal(Set.of("1", "2", "3", "4"), numbers(array));

            Check.equal(new Span(1, 2), swapElement(array, 2, "text"));
            Check.equal(withReferences, size(array));
            Check.equal(Set.of("3", "4"), numbers(array));
            Check.that(array[2] == "text" && array[3] == new Span(3, 4) && swapTag(array, 0) == 5, "it keeps its elements and its tag");
        }

        static void instance() throws Exception {
            holder.first = new Span(5, 6);
            long whenLong = size(holder), hash = holder.hashCode();
            Layouts.shorten(Derived::new);
            Check.that(size(holder) < whenLong && holder.hashCode() == hash, "it is short, and keeps its hash");
            Check.equal(null, swapField(holder, Derived.class.getDeclaredField("second"), new Span(7, 8)));
            Check.equal(Set.of("5", "6", "7", "8", "9"), numbers(holder));
            Check.equal(new Span(5, 6), swapField(holder, Base.class.getDeclaredField("first"), null));
            Check.that(holder.first == null && holder.second == new Span(7, 8) && holder.plain == 9, "Java sees what JNI has stored");
        }

        /** An array takes the way back before the code that asked for it has seen it. */
        static void sampled() {
            convertNextSample();
            for (int round = 0; round < 1000; round++) {
                Object[] array = Layouts.flat(i -> new Span(i, -i));
                Check.that(array[3] == new Span(3, -3) && array[Layouts.FILLED] == null, "it has its elements");
                if (convertNextSample()) {
                    return;
                }
            }
            throw new AssertionError("no flat array was sampled");
        }

        public static void main(String[] args) throws Exception {
            array();
            instance();
            sampled();
            Check.done();
        }
    }
}
