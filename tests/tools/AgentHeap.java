// jdk: 25 28
// also: -Ddebuggee=-XX:+ScavengeALot
import java.lang.ref.Reference;
import java.util.*;

/** Tags, heap walks, sampled allocations, and the events of collections and of compiled code. */
public class AgentHeap {
    static final String AGENT = """
        #define NATIVE(result, name, ...) JNIEXPORT result Java_AgentHeap_00024Program_##name(JNIEnv *jni, jclass self, ##__VA_ARGS__)
        enum { FREED, STARTS, FINISHES, SAMPLES, SAMPLED_IN_PLACE, COMPILED, EXHAUSTED, NATIVELY };
        static atomic_long counts[8];
        static char text[4096];
        #define NOTE(...) sprintf(text + strlen(text), __VA_ARGS__)

        static void on_free(jvmtiEnv *env, jlong tag) { counts[FREED] += tag; }
        static void on_collect(jvmtiEnv *env) { counts[STARTS]++; }
        static void on_collected(jvmtiEnv *env) { THAT(++counts[FINISHES] == counts[STARTS]); }

        static void on_sample(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject object, jclass class, jlong size) {
            if (!is_class(class, "LAgentHeap$Node;")) return;
            jmethodID method;
            jlocation location;
            OK(GetFrameLocation, thread, 0, &method, &location);
            counts[SAMPLED_IN_PLACE] += is_method(method, "allocate");
            // The object grows old before its fields are written.
            if (++counts[SAMPLES] % 200 == 0) OK(ForceGarbageCollection);
        }

        static void on_native(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject object, jclass class, jlong size) {
            counts[NATIVELY] += is_class(class, "[LAgentHeap$Node;");
        }

        static void on_code(jvmtiEnv *env, jmethodID method, jint size, const void *start, jint length, const jvmtiAddrLocationMap *map, const void *info) {
            counts[COMPILED] += size > 0 && is_method(method, "allocate");
        }

        static void on_exhausted(jvmtiEnv *env, JNIEnv *jni, jint flags, const void *reserved, const char *why) { counts[EXHAUSTED] = flags; }

        JNIEXPORT jint Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
            start(vm, (jvmtiCapabilities) {.can_tag_objects = 1, .can_generate_object_free_events = 1, .can_generate_garbage_collection_events = 1,
                    .can_generate_sampled_object_alloc_events = 1, .can_generate_compiled_method_load_events = 1,
                    .can_generate_resource_exhaustion_heap_events = 1, .can_generate_vm_object_alloc_events = 1},
                (jvmtiEventCallbacks) {.ObjectFree = on_free, .GarbageCollectionStart = on_collect, .GarbageCollectionFinish = on_collected,
                    .SampledObjectAlloc = on_sample, .CompiledMethodLoad = on_code, .ResourceExhausted = on_exhausted, .VMObjectAlloc = on_native});
            ENABLE(OBJECT_FREE); ENABLE(GARBAGE_COLLECTION_START); ENABLE(GARBAGE_COLLECTION_FINISH);
            ENABLE(COMPILED_METHOD_LOAD); ENABLE(RESOURCE_EXHAUSTED); ENABLE(VM_OBJECT_ALLOC);
            return 0;
        }

        NATIVE(jlong, count, jint which) { return counts[which]; }
        NATIVE(void, setTag, jobject object, jlong tag) { OK(SetTag, object, tag); }
        NATIVE(jlong, tag, jobject object) { jlong tag; OK(GetTag, object, &tag); return tag; }
        NATIVE(jlong, size, jobject object) { jlong size; OK(GetObjectSize, object, &size); return size; }

        NATIVE(jobject, tagged, jlong tag) {
            jint count;
            jobject *objects;
            OK(GetObjectsWithTags, 1, &tag, &count, &objects, NULL);
            return count == 1 ? objects[0] : NULL;
        }

        NATIVE(void, sample, jint interval) {
            counts[SAMPLES] = counts[SAMPLED_IN_PLACE] = 0;
            if (interval < 0) { DISABLE(SAMPLED_OBJECT_ALLOC); return; }
            OK(SetHeapSamplingInterval, interval);
            ENABLE(SAMPLED_OBJECT_ALLOC);
        }

        static jint count_and_tag(jlong class, jlong size, jlong *tag, jint length, void *count) { ++*(jint *) count; *tag = 9; return 0; }
        static jvmtiIterationControl count_plainly(jlong class, jlong size, jlong *tag, void *count) { ++*(jint *) count; return JVMTI_ITERATION_CONTINUE; }

        NATIVE(jint, tagUntagged, jclass class) {
            jint count = 0, again = 0;
            OK(IterateOverInstancesOfClass, class, JVMTI_HEAP_OBJECT_UNTAGGED, count_plainly, &again);
            OK(IterateThroughHeap, JVMTI_HEAP_FILTER_TAGGED, class, &(jvmtiHeapCallbacks) {.heap_iteration_callback = count_and_tag}, &count);
            THAT(count == again);
            return count;
        }

        static jint on_reference(jvmtiHeapReferenceKind kind, const jvmtiHeapReferenceInfo *info, jlong class, jlong of_referrer,
                                 jlong size, jlong *tag, jlong *referrer, jint length, void *data) {
            if (kind == JVMTI_HEAP_REFERENCE_STACK_LOCAL && *tag == 1 && info->stack_local.depth == 1) NOTE("local %d;", info->stack_local.slot);
            if (kind == JVMTI_HEAP_REFERENCE_STATIC_FIELD && *tag == 2) NOTE("static;");
            if (data) return JVMTI_VISIT_OBJECTS;
            if (kind != JVMTI_HEAP_REFERENCE_FIELD && kind != JVMTI_HEAP_REFERENCE_ARRAY_ELEMENT) return 0;
            if (*referrer) NOTE("%ld to %ld by %d.%d;", (long) *referrer, (long) *tag, kind, info->field.index);
            return JVMTI_VISIT_OBJECTS;
        }

        static jint on_field(jvmtiHeapReferenceKind kind, const jvmtiHeapReferenceInfo *info, jlong class, jlong *tag, jvalue value, jvmtiPrimitiveType type, void *data) {
            if (*tag) NOTE("%ld has %c%d in %d;", (long) *tag, type, value.i, info->field.index);
            return 0;
        }

        static jint on_array(jlong class, jlong size, jlong *tag, jint count, jvmtiPrimitiveType type, const void *elements, void *data) {
            if (type == JVMTI_PRIMITIVE_TYPE_LONG) NOTE("%d longs to %ld;", count, (long) ((jlong *) elements)[count - 1]);
            return 0;
        }

        static jint on_string(jlong class, jlong size, jlong *tag, const jchar *units, jint length, void *data) {
            NOTE("%d units from %c;", length, units[0]);
            return 0;
        }

        NATIVE(jstring, follow, jobject start) {
            jvmtiHeapCallbacks all = {NULL, on_reference, on_field, on_array, on_string}, references = {NULL, on_reference};
            text[0] = 0;
            OK(FollowReferences, 0, NULL, start, start ? &all : &references, start ? NULL : text);
            return JNI(NewStringUTF, text);
        }

        NATIVE(jlong, methodOf, jclass class) { return (jlong) JNI(GetMethodID, class, "<init>", "()V"); }
        NATIVE(jint, errorOf, jlong method) { return TI(GetMethodName, (jmethodID) method, NULL, NULL, NULL); }
        """;

