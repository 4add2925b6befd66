/** Compiles a JVMTI agent. Its text has the environment {@code ti}, and the macros and functions below. */
public final class NativeAgent {
    private NativeAgent() {}

    private static final String PRELUDE = """
        #include <jvmti.h>
        #include <stdatomic.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        #include <unistd.h>

        static jvmtiEnv *ti;
        #define THAT(claim) do { if (!(claim)) { printf("not so: %s\\n", #claim); fflush(stdout); _exit(9); } } while (0)
        #define TI(function, ...) (*ti)->function(ti, ##__VA_ARGS__)
        #define GIVES(wanted, ...) do { int code = TI(__VA_ARGS__); \\
            if (code != JVMTI_ERROR_##wanted) { printf("error %d from %s\\n", code, #__VA_ARGS__); fflush(stdout); _exit(9); } } while (0)
        #define OK(...) GIVES(NONE, __VA_ARGS__)
        #define JNI(function, ...) (*jni)->function(jni, ##__VA_ARGS__)
        #define SAY(...) (printf(__VA_ARGS__), puts(""), fflush(stdout))
        #define ENABLE(event) OK(SetEventNotificationMode, JVMTI_ENABLE, JVMTI_EVENT_##event, NULL)
        #define DISABLE(event) OK(SetEventNotificationMode, JVMTI_DISABLE, JVMTI_EVENT_##event, NULL)

        static void start(JavaVM *vm, jvmtiCapabilities capabilities, jvmtiEventCallbacks callbacks) {
            THAT((*vm)->GetEnv(vm, (void **) &ti, JVMTI_VERSION) == JNI_OK);
            OK(AddCapabilities, &capabilities);
            OK(SetEventCallbacks, &callbacks, sizeof callbacks);
        }

        static int is_class(jclass class, const char *wanted) {
            char *signature;
            OK(GetClassSignature, class, &signature, NULL);
            int is_it = !strcmp(signature, wanted);
            OK(Deallocate, (unsigned char *) signature);
            return is_it;
        }

        static int is_method(jmethodID method, const char *wanted) {
            char *name;
            if (TI(GetMethodName, method, &name, NULL, NULL)) return 0;
            int is_it = !strcmp(name, wanted);
            OK(Deallocate, (unsigned char *) name);
            return is_it;
        }
        """;

    /** Answers the path of its library. */
    public static String compile(String name, String text) throws Exception {
        return CSource.library(name, PRELUDE + text);
    }
}
