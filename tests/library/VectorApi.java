// The incubating Vector API computes what scalar code does, in every shape.
// flags: --add-modules=jdk.incubator.vector -esa
// jdk: 25 28
import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;
import java.util.Map;
import java.util.Random;
import java.util.function.DoubleUnaryOperator;
import jdk.incubator.vector.*;

public class VectorApi {
    static final int[] INTS = new Random(1).ints(67, -1000, 1000).toArray();

    static void integers(VectorSpecies<Integer> species) {
        int expected = 0, actual = 0;
        for (int value : INTS) expected += value > 0 ? value * value : 0;
        for (int i = 0; i < INTS.length; i += species.length()) {
            var inRange = species.indexInRange(i, INTS.length);
            var values = IntVector.fromMemorySegment(species, MemorySegment.ofArray(INTS), 4L * i, ByteOrder.nativeOrder(), inRange);
            actual += values.mul(values).reduceLanes(VectorOperators.ADD, values.compare(VectorOperators.GT, 0));
        }
        Check.equal(expected, actual);
        var rotated = IntVector.fromArray(species, INTS, 0).rearrange(species.iotaShuffle(1, 1, true));
        Check.equal(INTS[0], rotated.lane(species.length() - 1));
        Check.equal(INTS[1], ((FloatVector) rotated.convert(VectorOperators.I2F, 0)).lane(0));
    }

    /** The library looks for these in a native library of its own, by the features that the VM reports. */
    static void functions(VectorShape shape) {
        Map<VectorOperators.Unary, DoubleUnaryOperator> functions = Map.of(
                VectorOperators.SIN, Math::sin, VectorOperators.TANH, Math::tanh, VectorOperators.LOG, Math::log, VectorOperators.CBRT, Math::cbrt);
        var doubles = DoubleVector.broadcast(shape.withLanes(double.class), 0.75);
        var floats = FloatVector.broadcast(shape.withLanes(float.class), 0.75f);
        functions.forEach((operator, scalar) -> {
            Check.that(Math.abs(doubles.lanewise(operator).lane(0) - scalar.applyAsDouble(0.75)) < 1e-15, operator.name());
            Check.that(Math.abs(floats.lanewise(operator).lane(1) - scalar.applyAsDouble(0.75)) < 1e-6, operator.name());
        });
        Check.equal(0.5625, doubles.pow(2).lane(0));
    }

    public static void main(String[] args) {
        for (VectorShape shape : VectorShape.values()) {
            integers(shape.withLanes(int.class));
            functions(shape);
        }
        for (int round = 0; round < 500; round++) integers(IntVector.SPECIES_PREFERRED);
        Check.that(LongVector.SPECIES_PREFERRED.length() >= 2, "the preferred shape has several lanes of any type");
        Check.equal(ByteVector.SPECIES_PREFERRED.vectorBitSize(), DoubleVector.SPECIES_PREFERRED.vectorBitSize());
        Check.done();
    }
}
