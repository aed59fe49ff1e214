using System.Text.RegularExpressions;

public static class Reconciler
{
    /// <summary>Sums lines such as "ABC-1234,17" per SKU. Malformed lines and unknown SKUs are left out.</summary>
    public static Dictionary<string, long> Sum(string[] lines, List<string> catalog)
    {
        var totals = new Dictionary<string, long>();
        foreach (var line in lines)
        {
            if (TryParse(line, out var sku, out var quantity) && catalog.Contains(sku))
                totals[sku] = totals.GetValueOrDefault(sku) + quantity;
        }
        return totals;
    }

    static bool TryParse(string line, out string sku, out int quantity)
    {
        var match = new Regex("^([A-Z]{3}-[0-9]{4}),([0-9]{1,6})$").Match(line);
        sku = match.Groups[1].Value;
        quantity = match.Success ? int.Parse(match.Groups[2].Value) : 0;
        return match.Success;
    }
}
