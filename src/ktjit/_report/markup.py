"""HTML in which text cannot turn into tags: all that is not `Markup` is escaped."""

import html


class Markup(str):
    __slots__ = ()


def join(*parts: str) -> Markup:
    return Markup("".join(part if type(part) is Markup else html.escape(part) for part in parts))


def tag(name: str, *children: str, **attributes: str | None) -> Markup:
    """Return an element. `name` may be "span.class", and an attribute that is None is left out."""
    name, *classes = name.split(".")
    given = {"class": " ".join(classes) or None, **attributes}
    listed = "".join(
        f' {key}="{html.escape(value)}"' for key, value in given.items() if value is not None
    )
    return Markup(f"<{name}{listed}>{join(*children)}</{name}>")
