import java.util.function.Supplier;

/**
 * Statements that keep values in an {@code Object[]} or a list, which are flat until wild inputs store something else there.
 * Each program has its own value class, so the generic helpers of the prelude run in many copies.
 */
record Containers(Generator of, String secondField) {
    Containers(Generator of) {
        this(of, of.pick("byte", "long", "double", "Vec", "Box"));
    }

    String itemClass() {
        return """
                value record Item(int first, %s second) {
                    Item plus(Item other) { return new Item(first * 3 + other.first, other.second); }
                }
                static Item anyItem() { return new Item(anyint(), (%1$s) any%s()); }
                static Object[] opaqueItems() {
                    Object[] few = new Object[16];
                    for (int at = 0; at < few.length; at++) few[at] = anyItem();
                    Object[] all = java.util.Arrays.copyOf(few, isWild(6) ? 40 : 64);
                    for (int at = few.length; at < all.length; at++) all[at] = few[at & 15];
                    if (isNull()) all[below(40)] = null;
                    return isWild(9) ? java.util.Arrays.copyOf(all, 64, Item[].class) : all;
                }
                static void opaqueSeeItems(Object[] all) {
                    for (Object it : all) if (it instanceof Item item) { see(item.first); see(item.second); } else see(it);
                }
                """.formatted(secondField, secondField.equals("byte") ? "int" : secondField);
    }

    String statement(int depth) {
        String name = "c" + of.names++;
        of.cost += 8 * Generator.TRIPS;
        Supplier<String> array = () -> of.pick("#a", "#a", "#b"), index = () -> of.pick("#i", "#i", "39 - #i", "#k");
        Supplier<String> element = () -> of.pick("@[%]", "@[%]", "at(@, %)", "opaqueAt(@, %)", "#l.get(%)")
                .replace("@", array.get()).replace("%", index.get());
        Supplier<String> value = () -> of.pick(element.get(), "#t", "#t.plus((Item) " + element.get() + ")", "new Item(<$int> + #i, #t.second)",
                "(#i == #k ? opaqueStranger(#t) : #t)");
        Supplier<String> step = () -> of.pick("@[%] = &;", "put(@, %, &);", "#l.set(%, &);", "#t = #t.plus((Item) " + element.get() + ");",
                "if (" + element.get() + " instanceof Item #x" + of.names++ + ") see(#i);", "swap(@, %, #k);",
                "see(" + element.get() + " == null ? 1 : 2);", "if (#i == #k) opaqueIntrude(@);", "if (#i == #k) opaqueIntrude(@);")
                .replace("@", array.get()).replace("%", index.get()).replace("&", value.get());
        Supplier<String> whole = () -> of.pick("System.arraycopy(#a, #k & 7, #b, 3, 30);", "#b = #a.clone();", "#b = java.util.Arrays.copyOf(#a, 70);",
                "#t = (Item) fold(#l, #t, (#p, #q) -> ((Item) #p).plus((Item) #q));", "#l.add(#k, opaqueStranger(#t));", "#a = #l.toArray();",
                "java.util.Arrays.fill(#b, 5, 9, opaqueStranger(#t));", "<>");
        return of.fill(("{ Object[] #a = opaqueItems(), #b = isNull() ? #a : opaqueItems(); Item #t = anyItem(); int #k = below(40);"
                + " var #l = listOf(#b);"
                + " try { " + whole.get() + " for (int #i = 0; #i < 40; #i++) { " + of.betrayals.several(2, 4, " ", step) + " } " + whole.get() + " }"
                + " finally { opaqueSeeItems(#a); opaqueSeeItems(#b); opaqueSeeItems(#l.toArray()); opaqueSeeItems(new Object[] {#t}); } }")
                .replace("#", name), depth);
    }
}
