// jdk: 25 28
// hotspot: no
// also: -Ddebuggee=-XX:+DeoptimizeALot
import java.util.*;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** An agent's view of threads and monitors, platform and virtual, and its hold on them. */
public class AgentThreads {
    static final String AGENT = """
        #define NATIVE(result, name, ...) JNIEXPORT result Java_AgentThreads_00024Program_##name(JNIEnv *jni, jclass self, ##__VA_ARGS__)
        static jrawMonitorID lock;
        static jobject watched;
        static char text[4096];
        static int turn;

        static void note(const char *what) {
            OK(RawMonitorEnter, lock);
            strcat(strcat(text, what), " ");
            OK(RawMonitorExit, lock);
        }

        static void note_thread(jthread thread, const char *what) {
            jvmtiThreadInfo info;
            void *storage;
            OK(GetThreadInfo, thread, &info);
            if (strcmp(info.name, "watched")) return;
            OK(GetThreadLocalStorage, NULL, &storage);
            THAT(storage == (*what == 's' ? NULL : text));
            OK(SetThreadLocalStorage, NULL, text);
            note(what);
        }

        #define ON_MONITOR(name, what, ...) static void name(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject object, ##__VA_ARGS__) { \\
            if (JNI(IsSameObject, object, watched)) note_thread(thread, what); }
        ON_MONITOR(on_contended, "contended") ON_MONITOR(on_entered, "entered")
        ON_MONITOR(on_wait, timeout == 5 ? "wait" : "?", jlong timeout) ON_MONITOR(on_waited, timed_out ? "timeout" : "?", jboolean timed_out)
        static void on_start(jvmtiEnv *env, JNIEnv *jni, jthread thread) { note_thread(thread, JNI(IsVirtualThread, thread) ? "start-virtual" : "start"); }
        static void on_end(jvmtiEnv *env, JNIEnv *jni, jthread thread) { note_thread(thread, "end"); }

        JNIEXPORT jint Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
            start(vm, (jvmtiCapabilities) {.can_suspend = 1, .can_support_virtual_threads = 1, .can_generate_monitor_events = 1, .can_get_monitor_info = 1,
                    .can_get_owned_monitor_stack_depth_info = 1, .can_get_current_contended_monitor = 1, .can_signal_thread = 1},
                (jvmtiEventCallbacks) {.ThreadStart = on_start, .ThreadEnd = on_end, .VirtualThreadStart = on_start, .VirtualThreadEnd = on_end,
                    .MonitorContendedEnter = on_contended, .MonitorContendedEntered = on_entered, .MonitorWait = on_wait, .MonitorWaited = on_waited});
            OK(CreateRawMonitor, "lock", &lock);
            return 0;
        }

        NATIVE(void, watch, jobject monitor) {
            watched = JNI(NewGlobalRef, monitor);
            text[0] = 0;
            ENABLE(THREAD_START); ENABLE(THREAD_END); ENABLE(VIRTUAL_THREAD_START); ENABLE(VIRTUAL_THREAD_END);
            ENABLE(MONITOR_CONTENDED_ENTER); ENABLE(MONITOR_CONTENDED_ENTERED); ENABLE(MONITOR_WAIT); ENABLE(MONITOR_WAITED);
        }

        NATIVE(jstring, notes) { return JNI(NewStringUTF, text); }
        NATIVE(jint, state, jthread thread) { jint state; OK(GetThreadState, thread, &state); return state; }
        NATIVE(jint, suspend, jthread thread) { return TI(SuspendThread, thread); }
        NATIVE(jint, resume, jthread thread) { return TI(ResumeThread, thread); }
        NATIVE(void, suspendVirtual) { OK(SuspendAllVirtualThreads, 0, NULL); }
        NATIVE(void, resumeVirtual) { OK(ResumeAllVirtualThreads, 0, NULL); }
        NATIVE(void, interrupt, jthread thread) { OK(InterruptThread, thread); }
        NATIVE(jobject, contended, jthread thread) { jobject monitor; OK(GetCurrentContendedMonitor, thread, &monitor); return monitor; }

        NATIVE(jstring, usage, jobject monitor) {
            jvmtiMonitorUsage usage;
            jvmtiMonitorStackDepthInfo *owned;
            jint count;
            char answer[99];
            OK(GetObjectMonitorUsage, monitor, &usage);
            OK(GetOwnedMonitorStackDepthInfo, usage.owner, &count, &owned);
            sprintf(answer, "%d holds, %d entering, %d at depth %d", usage.entry_count, usage.waiter_count, count, owned[0].stack_depth);
            return JNI(NewStringUTF, answer);
        }

        /* Whether a frame runs the method. The functions that read a stack agree. */
        NATIVE(jboolean, runs, jthread thread, jstring name) {
            jvmtiFrameInfo frames[64], last;
            jvmtiStackInfo *stacks;
            jint count, again, is_found = 0;
            OK(GetStackTrace, thread, 0, 64, frames, &count);
            OK(GetFrameCount, thread, &again);
            THAT(count == again);
            OK(GetStackTrace, thread, -1, 1, &last, &again);
            GIVES(ILLEGAL_ARGUMENT, GetStackTrace, thread, count, 1, &last, &again);
            OK(GetThreadListStackTraces, 1, &thread, 64, &stacks);
            THAT(stacks->frame_count == count && stacks->frame_buffer[count - 1].method == last.method);
            for (int depth = 0; depth < count; depth++) is_found |= is_method(frames[depth].method, JNI(GetStringUTFChars, name, NULL));
            return is_found;
        }

        static void take_turns(int own) {
            OK(RawMonitorEnter, lock); OK(RawMonitorEnter, lock);
            for (int round = 0; round < 1000; round++) {
                while (turn % 2 != own) OK(RawMonitorWait, lock, 0);
                turn++;
                OK(RawMonitorNotifyAll, lock);
            }
            OK(RawMonitorExit, lock); OK(RawMonitorExit, lock);
        }

        static void agent_thread(jvmtiEnv *env, JNIEnv *jni, void *argument) { take_turns(*(int *) argument); }

        NATIVE(void, takeTurns, jthread thread) {
            static int one = 1;
            GIVES(NOT_MONITOR_OWNER, RawMonitorNotify, lock);
            OK(RunAgentThread, thread, agent_thread, &one, JVMTI_THREAD_MAX_PRIORITY);
            take_turns(0);
        }

        NATIVE(jint, waitRaw) {
            OK(RawMonitorEnter, lock);
            int code = TI(RawMonitorWait, lock, 0);
            OK(RawMonitorExit, lock);
            return code;
        }

        static jint other_version(JNIEnv *jni) { return 42; }

        NATIVE(jint, interceptedVersion) {
            jniNativeInterface *table;
            OK(GetJNIFunctionTable, &table);
            table->GetVersion = other_version;
            OK(SetJNIFunctionTable, table);
            return JNI(GetVersion);
        }
        """;

