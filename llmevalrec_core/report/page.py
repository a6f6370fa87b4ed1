"""Self-contained HTML reports. Every template extends `page.html`, and all text in them is escaped."""

from functools import cache

import jinja2

from llmevalrec_core.report.words import percent, signed, three_places


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("llmevalrec_core.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(figure=three_places, signed=signed, percent=percent, thousands="{:,}".format)
    return environment
