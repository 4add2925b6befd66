// packages: libxalan2-java libxerces2-java
// jars: usr/share/java/xercesImpl.jar usr/share/java/serializer.jar usr/share/java/xalan2.jar
import java.io.*;
import javax.xml.transform.*;
import javax.xml.transform.stream.*;

/** Xerces parses a catalogue of 3,000 books, and Xalan sorts and groups it into a page. */
public final class Transform extends Harness {
    private static final String STYLESHEET = """
            <xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
              <xsl:key name="by" match="book" use="@author"/>
              <xsl:template match="/">
                <html><xsl:for-each select="//book[generate-id() = generate-id(key('by', @author)[1])]">
                  <xsl:sort select="@year" data-type="number"/>
                  <h2><xsl:value-of select="concat(@author, ': ', sum(key('by', @author)/price))"/></h2>
                  <ul><xsl:apply-templates select="key('by', @author)[price > 100]"/></ul>
                </xsl:for-each></html>
              </xsl:template>
              <xsl:template match="book">
                <li id="{@id}"><xsl:value-of select="translate(normalize-space(title), 'aeiou', 'AEIOU')"/></li>
              </xsl:template>
            </xsl:stylesheet>""";

    private final Templates templates = TransformerFactory.newInstance().newTemplates(source(STYLESHEET));
    private final String catalogue;

    Transform() throws TransformerException {
        Rng rng = new Rng(7);
        StringBuilder xml = new StringBuilder("<catalogue>");
        for (int id = 0; id < 3_000; id++) {
            xml.append("<book id='b%d' year='%d' author='A%d'><title>%s  &amp; %s</title><price>%d</price></book>\n".formatted(
                    id, 1900 + rng.nextInt(125), rng.nextInt(150), rng.nextWord(3, 20), rng.nextWord(3, 20), rng.nextInt(900)));
        }
        catalogue = xml.append("</catalogue>").toString();
    }

    private static Source source(String xml) {
        return new StreamSource(new StringReader(xml));
    }

    @Override
    protected long iterate() throws TransformerException {
        StringWriter page = new StringWriter();
        templates.newTransformer().transform(source(catalogue), new StreamResult(page));
        return page.toString().hashCode();
    }

    public static void main(String[] args) throws Exception {
        new Transform().run(args);
    }
}
