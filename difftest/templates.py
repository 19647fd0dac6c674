"""The settings that all of difftest's Jinja templates share."""

from pathlib import Path

import jinja2


def environment(folder: Path, *, html: bool = False) -> jinja2.Environment:
    """Loads templates from `folder`, each once. A line that holds only a block tag leaves nothing in the output."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=not html,
        autoescape=html,
        auto_reload=False,
    )
