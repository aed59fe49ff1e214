"""Maven and Gradle projects, and JMH. The benchmark runs on plain `java`, so that the build tool is never timed."""

import posixpath
import re
import shlex

from referee.core.model.patterns import literal
from referee.core.prepare.starters import ecosystems
from referee.core.prepare.starters.project import Benchmark, Project, Starter, starter

_RESULT = "jmh.json"
# JMH's lock is one for the host, and would stop the second of two sides that share a core.
_JAVA = "java -Djmh.ignoreLock=true"
_JMH = f"-f 1 -wi 5 -w 100ms -i 2 -r 100ms -foe true -rf json -rff {_RESULT}"
_HINT = "raise -wi if the JIT needs more than 0.5 s to settle"


def maven(tree: Project) -> Starter | None:
    if not tree.has("pom.xml"):
        return None
    tool = f"{_tool(tree, 'mvnw', 'mvn')} -B -q"
    above = ""
    while f"../{above}pom.xml" in _poms_above(tree) and "<module>" in tree.text(f"../{above}pom.xml"):
        above += "../"
    if above:  # a module is built with the siblings that it needs
        module = "/".join(tree.workdir.split("/")[-above.count("/") :])
        tool += f" -f {above}pom.xml -pl {shlex.quote(module)} -am"
    benchmarks = []
    for module, sources in _modules(tree, r"pom\.xml").items():
        target = posixpath.join(module, "target")
        path = f'"{target}/classes:{target}/test-classes:$(cat {shlex.quote(target)}/classpath.txt)"'
        benchmarks.append(Benchmark(f"{_JAVA} -cp {path} org.openjdk.jmh.Main {_JMH}", sources, True, _RESULT, _HINT))
    listing = " dependency:build-classpath -Dmdep.outputFile=target/classpath.txt"
    return starter(
        "jvm",
        "Maven",
        benchmarks + ecosystems.scripts(tree),
        "java -jar target/benchmarks.jar",
        test=_has_tests(tree) and f"{tool} test",
        usual_test=f"{tool} test",
        setup=f"{tool} -DskipTests package{listing * bool(benchmarks)}",
        protect=_protected(tree, benchmarks),
    )


def gradle(tree: Project) -> Starter | None:
    if not tree.find(r"(build|settings)\.gradle(\.kts)?"):
        return None
    # A daemon would outlive the command, and work beside the measurements.
    tool = f"{_tool(tree, 'gradlew', 'gradle')} --no-daemon -q"
    modules = {
        module: sources
        for module, sources in _modules(tree, r"build\.gradle(\.kts)?").items()
        if any("/src/jmh/" in f"/{path}" for path in sources)
    }
    benchmarks = [
        Benchmark(f"{_JAVA} -jar {shlex.quote(module or '.')}/build/libs/*-jmh.jar {_JMH}", found, True, _RESULT, _HINT)
        for module, found in modules.items()
    ]
    return starter(
        "jvm",
        "Gradle",
        benchmarks + ecosystems.scripts(tree),
        "java -jar build/libs/benchmarks.jar",
        test=_has_tests(tree) and f"{tool} --no-build-cache cleanTest test",
        usual_test=f"{tool} test",
        setup=f"{tool} testClasses{' jmhJar' * bool(benchmarks)}",
        protect=_protected(tree, benchmarks),
    )


def _poms_above(tree: Project) -> list[str]:
    return ["../" * up + "pom.xml" for up in range(1, len(tree.workdir.split("/")) + 1) if tree.workdir]


def _tool(tree: Project, wrapper: str, installed: str) -> str:
    found = tree.nearest(wrapper)
    return installed if not found else found if "/" in found else f"./{found}"


def _has_tests(tree: Project) -> bool:
    return bool(tree.find(r"(.*/)?src/test/.*"))


def _modules(tree: Project, manifest: str) -> dict[str, list[str]]:
    """The sources that have JMH benchmarks, by the folder of their module."""
    folders = [posixpath.dirname(path) for path in tree.find(rf"(.*/)?{manifest}")]
    found: dict[str, list[str]] = {}
    for path in tree.find(r".*\.(java|kt|scala|groovy)"):
        if re.search(r"@Benchmark\b", text := tree.text(path)) and "org.openjdk.jmh" in text:
            module = max((each for each in folders if path.startswith(f"{each}/")), key=len, default="")
            found.setdefault(module, []).append(path)
    return found


def _protected(tree: Project, benchmarks: list[Benchmark]) -> list[str]:
    folders = [name for name in ("src/test/", "src/jmh/") if tree.find(rf"(.*/)?{name}.*")]
    elsewhere = [path for each in benchmarks[:1] for path in each.sources if not any(name in path for name in folders)]
    return [*(f"**/{name}" for name in folders), *map(literal, elsewhere)]
