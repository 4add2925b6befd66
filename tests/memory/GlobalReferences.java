// Global and weak references are bounded only by memory, and all of them follow their object.
// flags: --enable-native-access=ALL-UNNAMED
// jdk: 25 28
public class GlobalReferences {
    static final String SOURCE = """
        #include <jni.h>
        #include <stdlib.h>

        static jobject *references;

        JNIEXPORT void JNICALL Java_GlobalReferences_make(JNIEnv *env, jclass class, jobject object, jint count) {
            references = malloc(count * sizeof(jobject));
            for (jint i = 0; i < count; i++) {
                references[i] = i % 8 ? (*env)->NewGlobalRef(env, object) : (*env)->NewWeakGlobalRef(env, object);
            }
        }

        JNIEXPORT jint JNICALL Java_GlobalReferences_countRight(JNIEnv *env, jclass class, jobject object, jint count, jint step) {
            jint right = 0;
            for (jint i = 0; i < count; i += step) {
                jobjectRefType type = i % 8 ? JNIGlobalRefType : JNIWeakGlobalRefType;
                right += (*env)->IsSameObject(env, references[i], object) && (*env)->GetObjectRefType(env, references[i]) == type;
            }
            return right;
        }
        """;

    static native void make(Object object, int count);

    static native int countRight(Object object, int count, int step);

    public static void main(String[] args) throws Exception {
        System.load(CSource.library("references", SOURCE));
        int samples = 1500, step = 10_001;
        Object object = new Object();
        make(object, samples * step);
        Check.equal(samples, countRight(object, samples * step, step));
        System.gc();
        Check.equal(samples, countRight(object, samples * step, step));
        Check.done();
    }
}