    public static void main(String[] args) throws Exception {
        List<String> flags = new ArrayList<>(DebugSession.debuggeeFlags());
        flags.addAll(List.of("-Djdk.virtualThreadScheduler.parallelism=4", "-agentpath:" + NativeAgent.compile("threads", AGENT)));
        Check.contains("Checks passed", Child.output(0, Program.class, flags.toArray(String[]::new)));
        Check.done();
    }

    public static class Program {
        static final int BLOCKED = 0x401, PARKED = 0x291, SUSPENDED = 0x100000;
        static volatile boolean isOver;

        static native void watch(Object monitor);
        static native String notes();
        static native int state(Thread thread);
        static native int suspend(Thread thread);
        static native int resume(Thread thread);
        static native void suspendVirtual();
        static native void resumeVirtual();
        static native void interrupt(Thread thread);
        static native Object contended(Thread thread);
        static native String usage(Object monitor);
        static native boolean runs(Thread thread, String method);
        static native void takeTurns(Thread thread);
        static native int waitRaw();
        static native int interceptedVersion();

        public static void main(String[] args) throws Exception {
            for (Thread.Builder builder : List.of(Thread.ofPlatform(), Thread.ofVirtual())) {
                suspendedWaiterPassesTheMonitorOn(builder);
                suspendedThreadsStandStill(builder);
                events(builder);
            }
            Thread agent = new Thread();
            takeTurns(agent);
            agent.join();
            Check.that(agent.isDaemon(), "an agent's thread is a daemon");
            Thread waiter = Thread.ofPlatform().start(() -> isOver = waitRaw() == 52 && !Thread.interrupted());
            isOver = false;
            interrupt(waiter);
            waiter.join();
            Check.that(isOver, "an interrupt ends a raw wait");
            Check.equal(42, interceptedVersion());
            Check.done();
        }

