public static class Generate
{
    public static List<string> Catalog(Random random, int count)
    {
        var catalog = new List<string>();
        for (var number = 0; number < count; number++)
            catalog.Add(Sku(random));
        return catalog;
    }

    /// <summary>One line in 50 has an unknown SKU, and one in 50 is malformed.</summary>
    public static string[] Lines(Random random, List<string> catalog, int count)
    {
        var lines = new string[count];
        for (var number = 0; number < count; number++)
        {
            var kind = random.Next(50);
            var sku = kind == 0 ? Sku(random) : catalog[random.Next(catalog.Count)];
            lines[number] = sku + (kind == 1 ? ";" : ",") + random.Next(1, 300);
        }
        return lines;
    }

    static string Sku(Random random) => $"{Letter(random)}{Letter(random)}{Letter(random)}-{random.Next(10000):D4}";

    static char Letter(Random random) => (char)('A' + random.Next(26));
}
