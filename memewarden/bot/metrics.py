"""What Prometheus scrapes. Every label's values come from a short list in the code."""

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    ProcessCollector,
    generate_latest,
)

CONTENT_TYPE = CONTENT_TYPE_LATEST

_ALL = CollectorRegistry()
ProcessCollector(registry=_ALL)

IMAGES = Counter("memewarden_images", "Images that got an outcome.", ["outcome"], registry=_ALL)
STEPS = Counter(
    "memewarden_steps", "Steps that ended.", ["platform", "task", "state"], registry=_ALL
)
ERRORS = Counter("memewarden_errors", "Errors that a loop waited out.", registry=_ALL)

UP = Gauge("memewarden_up", "Whether a part works.", ["part"], registry=_ALL)
WORKERS = Gauge("memewarden_workers", "Workers that are ready for jobs.", registry=_ALL)
BACKLOG = Gauge("memewarden_backlog_images", "Images that wait to be judged.", registry=_ALL)
LAG = Gauge("memewarden_backlog_age_seconds", "How long the oldest has waited.", registry=_ALL)
EVIDENCE = Gauge("memewarden_evidence_bytes", "The size of the cases' pictures.", registry=_ALL)


def render() -> bytes:
    """Return every metric in Prometheus's text format."""
    return generate_latest(_ALL)