        static void await(Thread thread, int state) throws Exception {
            for (int tries = 0; state(thread) != state; tries++) {
                Check.that(tries < 20_000, "the state " + state + " comes");
                Thread.sleep(1);
            }
        }

        static void visit(Object monitor) {
            synchronized (monitor) {
                try {
                    monitor.wait(5);
                } catch (InterruptedException unexpected) {
                    throw new AssertionError(unexpected);
                }
            }
        }

        static void events(Thread.Builder builder) throws Exception {
            Object monitor = new Object();
            Thread thread = builder.name("watched").unstarted(() -> visit(monitor));
            watch(monitor);
            synchronized (monitor) {
                thread.start();
                await(thread, BLOCKED);
                while (!notes().contains("contended")) {
                    Thread.sleep(1);
                }
                Thread.sleep(50);
                Check.that(contended(thread) == monitor && runs(thread, "visit"), "it is seen at the monitor");
                synchronized (monitor) {
                    Check.equal("2 holds, " + (thread.isVirtual() ? 0 : 1) + " entering, 1 at depth 1", usage(monitor));
                }
            }
            thread.join();
            Check.equal((thread.isVirtual() ? "start-virtual" : "start") + " contended entered wait timeout end ", notes());
            Check.equal(2, state(thread));
            Check.equal(15, suspend(thread));
        }

        static void suspendedWaiterPassesTheMonitorOn(Thread.Builder builder) throws Exception {
            Object monitor = new Object();
            AtomicLong entries = new AtomicLong();
            Runnable enter = () -> { synchronized (monitor) { entries.incrementAndGet(); } };
            Thread first = builder.unstarted(enter), second = builder.unstarted(enter);
            synchronized (monitor) {
                for (Thread thread : List.of(first, second)) {
                    thread.start();
                    await(thread, BLOCKED);
                }
                Check.equal(List.of(0, 14), List.of(suspend(first), suspend(first)));
                Check.equal(BLOCKED | SUSPENDED, state(first));
            }
            second.join();
            Thread.sleep(20);
            synchronized (monitor) {
                Check.equal(1, entries.get());
            }
            Check.equal(List.of(0, 13), List.of(resume(first), resume(Thread.currentThread())));
            first.join();
        }

        static void work(AtomicLong count, Object monitor) {
            while (!isOver) {
                synchronized (monitor) {
                    count.incrementAndGet();
                }
                Thread.yield();
                LockSupport.parkNanos(count.get() % 3);
            }
        }

        static void suspendedThreadsStandStill(Thread.Builder builder) throws Exception {
            AtomicLong count = new AtomicLong();
            List<Thread> threads = new ArrayList<>();
            isOver = false;
            for (int i = 0; i < 3; i++) {
                threads.add(builder.start(() -> work(count, threads)));
            }
            for (int round = 0; round < 100; round++) {
                for (long before = count.get(); count.get() < before + 20; ) {
                    Thread.yield();
                }
                boolean allAtOnce = threads.getFirst().isVirtual() && round % 2 == 0;
                if (allAtOnce) suspendVirtual(); else threads.forEach(thread -> Check.equal(0, suspend(thread)));
                long before = count.get();
                Thread.sleep(1);
                Check.equal(before, count.get());
                Check.that((state(threads.getFirst()) & SUSPENDED) != 0 && (round < 50 || runs(threads.getFirst(), "work")), "it rests in its loop");
                if (allAtOnce) resumeVirtual(); else threads.forEach(thread -> Check.equal(0, resume(thread)));
            }
            isOver = true;
            for (Thread thread : threads) {
                thread.join();
            }
        }
    }
}
