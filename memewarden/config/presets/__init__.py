"""The policies that ship with memewarden, as commented YAML for a community to start from."""

from memewarden.errors import InvalidPolicy

PRESETS = ("balanced", "strict", "humor-friendly", "lgbtq-safe-space")
DEFAULT_PRESET = "balanced"


def preset_text(name: str) -> bytes:
    """Return a preset's file, or raise InvalidPolicy."""
    # The command line lists the presets in its help, which must not wait for these.
    from importlib.resources import files

    from memewarden.config.documents import suggest

    if name.lower() not in PRESETS:
        raise InvalidPolicy(f'There is no preset named "{name}". {suggest(name, PRESETS)}')
    return files(__name__).joinpath(f"{name.lower()}.yaml").read_bytes()
