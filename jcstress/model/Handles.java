package model;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;

/** Finds the handle of a field. */
public class Handles {
    public static VarHandle of(Class<?> holder, String name) {
        try {
            return MethodHandles.privateLookupIn(holder, MethodHandles.lookup()).unreflectVarHandle(holder.getDeclaredField(name));
        } catch (ReflectiveOperationException e) {
            throw new IllegalArgumentException(e);
        }
    }
}
