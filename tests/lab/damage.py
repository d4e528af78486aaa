"""Text as it arrives when something went wrong on the way. Only the standard library."""

from __future__ import annotations

import json
import re

_JUNK = (
    *("", " ", "\n", "\r\n", "\0", "\ufeff", "\ufffd", "\u0663", "\u00b2", "NA", "N/A", "null", "nan", "1e999", "-1"),
    *"|,:;.=+-<>[]{}()&*!?@`'\"\\/%",
    *("9" * 25, "9" * 5000, "[" * 2000, "(" * 500),
)
_OTHER_VALUES = (None, True, -1, 1.5, float("inf"), "", "x", [], [None], [[]], {}, {"": None})


def damaged(text, chance):
    """One to three words or marks are replaced, or a stretch is lost or repeated."""
    parts = re.findall(r"\w+|\s+|.", text) or [""]
    for _change in range(chance.randint(1, 3)):
        start = chance.randrange(len(parts))
        stretch = slice(start, start + chance.choice((1, 1, 1, 5, 40)))
        parts[stretch] = [chance.choice(_JUNK)] if chance.random() < 0.8 else parts[stretch] * 2
    return "".join(parts)


def misshapen(text, chance):
    """Valid JSON still, with one value of another type."""
    top = [json.loads(text)]
    places, pending = [], [top]
    while pending:
        holder = pending.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            pending += [holder[key]] * isinstance(holder[key], (dict, list))
    holder, key = chance.choice(places)
    holder[key] = chance.choice(_OTHER_VALUES)
    return json.dumps(top[0])


def cuts(text, chance, count=25):
    """Its beginnings: some that end with a line, and some that end anywhere."""
    ends = [found.end() for found in re.finditer("\n", text.rstrip())]
    anywhere = range(1, len(text.rstrip()))
    return [text[:end] for some in (ends, anywhere) for end in chance.sample(some, min(count, len(some)))]


def refusals(parse, texts, allowed):
    """How many of the texts `parse` refuses. Any other exception fails the test."""
    count = 0
    for text in texts:
        try:
            parse(text)
        except allowed:
            count += 1
    return count
