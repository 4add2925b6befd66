// An iterator stays off the heap though its loop gets hot long before the call that makes it does.
// hotspot: no
// flags: -Xbatch -XX:CompileCommand=dontinline,RareFactories::length
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

public class RareFactories {
    static long length(List<String> words) {
        long sum = 0;
        for (String word : words) {
            sum += word.length();
        }
        return sum;
    }

    public static void main(String[] args) {
        List<String> many = new ArrayList<>(Collections.nCopies(200_000, "word")), few = new ArrayList<>(List.of("one"));
        for (int call = 0; call < 8; call++) {
            Check.equal(800_000, length(many));
        }
        Check.equal(0, Allocations.whenHot(3, () -> length(few)));
        Check.equal(4, length(List.of("else")));
        Check.done();
    }
}