    public static void main(String[] args) throws Exception {
        List<String> flags = new ArrayList<>(DebugSession.debuggeeFlags());
        flags.addAll(List.of("-Xmx64m", "-Xbatch", "-agentpath:" + NativeAgent.compile("heap", AGENT)));
        Check.contains("Checks passed", Child.output(0, Program.class, flags.toArray(String[]::new)));
        Check.done();
    }

    interface Counted {
        int CONSTANT = 0;
    }

    static class Base implements Counted {
        int number = 5;
    }

    static final class Node extends Base {
        Object next;
    }

    public static class Unloaded {}

    public static class Program {
        static final int FREED = 0, FINISHES = 2, SAMPLES = 3, SAMPLED_IN_PLACE = 4, COMPILED = 5, EXHAUSTED = 6, NATIVELY = 7;
        static Object kept;

        static native long count(int which);
        static native void setTag(Object object, long tag);
        static native long tag(Object object);
        static native long size(Object object);
        static native Object tagged(long tag);
        static native void sample(int interval);
        static native int tagUntagged(Class<?> type);
        static native String follow(Object start);
        static native long methodOf(Class<?> type);
        static native int errorOf(long method);

        public static void main(String[] args) throws Exception {
            walks();
            tags();
            samples();
            idsOfUnloadedClasses();
            Check.equal(0, count(NATIVELY));
            kept = Node[].class.getMethod("getClass").invoke(java.lang.reflect.Array.newInstance(Node.class, 3));
            Check.equal(1, count(NATIVELY));
            Check.thrown(OutOfMemoryError.class, () -> kept = new long[100 << 20]);
            Check.equal(3, count(EXHAUSTED));
            Check.done();
        }

