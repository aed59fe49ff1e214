"""YAML as people type and paste it. What the language forbids but can mean only one thing is mended."""

import re

import yaml

_NO_BREAK_SPACES = re.compile(r"^[ \xa0]++(?:-\xa0)?(?:[\w-]++:\xa0)?|^[\w-]++:\xa0", re.M)
# No repair adds or removes a line, so that messages still give the right one.
_REPAIRS = (
    (r"^```(?:ya?ml)?[ \t]*+$", ""),
    (r"(?<![ \t])[ \t]++$", ""),
    (r"(?<=\S)\t++(?=#)", " "),
    (r"^([ \t]*+[\w-]++:)[ \t]++", r"\1 "),
    (r"^([ \t]*+target: )(>=? *+[-.\d][^#'\n]*+)", r"\1'\2' "),
)


def documents(text: str) -> list[yaml.Node]:
    """Those that are not empty."""
    text = _NO_BREAK_SPACES.sub(lambda gap: gap[0].replace("\xa0", " "), text)
    try:
        nodes = list(yaml.compose_all(text, yaml.SafeLoader))
    except yaml.MarkedYAMLError:
        nodes = list(yaml.compose_all(_repaired(text), yaml.SafeLoader))
    return [node for node in nodes if not node.tag.endswith(":null")]


def _repaired(text: str) -> str:
    for pattern, replacement in _REPAIRS:
        text = re.sub(pattern, replacement, text, flags=re.M | re.I)
    if re.search(r"^ ++[^\s#]", text, re.M):
        return text  # beside spaces, nobody can tell how deep a tab is
    return re.sub(r"^\t++", lambda tabs: "    " * len(tabs[0]), text, flags=re.M)
