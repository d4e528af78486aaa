"""What a browser would find in a page."""

from __future__ import annotations

from html.parser import HTMLParser


def names_in(page):
    """Of its elements and their attributes."""
    found = set()

    class Parser(HTMLParser):
        def handle_starttag(self, tag, attrs):
            found.update((tag, *dict(attrs)))

    Parser().feed(page)
    return found
