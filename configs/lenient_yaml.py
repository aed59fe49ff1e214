"""Parses YAML as people type and paste it, repairing mistakes that can mean only one thing."""

import re

import yaml

# Text copied from a web page often has no-break spaces in its indentation and after its keys.
_NO_BREAK_SPACES = re.compile(r"^[ \xa0]++(?:-\xa0)?(?:[\w-]++:\xa0)?|^[\w-]++:\xa0", re.M)
# No repair adds or removes a line, so line numbers in error messages stay right.
_REPAIRS = (
    (r"^```(?:ya?ml)?[ \t]*+$", ""),  # a Markdown code fence
    (r"(?<![ \t])[ \t]++$", ""),  # trailing white space
    (r"(?<=\S)\t++(?=#)", " "),  # a tab before a comment
    (r"^([ \t]*+[\w-]++:)[ \t]++", r"\1 "),  # a tab after a key
    (r"^([ \t]*+target: )(>=? *+[-.\d][^#'\n]*+)", r"\1'\2' "),  # an unquoted `target: > 90`
)


def parse_documents(text: str) -> list[yaml.Node]:
    """Return the root node of every document that is not empty."""
    text = _NO_BREAK_SPACES.sub(lambda gap: gap[0].replace("\xa0", " "), text)
    try:
        nodes = list(yaml.compose_all(text, yaml.SafeLoader))
    except yaml.MarkedYAMLError:
        nodes = list(yaml.compose_all(_repair(text), yaml.SafeLoader))
    return [node for node in nodes if not node.tag.endswith(":null")]


def _repair(text: str) -> str:
    for pattern, replacement in _REPAIRS:
        text = re.sub(pattern, replacement, text, flags=re.M | re.I)
    if re.search(r"^ ++[^\s#]", text, re.M):
        return text  # some lines are indented with spaces, so the width of a tab would be a guess
    return re.sub(r"^\t++", lambda tabs: "    " * len(tabs[0]), text, flags=re.M)
