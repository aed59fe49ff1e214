"""The starters for Maven and Gradle projects, with JMH.

The benchmark runs on plain `java`, so that the build tool is never timed.
"""

import posixpath
import re
import shlex

from referee.core.model.patterns import literal
from referee.core.prepare.starters import general
from referee.core.prepare.starters.project import Benchmark, Project, Starter, make_starter, metric_sources

_RESULT = "jmh.json"
# JMH takes a lock for the whole host, which would stop two runs from sharing a core.
_JAVA = "java -Djmh.ignoreLock=true"
_JMH = f"-f 1 -wi 5 -w 100ms -i 2 -r 100ms -foe true -rf json -rff {_RESULT}"
_HINT = "raise -wi if the JIT needs more than 0.5 s to settle"


def recognise_maven(project: Project) -> Starter | None:
    if not project.has("pom.xml"):
        return None
    maven = f"{_wrapper_or_installed(project, 'mvnw', 'mvn')} -B -q"
    levels_up = _levels_to_top_pom(project)
    if levels_up:  # a module is built with the siblings that it needs
        maven += f" -f {'../' * levels_up}pom.xml -pl {shlex.quote(project.path_from_ancestor(levels_up))} -am"

    benchmarks = []
    for module, sources in _jmh_sources_by_module(project, r"pom\.xml").items():
        target = posixpath.join(module, "target")
        classpath = f'"{target}/classes:{target}/test-classes:$(cat {shlex.quote(target)}/classpath.txt)"'
        benchmarks.append(_jmh(f"-cp {classpath} org.openjdk.jmh.Main", sources))
    setup = f"{maven} -DskipTests package"
    if benchmarks:
        setup += " dependency:build-classpath -Dmdep.outputFile=target/classpath.txt"
    return make_starter(
        "jvm",
        "Maven",
        benchmarks + general.script_benchmarks(project),
        placeholder="java -jar target/benchmarks.jar",
        test=f"{maven} test" if _has_tests(project) else None,
        usual_test=f"{maven} test",
        setup=setup,
        protect=_protected(project, benchmarks),
    )


def recognise_gradle(project: Project) -> Starter | None:
    if not project.find(r"(build|settings)\.gradle(\.kts)?"):
        return None
    # A daemon would outlive the command, and disturb the measurements.
    gradle = f"{_wrapper_or_installed(project, 'gradlew', 'gradle')} --no-daemon -q"
    benchmarks = []
    for module, sources in _jmh_sources_by_module(project, r"build\.gradle(\.kts)?").items():
        if any("/src/jmh/" in f"/{path}" for path in sources):  # the layout of the plugin that has `jmhJar`
            benchmarks.append(_jmh(f"-jar {shlex.quote(module or '.')}/build/libs/*-jmh.jar", sources))
    return make_starter(
        "jvm",
        "Gradle",
        benchmarks + general.script_benchmarks(project),
        placeholder="java -jar build/libs/benchmarks.jar",
        test=f"{gradle} --no-build-cache cleanTest test" if _has_tests(project) else None,
        usual_test=f"{gradle} test",
        setup=f"{gradle} testClasses jmhJar" if benchmarks else f"{gradle} testClasses",
        protect=_protected(project, benchmarks),
    )


def _jmh(java_arguments: str, sources: list[str]) -> Benchmark:
    return Benchmark(f"{_JAVA} {java_arguments} {_JMH}", sources, suite=True, file=_RESULT, hint=_HINT)


def _levels_to_top_pom(project: Project) -> int:
    """Count the folders directly above this one whose pom.xml lists modules."""
    depth = len(project.workdir.split("/")) if project.workdir else 0
    levels = 0
    while levels < depth and "<module>" in project.text("../" * (levels + 1) + "pom.xml"):
        levels += 1
    return levels


def _wrapper_or_installed(project: Project, wrapper: str, installed: str) -> str:
    path = project.nearest(wrapper)
    if not path:
        return installed
    return path if "/" in path else f"./{path}"


def _has_tests(project: Project) -> bool:
    return bool(project.find(r"(.*/)?src/test/.*"))


def _jmh_sources_by_module(project: Project, manifest: str) -> dict[str, list[str]]:
    """Find the source files that have JMH benchmarks, by the folder of their module."""
    folders = [posixpath.dirname(path) for path in project.find(rf"(.*/)?{manifest}")]
    sources: dict[str, list[str]] = {}
    for path in project.find(r".*\.(java|kt|scala|groovy)"):
        code = project.text(path)
        if re.search(r"@Benchmark\b", code) and "org.openjdk.jmh" in code:
            module = max((folder for folder in folders if path.startswith(f"{folder}/")), key=len, default="")
            sources.setdefault(module, []).append(path)
    return sources


def _protected(project: Project, benchmarks: list[Benchmark]) -> list[str]:
    folders = [name for name in ("src/test/", "src/jmh/") if project.find(rf"(.*/)?{name}.*")]
    elsewhere = [path for path in metric_sources(benchmarks) if not any(name in path for name in folders)]
    return [*(f"**/{name}" for name in folders), *map(literal, elsewhere)]