        static void await(int which, long least) throws Exception {
            for (int tries = 0; count(which) < least; tries++) {
                Check.that(tries < 3000, "an event comes");
                Thread.sleep(10);
            }
        }

        static void walks() {
            Node first = new Node(), second = new Node();
            Object[] array = {null, new long[] {3, 4}, "text"};
            first.next = kept = second;
            second.next = array;
            setTag(first, 1);
            setTag(second, 2);
            setTag(array, 3);
            Set<String> expected = Set.of("1 to 2 by 2.2", "1 has I5 in 1", "2 to 3 by 2.2", "2 has I5 in 1", "3 to 0 by 3.1",
                    "3 to 0 by 3.2", "2 longs to 4", "4 units from t");
            Check.equal(expected, Set.of(follow(first).split(";")));
            Check.equal(Set.of("local 0", "static"), Set.of(follow(null).split(";")));
            array[0] = new Node();
            Check.equal(1, tagUntagged(Node.class));
            Check.equal(9, tag(array[0]));
            for (Object object : List.of(first, second, array, array[0])) {
                setTag(object, 0);
            }
        }

        static void tags() throws Exception {
            Object stays = new Object();
            setTag(stays, -1);
            for (int i = 1; i <= 1000; i++) {
                setTag(new Object(), i);
            }
            long before = count(FINISHES);
            System.gc();
            Check.that(count(FINISHES) > before, "a collection has its events");
            await(FREED, 500_500);
            Check.equal(500_500, count(FREED));
            Check.that(tagged(-1) == stays && tagged(7) == null && tag(new Object()) == 0, "only the living keep their tags");
            Reference.reachabilityFence(stays);
        }

        static Node allocate(Object next) {
            Node node = new Node();
            node.next = next;
            return node;
        }

        static void samples() throws Exception {
            for (int i = 0; i < 100_000; i++) {
                kept = allocate(null);
            }
            await(COMPILED, 1);
            int interval = 16 << 10, nodes = (int) (500L * interval / size(kept));
            sample(interval);
            // Every thread notices by the end of its next buffer.
            System.gc();
            kept = null;
            for (int i = 0; i < nodes; i++) {
                kept = allocate(kept);
            }
            Check.that(count(SAMPLES) > 350 && count(SAMPLES) < 650, count(SAMPLES) + " samples are about 500");
            Check.equal(count(SAMPLES), count(SAMPLED_IN_PLACE));
            sample(-1);
            for (; kept != null; kept = ((Node) kept).next) {
                nodes--;
            }
            Check.equal(0, nodes);
        }

        static long idInOwnLoader() throws Exception {
            byte[] file = Program.class.getResourceAsStream("AgentHeap$Unloaded.class").readAllBytes();
            return methodOf(new ClassLoader() { Class<?> type = defineClass(null, file, 0, file.length); }.type);
        }

        static void idsOfUnloadedClasses() throws Exception {
            long id = idInOwnLoader();
            System.gc();
            Check.that(idInOwnLoader() != id, "an id is not used again");
            Check.equal(23, errorOf(id));
            Check.equal(0, errorOf(methodOf(Node.class)));
        }
    }
}
