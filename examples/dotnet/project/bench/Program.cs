// Orders.dll WORKLOAD runs the job once and prints a digest of its totals. Orders.dll test runs the tests.
if (args[0] == "test")
    return Equivalence.Run();

var sizes = File.ReadAllLines(args[0]);
var random = new Random(int.Parse(Environment.GetEnvironmentVariable("REFEREE_SEED") ?? "0"));
var catalog = Generate.Catalog(random, int.Parse(sizes[1].Split(' ')[1]));
var lines = Generate.Lines(random, catalog, int.Parse(sizes[0].Split(' ')[1]));

var before = GC.GetTotalAllocatedBytes(precise: true);
var totals = Reconciler.Sum(lines, catalog);
var allocated = GC.GetTotalAllocatedBytes(precise: true) - before;

var digest = 0L;
foreach (var sku in catalog)
    digest = digest * 31 + totals.GetValueOrDefault(sku);
Console.WriteLine($"{totals.Count} SKUs, digest {digest:x}");
Console.WriteLine($"METRIC allocated_bytes={allocated}");
return 0;
