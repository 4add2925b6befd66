// Lambdas, a stream and string concatenation, each of which spins classes when it is first used.
import java.util.List;
import java.util.stream.Collectors;

public class Lambdas {
    public static void main(String[] args) {
        String lengths = List.of("one", "three", "eleven").stream()
                .filter(word -> word.length() > 3 + args.length)
                .map(word -> word + "=" + word.length())
                .collect(Collectors.joining(", "));
        System.out.println("lengths: " + lengths);
    }
}
