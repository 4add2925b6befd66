// packages: liblucene8-java
// jars: usr/share/java/lucene-core-8.*.jar
import java.io.IOException;
import java.util.*;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.document.*;
import org.apache.lucene.index.*;
import org.apache.lucene.search.*;
import org.apache.lucene.store.*;

/** Lucene answers five kinds of query over 20,000 documents, and indexes 300 more. */
public final class Search extends Harness {
    private final String[] words = new String[20_000];
    private final IndexSearcher searcher;

    Search() throws IOException {
        Rng rng = new Rng(4);
        Arrays.setAll(words, _ -> rng.nextWord(4, 10));
        searcher = new IndexSearcher(index(20_000));
        searcher.setQueryCache(null);
    }

    private DirectoryReader index(int documents) throws IOException {
        Rng rng = new Rng(5);
        Directory directory = new ByteBuffersDirectory();
        IndexWriterConfig config = new IndexWriterConfig(new StandardAnalyzer()).setMergeScheduler(new SerialMergeScheduler());
        try (IndexWriter writer = new IndexWriter(directory, config)) {
            for (int id = 0; id < documents; id++) {
                StringJoiner text = new StringJoiner(" ");
                for (int i = 20 + rng.nextInt(160); i > 0; i--) text.add(words[rng.nextSkewed(words.length)]);
                writer.addDocument(List.of(new TextField("text", text.toString(), Field.Store.YES), new IntPoint("id", id)));
            }
        }
        return DirectoryReader.open(directory);
    }

    @Override
    protected long iterate() throws IOException {
        Rng rng = new Rng(6);
        long sum;
        try (DirectoryReader fresh = index(300)) {
            sum = fresh.getSumTotalTermFreq("text");
        }
        for (int i = 0; i < 500; i++) {
            Term a = new Term("text", words[rng.nextSkewed(500)]), b = new Term("text", words[rng.nextSkewed(500)]);
            Query query = switch (i % 5) {
                case 0 -> both(new TermQuery(a), new TermQuery(b), BooleanClause.Occur.SHOULD);
                case 1 -> new PhraseQuery(3, "text", a.text(), b.text());
                case 2 -> new FuzzyQuery(a, 1);
                case 3 -> new PrefixQuery(new Term("text", a.text().substring(0, 2)));
                default -> both(new TermQuery(a), IntPoint.newRangeQuery("id", i, i * 30), BooleanClause.Occur.FILTER);
            };
            sum = mix(sum, searcher.count(query));
            ScoreDoc[] hits = searcher.search(query, 10).scoreDocs;
            if (hits.length > 0) sum = mix(sum, searcher.doc(hits[0].doc).get("text").length());
        }
        return sum;
    }

    private static Query both(Query first, Query second, BooleanClause.Occur occur) {
        return new BooleanQuery.Builder().add(first, BooleanClause.Occur.MUST).add(second, occur).build();
    }

    public static void main(String[] args) throws Exception {
        new Search().run(args);
    }
}
