using System.Text.RegularExpressions;

/// <summary>The job must give the totals that its first version gave, on generated data and on edge lines.</summary>
public static class Equivalence
{
    static readonly Regex Format = new("^([A-Z]{3}-[0-9]{4}),([0-9]{1,6})$");

    static readonly string[] EdgeLines =
    [
        "", "\n", "ABC-1234", "ABC-1234,", "ABC-1234,\n", "ABC-1234,0", "ABC-1234,007", "ABC-1234,999999",
        "ABC-1234,1000000", "ABC-1234,-5", "ABC-1234,+5", "ABC-1234,5,6", "ABC-1234,\u0665", "ABC-1234,5\0",
        " ABC-1234,5", "ABC-1234, 5", "ABC-1234,5 ", "ABC-1234,5\n", "ABC-1234,5\r\n", "ABC-1234,5\n\n",
        "abc-1234,5", "ABC_1234,5", "ABC-12X4,5", "XYZ-0000,5",
    ];

    public static int Run()
    {
        var passed = true;
        for (var seed = 0; seed < 5; seed++)
        {
            var random = new Random(seed);
            var catalog = Generate.Catalog(random, 40);
            passed &= Agrees($"generated data, seed {seed}", Generate.Lines(random, catalog, 1000), catalog);
        }
        foreach (var line in EdgeLines)
            passed &= Agrees($"the line \"{Regex.Escape(line)}\"", [line], ["ABC-1234", "abc-1234", "ABC_1234", "ABC-12X4"]);
        return passed ? 0 : 1;
    }

    static bool Agrees(string name, string[] lines, List<string> catalog)
    {
        var expected = Show(lines
            .Select(line => Format.Match(line))
            .Where(match => match.Success && catalog.Contains(match.Groups[1].Value))
            .GroupBy(match => match.Groups[1].Value, match => long.Parse(match.Groups[2].Value))
            .ToDictionary(group => group.Key, group => group.Sum()));
        var actual = Show(Reconciler.Sum(lines, catalog));
        if (actual != expected)
            Console.WriteLine($"FAILED on {name}: expected {{{expected}}}, got {{{actual}}}");
        return actual == expected;
    }

    static string Show(Dictionary<string, long> totals) =>
        string.Join(", ", totals.Select(total => $"{total.Key}: {total.Value}").Order());
}
