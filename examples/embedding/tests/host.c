// Embeds the VM with JNI's three hooks and a handler for SIGSEGV of its own.
// usage: host LIBJVM exit|fault|fatal [OPTION]
#include <dlfcn.h>
#include <jni.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile char *page;

static int on_print(FILE *file, const char *format, va_list arguments) {
    char text[1024];
    int length = vsnprintf(text, sizeof text, format, arguments);
    printf("[%s]", text);
    return length;
}

static void on_exit_of_java(jint status) { printf("exit hook %d\n", status); }

static void on_abort(void) {
    puts("abort hook");
    _exit(9);
}

static void on_fault(int signal, siginfo_t *info, void *context) {
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    printf("own page %d, masked %d\n", info->si_addr == page, sigismember(&blocked, SIGUSR1));
    mprotect((void *)page, 1, PROT_READ);
}

int main(int count, char **arguments) {
    setbuf(stdout, NULL);
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaddset(&action.sa_mask, SIGUSR1);
    sigaction(SIGSEGV, &action, NULL);

    JavaVMOption options[] = {{"vfprintf", on_print}, {"exit", on_exit_of_java}, {"abort", on_abort}, {arguments[3]}};
    JavaVMInitArgs settings = {JNI_VERSION_21, count, options};
    jint (*create)(JavaVM **, JNIEnv **, void *) = dlsym(dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL), "JNI_CreateJavaVM");
    JavaVM *vm;
    JNIEnv *env;
    if (create(&vm, &env, &settings) != JNI_OK) return 2;

    if (strcmp(arguments[2], "fault") == 0) printf("read %d\n", *page);
    if (strcmp(arguments[2], "fatal") == 0) (*env)->FatalError(env, "on purpose");
    jclass system = (*env)->FindClass(env, "java/lang/System");
    (*env)->CallStaticVoidMethod(env, system, (*env)->GetStaticMethodID(env, system, "exit", "(I)V"), 7);
}
